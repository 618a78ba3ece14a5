"""Arithmetic that Python and SQL share, written once.

Each formula takes numbers or NumPy arrays. Given Symbols, it returns its own text in SQL, and so becomes the macro
_dbaudit_NAME. Python then needs no database for it, and the two cannot drift apart.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow.compute as pc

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

    def __le__(self, other: object) -> "Symbol":
        return Symbol(f"({self} <= {other})")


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


@shared
def support(count: Any, total: Any) -> Any:
    """The share of all baskets that hold an itemset, or both sides of a rule."""
    return count / total


@shared
def confidence(count: Any, antecedent_count: Any) -> Any:
    """Of the baskets that hold a rule's antecedent, the share that hold its consequent too."""
    return count / antecedent_count


@shared
def lift(confidence: Any, consequent_support: Any) -> Any:
    """How many times as often the two sides occur together as they would if they were independent."""
    return confidence / consequent_support


@shared
def leverage(support: Any, antecedent_support: Any, consequent_support: Any) -> Any:
    """The support, less what it would be if the two sides were independent."""
    return support - antecedent_support * consequent_support


@shared
def conviction(confidence: Any, consequent_support: Any) -> Any:
    """How many times as often the rule would fail if its sides were independent. It is infinite if it never fails."""
    return _ratio_or_infinity(1 - consequent_support, 1 - confidence)


def _ratio_or_infinity(above: Any, below: Any) -> Any:
    """Nothing is divided by zero, whose result in SQL depends on the setting ieee_floating_point_ops."""
    if isinstance(below, Symbol):
        return Symbol(f"(CASE WHEN {below} > 0 THEN {above / below} ELSE 'inf'::DOUBLE END)")
    return np.divide(above, below, out=np.full(np.shape(below), np.inf), where=below > 0)


@shared
def lookalike_key(text: Any) -> Any:
    """Text in lower case and without any spaces. Items with one key look alike. It takes Arrow arrays, not NumPy's."""
    spaces = r"[\s\p{Z}]"  # Arrow and DuckDB both read patterns with RE2.
    if isinstance(text, Symbol):
        return Symbol(f"regexp_replace(lower({text}), '{spaces}', '', 'g')")
    return pc.replace_substring_regex(pc.utf8_lower(text), spaces, "")


FULLY_ORDERED = 100_000


@shared
def is_fully_ordered(row_count: Any) -> Any:
    """Whether tied itemsets or rules are put in the order of their items. In a large result that would cost about as
    much as mining it, so ties are left in any order."""
    return row_count <= FULLY_ORDERED
