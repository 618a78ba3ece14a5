"""What dbaudit raises. AnswerRejected, which carries a report, is in report/audit.py."""

from collections.abc import Sequence


class Error(Exception):
    """The base of all dbaudit's errors."""


class InputError(Error, ValueError):
    """An argument or input cannot be used. Nothing was changed."""


class NoRows(InputError):
    """Nothing is left to work on, which is no fault in one part of a table."""


class Misshapen(InputError):
    """A text file is not plainly a table, though it may hold baskets in another layout."""


class ArgumentError(InputError, TypeError):
    """A Python function was called with an argument that it does not have, or without one that it needs."""


class UnfinishedError(Error):
    """The input was fine but the work could not be done, as on a full disk or a locked ledger."""


def require_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{option} must be {', '.join(choices[:-1])} or {choices[-1]}, not {value!r}")
