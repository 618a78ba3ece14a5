"""The imports keep to the layers that docs/architecture.md draws."""

import ast
from graphlib import TopologicalSorter

from samples import ROOT

LAYERS = [
    {"constants", "choices", "errors", "records", "formulas", "progress"},
    {"thresholds", "runtime"},
    {"database"},
    {"io"},
    {"report", "calls"},
    {"ledger"},
    {"outliers", "itemsets"},
    {"rules"},
    {"jobs", "spark"},
    {"hosting"},
    {"cli"},
    {"__main__"},
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in (ROOT / "dbaudit").rglob("*.py")
    if path.name != "__init__.py"
}


def imported_by(module):
    nodes = list(ast.walk(ast.parse(MODULES[module].read_text())))
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
        package = module.rsplit(".", node.level)[0] if node.level else None
        origin = ".".join(filter(None, [package, node.module]))
        names |= {origin, *(f"{origin}.{alias.name}" for alias in node.names)}
    return {name for name in names if name in MODULES or ((ROOT / name.replace(".", "/")).is_dir() and "." in name)}


def test_no_import_points_upward_or_sideways():
    height = {part: number for number, layer in enumerate(LAYERS) for part in layer}
    crossings = {(module.split(".")[1], name.split(".")[1]) for module in MODULES for name in imported_by(module)}
    assert {(one, other) for one, other in crossings if one != other and height[one] <= height[other]} == set()


def test_no_import_goes_round_in_a_circle():
    order = TopologicalSorter({module: imported_by(module) for module in MODULES}).static_order()
    assert set(order) >= set(MODULES)


def test_kernels_know_no_database_and_no_file():
    used = {name.split(".")[1] for module in MODULES if ".kernels." in module for name in imported_by(module)}
    assert used.isdisjoint({"database", "io", "ledger", "report", "calls"})
