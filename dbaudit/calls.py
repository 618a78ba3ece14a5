"""What every public function does around its own work: it settles where, and how widely, that runs."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ParamSpec, TypedDict, TypeVar, cast, get_args

import duckdb

from dbaudit import macros, threads, thresholds
from dbaudit.errors import ArgumentError, InputError, require_choice
from dbaudit.io.connections import interruptible

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Running(TypedDict, total=False):
    threads: int | None
    engine: str | None  # embedded or spark; by default, spark for a Spark DataFrame or a job made there
    master: str | None


_engine: ContextVar[tuple[str | None, str | None]] = ContextVar("engine", default=(None, None))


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
            with macros.translated():
                ((most,),) = con.execute("SELECT current_setting('threads')").fetchall()
        engine = running["engine"] or ("spark" if running["master"] else None)
        require_choice("--engine", engine or "embedded", ("embedded", "spark"))
        token = _engine.set((engine, running["master"]) if engine else _engine.get())
        try:
            with threads.limit(None if most is None else thresholds.positive(most, "--threads")), interruptible(con):
                return function(*args, **options)
        finally:
            _engine.reset(token)

    return call


def on_spark(source: object = None, *, usually: bool = False) -> bool:
    engine = _engine.get()[0]
    return engine == "spark" or (engine is None and (usually or type(source).__module__.startswith("pyspark.")))


def require_embedded(source: object, command: str) -> None:
    if on_spark(source):
        raise InputError(f"{command} does not run on Spark; give it the data, or a sample of it, as a file or table")


def master() -> str | None:
    return _engine.get()[1]


def spark(module: str) -> Any:
    """The Spark engine implements the subjects' protocols, and is loaded only when it is asked for."""
    if find_spec("pyspark") is None:
        raise InputError("Spark needs the extra of that name: pip install '.[spark]'")
    return import_module(f"dbaudit.spark.{module}")
