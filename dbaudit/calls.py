"""What every public function does around its own work: it settles where, and how widely, that runs."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypedDict, TypeVar, cast, get_args

import duckdb

from dbaudit import thresholds
from dbaudit.database import failures
from dbaudit.errors import ArgumentError, require_choice
from dbaudit.io.connections import interruptible
from dbaudit.runtime import engines, threads

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Running(TypedDict, total=False):
    threads: int | None
    engine: str | None  # embedded or spark; by default, spark for a Spark DataFrame or a job made there
    master: str | None


def public(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Accept the options of `Running`. Without `threads`, a DuckDB connection's own setting is the limit."""
    known = set(Running.__annotations__)
    for parameter in inspect.signature(function).parameters.values():
        spread = parameter.kind is parameter.VAR_KEYWORD
        known |= set(get_args(parameter.annotation)[0].__annotations__ if spread else [parameter.name])

    @wraps(function)
    def call(*args: Arguments.args, **options: Arguments.kwargs) -> Result:
        if unknown := options.keys() - known:  # or a misspelt `where` would select every row
            raise ArgumentError(f"{function.__name__}() got an unexpected keyword argument {min(unknown)!r}")
        running: dict[str, Any] = {name: options.pop(name, None) for name in Running.__annotations__}
        most, con = running["threads"], cast(Any, options.get("con"))
        if most is None and isinstance(con, duckdb.DuckDBPyConnection):
            with failures.translated():
                ((most,),) = con.execute("SELECT current_setting('threads')").fetchall()
        engine = running["engine"] or ("spark" if running["master"] else None)
        require_choice("--engine", engine or "embedded", ("embedded", "spark"))
        with (
            engines.chosen(engine, running["master"]),
            threads.limit(None if most is None else thresholds.positive(most, "--threads")),
            interruptible(con),
        ):
            return function(*args, **options)

    return call
