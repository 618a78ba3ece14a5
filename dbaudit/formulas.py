"""Arithmetic that Python and SQL share, written once.

Each formula takes numbers or NumPy arrays. Given Symbols, it returns its own text in SQL, and so becomes the macro
_dbaudit_NAME. Python then needs no database for it, and the two cannot drift apart.
"""

from collections.abc import Callable
from typing import Any

Formula = Callable[..., Any]

SHARED: list[Formula] = []


class Symbol:
    """A piece of SQL that can stand in for a number."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text

    def __add__(self, other: object) -> "Symbol":
        return Symbol(f"({self} + {other})")

    def __sub__(self, other: object) -> "Symbol":
        return Symbol(f"({self} - {other})")

    def __rsub__(self, other: object) -> "Symbol":
        return Symbol(f"({other} - {self})")

    def __mul__(self, other: object) -> "Symbol":
        return Symbol(f"({self} * {other})")

    def __truediv__(self, other: object) -> "Symbol":
        return Symbol(f"({self}::DOUBLE / {other})")  # The cast holds even under the setting integer_division.

    def __floordiv__(self, other: object) -> "Symbol":
        return Symbol(f"({self} // {other})")


def shared(formula: Formula) -> Formula:
    SHARED.append(formula)
    return formula


@shared
def share_of(numerator: Any, denominator: Any, total: Any) -> Any:
    """The least whole number that is at least that fraction of the total."""
    return (numerator * total + denominator - 1) // denominator


@shared
def far_rows_needed(row_count: Any, neighbours: Any) -> Any:
    """A row with so many far rows has, apart from itself, fewer than `neighbours` near ones."""
    return row_count - neighbours


@shared
def scaled_value(value: Any, centre: Any, spread: Any) -> Any:
    return (value - centre) / spread
