"""Outsource data mining and prove the answer right or wrong.

`outliers`, `itemsets` and `rules` mine, check and outsource. `answer` is the provider's step, and `verify` the owner's.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dbaudit.constants import VERSION
from dbaudit.errors import Error, InputError, UnfinishedError

if TYPE_CHECKING:
    from dbaudit import itemsets, jobs, outliers, progress, rules
    from dbaudit.hosting.installing import install, register
    from dbaudit.hosting.saving import save
    from dbaudit.io.connections import interruptible
    from dbaudit.jobs.exchange import answer, verify
    from dbaudit.report.audit import AnswerRejected, Finding, Report
    from dbaudit.report.summary import Summary

__version__ = VERSION
__all__ = [
    "AnswerRejected",
    "Error",
    "Finding",
    "InputError",
    "Report",
    "Summary",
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
    **dict.fromkeys(("AnswerRejected", "Finding", "Report"), "report.audit"),
    **dict.fromkeys(("answer", "verify"), "jobs.exchange"),
    **dict.fromkeys(("install", "register"), "hosting.installing"),
    "Summary": "report.summary",
    "interruptible": "io.connections",
    "save": "hosting.saving",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import dbaudit` does not wait for Numba."""
    if name in _HOMES:
        return getattr(import_module(f"dbaudit.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"dbaudit.{name}")
    raise AttributeError(f"module 'dbaudit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
