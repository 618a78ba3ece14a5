"""Where the counting runs: in this process, or on Spark."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from dbaudit.errors import InputError

_engine: ContextVar[tuple[str | None, str | None]] = ContextVar("engine", default=(None, None))


@contextmanager
def chosen(engine: str | None, master: str | None) -> Iterator[None]:
    """Use this engine for work started inside the block. With neither argument, nothing changes."""
    engine = engine or ("spark" if master else None)
    token = _engine.set((engine, master) if engine else _engine.get())
    try:
        yield
    finally:
        _engine.reset(token)


def is_spark_frame(source: object) -> bool:
    return type(source).__module__.startswith("pyspark.")


def on_spark(source: object = None, *, usually: bool = False) -> bool:
    engine = _engine.get()[0]
    return engine == "spark" or (engine is None and (usually or is_spark_frame(source)))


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
