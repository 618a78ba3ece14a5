"""Reports and tables for a terminal. Users' text is never markup, and its control characters are shown, not obeyed."""

from typing import Any

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from dbaudit.report.audit import Report
from dbaudit.report.wording import fact_lines, printable


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def say(line: str, indent: int = 0, style: str = "") -> None:
    console = _console()
    if console.is_terminal:
        console.print(Padding.indent(Text(printable(line), style), indent))
    else:
        console.print(" " * indent + printable(line), soft_wrap=True)


def show_table(table: pa.Table, most: int = 20, advice: str = "-o FILE saves them all") -> None:
    grid = Table(box=box.SIMPLE_HEAD)
    for name in table.column_names:
        grid.add_column(Text(printable(name)), overflow="fold")
    for row in zip(*(column[:most].to_pylist() for column in table.columns), strict=True):
        grid.add_row(*(Text(printable(round(v, 6) if isinstance(v, float) else v)) for v in row))
    _console().print(grid)
    if table.num_rows > most:
        say(f"... and {table.num_rows - most:,} more rows; {advice}")


def show_facts(facts: dict[str, Any]) -> None:
    for line in fact_lines(facts):
        say(line, 2)


def show_report(report: Report) -> None:
    say(report.headline, style="bold green" if report.accepted else "bold red")
    for indent, line in report.lines():
        say(line, indent, "bold" * (indent == 2))
    show_not_audited(report.facts.get("not_audited", []))


def show_not_audited(ids: list[Any], most: int = 10) -> None:
    if ids:
        more = f" and {len(ids) - most:,} more, which --json lists" * (len(ids) > most)
        say(f"Not audited: {', '.join(map(printable, ids[:most]))}{more}")
