"""Shares become whole numbers once, in exact decimal arithmetic."""

from decimal import Decimal
from fractions import Fraction
from numbers import Integral

from dbaudit import formulas
from dbaudit.errors import InputError

Share = float | str | Decimal | Fraction


def fraction(value: Share, option: str, *, allow_zero: bool = False, allow_one: bool = False) -> Fraction:
    """A share as the decimal it prints as, so that 0.07 is 7/100."""
    try:
        share = Fraction(str(value))
    except (ValueError, ZeroDivisionError):
        share = Fraction(-1)
    if not (0 < share < 1 or (allow_zero and share == 0) or (allow_one and share == 1)):
        low, high = "at least 0" if allow_zero else "above 0", "at most 1" if allow_one else "below 1"
        hint = f"; for {value}% write {float(share / 100):g}" if 1 < share < 100 else ""
        raise InputError(f"{option} must be {low} and {high}, not {value}{hint}")
    return share


def positive(value: object, option: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 < int(value) < 2**62:
        raise InputError(f"{option} must be a whole number of at least 1, not {value!r}")
    return int(value)


def at_least(share: Fraction, total: int) -> int:
    return int(formulas.share_of(share.numerator, share.denominator, int(total)))
