"""How a table macro reaches a kernel: DuckDB's Python functions are scalar, so whole tables travel as one list.

The functions stay at module level: DuckDB crashes on one that has been collected.
"""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import duckdb
import duckdb.func
import pyarrow as pa

from dbaudit import macros

LOCK = threading.RLock()


class Function(NamedTuple):
    body: Callable[..., Any]
    parameters: list[str]
    result: str


def one_row(function: Callable[..., pa.Array]) -> Callable[..., pa.Array]:
    """Adapt a function of arrays and plain values to a call on one row of lists and scalars."""

    @wraps(function)
    def adapted(*columns: pa.ChunkedArray) -> pa.Array:
        cells = [cell for (cell,) in columns]
        result = function(*(cell.values if isinstance(cell, pa.ListScalar) else cell.as_py() for cell in cells))
        return pa.LargeListArray.from_arrays([0, len(result)], result)

    return adapted


def attach(con: duckdb.DuckDBPyConnection, functions: dict[str, Function], script: str) -> None:
    """Create the functions, and the temporary macros in `script` that call them."""
    with LOCK, macros.translated():
        query = "SELECT function_name FROM duckdb_functions() WHERE function_name LIKE 'dbaudit%kernel'"
        known = {name for (name,) in con.execute(query).fetchall()}
        for name, (body, parameters, result) in functions.items():
            if name not in known:  # functions are database-wide, and cannot be created twice
                con.create_function(name, body, [*parameters], result, type=duckdb.func.ARROW, side_effects=True)
        con.execute(macros.script([script], temporary=True))
