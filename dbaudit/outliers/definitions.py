"""What makes an outlier, checked once."""

from dataclasses import dataclass

from dbaudit import thresholds
from dbaudit.errors import InputError
from dbaudit.outliers.points import LARGEST


def radius(d: float) -> float:
    if isinstance(d, bool | str) or d is None or not 1 / LARGEST <= d <= LARGEST:
        raise InputError(f"--d must be a positive number, not {d!r}")
    return float(d)


@dataclass(frozen=True)
class Goal:
    d: float
    p: thresholds.Share | None
    neighbours: int | None

    @classmethod
    def of(cls, d: float, p: thresholds.Share | None, neighbours: int | None) -> "Goal":
        if (p is None) == (neighbours is None):
            raise InputError("give either --p or --neighbours")
        if p is None:
            return cls(radius(d), None, thresholds.positive(neighbours, "--neighbours"))
        return cls(radius(d), thresholds.fraction(p, "--p"), None)

    def min_far(self, rows: int) -> int:
        if self.p is not None:
            return thresholds.at_least(thresholds.fraction(self.p, "--p"), rows)
        if self.neighbours is None or self.neighbours >= rows:
            raise InputError(f"--neighbours must be under the number of rows, {rows:,}")
        return rows - self.neighbours
