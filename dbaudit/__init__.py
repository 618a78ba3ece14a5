"""Outsource data mining and prove the answer right or wrong."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dbaudit.errors import AnswerRejected, Error, InputError, UnfinishedError

if TYPE_CHECKING:
    from dbaudit import itemsets, jobs, outliers, progress, rules, threads
    from dbaudit.exchange import answer, verify
    from dbaudit.hosting import install, register
    from dbaudit.io.connections import interruptible
    from dbaudit.io.targets import save

__version__ = "0.1.0"
__all__ = [
    "AnswerRejected",
    "Error",
    "InputError",
    "UnfinishedError",
    "answer",
    "install",
    "interruptible",
    "itemsets",
    "jobs",
    "outliers",
    "progress",
    "register",
    "rules",
    "save",
    "threads",
    "verify",
]

_HOMES = {
    "answer": "exchange",
    "verify": "exchange",
    "install": "hosting",
    "register": "hosting",
    "interruptible": "io.connections",
    "save": "io.targets",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import dbaudit` does not wait for Numba."""
    if name in _HOMES:
        return getattr(import_module(f"dbaudit.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"dbaudit.{name}")
    raise AttributeError(f"module 'dbaudit' has no attribute {name!r}")
