"""What every public function does around its own work."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypedDict, TypeVar

import duckdb

from dbaudit import macros, threads, thresholds

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Running(TypedDict, total=False):
    """Where and how widely the work runs."""

    threads: int | None


def public(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Accept `threads=`. Without it, a DuckDB connection's own setting is the limit."""

    @wraps(function)
    def call(*args: Arguments.args, **options: Arguments.kwargs) -> Result:
        most, con = options.pop("threads", None), options.get("con")
        if most is None and isinstance(con, duckdb.DuckDBPyConnection):
            with macros.translated():
                ((most,),) = con.execute("SELECT current_setting('threads')").fetchall()
        with threads.limit(None if most is None else thresholds.positive(most, "--threads")):
            return function(*args, **options)

    return call
