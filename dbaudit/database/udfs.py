"""How a table macro reaches a kernel: DuckDB's Python functions are scalar, so whole tables travel as one list.

The functions stay at module level: DuckDB crashes on one that has been collected.
"""

import inspect
import itertools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import duckdb
import duckdb.func
import pyarrow as pa

from dbaudit.database import failures, scripts, stages
from dbaudit.runtime import threads

REGISTERING = "registering"  # the name of a lock

_serial = itertools.count()


class Function(NamedTuple):
    body: Callable[..., Any]
    parameters: list[str]
    result: str


def _in_usual_layout(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A connection's arrow_* settings choose other layouts for the same values. The private database has none set."""
    if not re.search(r"large_|_view|extension<", str(column.type)):
        return column
    with stages.opened(given=pa.table({"value": column})) as stage:
        return stage.fetch("FROM given")[0]


def one_row(function: Callable[..., pa.Array]) -> Callable[..., pa.Array]:
    """Adapt a function of arrays and plain values to a call on one row of lists and scalars.

    The call has one more argument at its end: the most threads to use. `list` of no rows is NULL, and `coalesce` would
    copy a long one, so a NULL list is taken as empty.
    """

    def adapted(*columns: pa.ChunkedArray) -> pa.Array:
        *values, most = (
            column.chunk(0).flatten() if pa.types.is_list(column.type) else column[0].as_py()
            for column in map(_in_usual_layout, columns)
        )
        with threads.limit(most):
            result = function(*values)
        return pa.LargeListArray.from_arrays([0, len(result)], result)

    own = inspect.signature(function)  # DuckDB counts the parameters
    last = inspect.Parameter("threads", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(adapted)["__signature__"] = own.replace(parameters=[*own.parameters.values(), last])
    return adapted


def attach(con: duckdb.DuckDBPyConnection, functions: dict[str, Function], script: str) -> None:
    """Create the functions, and the temporary macros in `script` that call them."""
    with threads.lock(REGISTERING), failures.translated():
        query = "SELECT function_name FROM duckdb_functions() WHERE function_name LIKE '_dbaudit%kernel_on%'"
        known = {name.rpartition("_on")[0]: name for (name,) in con.execute(query).fetchall()}
        for name, (body, parameters, result) in functions.items():
            if name not in known:  # Functions are database-wide. No name can be used twice, even after a rollback.
                known[name] = f"{name}_on{next(_serial)}"
                kinds: list[Any] = [*parameters, "BIGINT"]
                con.create_function(
                    known[name],
                    body,
                    kinds,
                    result,
                    type=duckdb.func.ARROW,
                    null_handling=duckdb.func.SPECIAL,
                    side_effects=True,
                )
            names = ", ".join(f"a{at}" for at in range(len(parameters)))
            con.execute(
                f"CREATE OR REPLACE TEMP MACRO {name}({names}) AS {known[name]}({names}, current_setting('threads'))"
            )
        con.execute(scripts.script([script], temporary=True))
