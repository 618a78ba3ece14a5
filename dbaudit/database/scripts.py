"""The SQL in sql/, ready to run."""

import inspect
import re
from collections.abc import Container, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dbaudit import constants, formulas
from dbaudit.database.queries import literal

TABLES = "ledger/tables"

# Files in the order they load. DuckDB binds a macro when it is created, so those that name the ledger's tables
# can exist only where the ledger does.
STANDALONE = (
    *(f"common/{name}" for name in ("formulas", "basics", "keys")),
    *(f"outliers/{name}" for name in ("points", "scaling", "counts", "questions", "mining", "findings", "checks")),
    *(f"itemsets/{name}" for name in ("baskets", "labels", "counts", "profile", "mining", "findings", "checks")),
    *(f"rules/{name}" for name in ("splitting", "mining", "checks")),
    "common/catalogue",
)
WITH_LEDGER = (
    "ledger/jobs",
    *(f"outliers/{name}" for name in ("jobs", "decoys", "audits")),
    *(f"itemsets/{name}" for name in ("jobs", "masking", "audits")),
    "ledger/requests",
)

_PACKAGE = Path(__file__).parent.parent
_FOLDER = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"  # a wheel, or a checkout


def script(names: Sequence[str], *, temporary: bool = False) -> str:
    """Some files as one text. In them, ${NAME} stands for that value of constants.py."""
    text = "\n".join((_FOLDER / f"{name}.sql").read_text(encoding="utf-8") for name in names)
    text = re.sub(r"\$\{(\w+)\}", lambda found: _filled(found[1]), text)
    return text.replace("CREATE OR REPLACE MACRO", "CREATE OR REPLACE TEMP MACRO") if temporary else text


class Macro(NamedTuple):
    name: str
    statement: str


@cache
def _macros() -> list[Macro]:
    """In the order they load. A name comes twice if a later file replaces a stand-in."""
    _, *parts = re.split(r"(?m)^(?=CREATE OR REPLACE MACRO (\w+))", script([*STANDALONE, *WITH_LEDGER]))
    return list(map(Macro, parts[::2], parts[1::2]))


def _words(sql: str) -> set[str]:
    """Those in strings too, since a macro may pass a string to `query`. Only lines of comment are left out."""
    return set(re.findall(r"\w+", re.sub(r"(?m)^ *--.*", "", sql).lower()))


def missing(query: str | None, present: Container[str]) -> list[Macro]:
    """The macros that a query needs, directly or not, in the order they load. With no query, all are needed."""
    absent = [macro for macro in _macros() if macro.name not in present]
    if query is None or not absent:
        return absent
    named: set[str] = set()
    fresh = _words(query)
    while fresh:
        named |= fresh
        fresh = {word for macro in absent if macro.name in fresh for word in _words(macro.statement)} - named
    return [macro for macro in absent if macro.name in named]


def _filled(name: str) -> str:
    if name != "FORMULAS":
        return literal(getattr(constants, name))
    macros = []
    for formula in formulas.SHARED:
        parameters = list(inspect.signature(formula).parameters)
        body = formula(*map(formulas.Symbol, parameters))
        macros.append(f"CREATE OR REPLACE MACRO _dbaudit_{formula.__name__}({', '.join(parameters)}) AS {body};")
    return "\n".join(macros)
