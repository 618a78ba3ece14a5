"""Outsource data mining and prove the answer right or wrong."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dbaudit.constants import VERSION
from dbaudit.errors import AnswerRejected, Error, InputError, UnfinishedError

if TYPE_CHECKING:
    from dbaudit import itemsets, jobs, outliers, progress, rules
    from dbaudit.hosting.installing import install, register
    from dbaudit.io.connections import interruptible
    from dbaudit.io.targets import save
    from dbaudit.jobs.exchange import answer, verify

__version__ = VERSION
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
    "verify",
]

_HOMES = {
    "answer": "jobs.exchange",
    "verify": "jobs.exchange",
    "install": "hosting.installing",
    "register": "hosting.installing",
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
