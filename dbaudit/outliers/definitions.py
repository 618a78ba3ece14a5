"""What makes a row an outlier. The miner, the audit, the job and its request all take this one value."""

from fractions import Fraction
from typing import Any

import msgspec

from dbaudit import formulas, thresholds
from dbaudit.errors import InputError
from dbaudit.records import Record

LARGEST = 1e150  # The squares of values up to this stay finite.


class Radius(Record, tag="radius", tag_field="kind", frozen=True):
    """A row is an outlier if at least `min_far` rows lie farther than `d` from it.

    Users give a share `p` or a number of `neighbours`, and `min_far` is 0 until `on` has worked it out for a table.
    """

    d: float
    min_far: int = 0
    p: str | None = msgspec.field(default=None, name="share")  # as text, since 5/6 has no exact float
    neighbours: int | None = msgspec.field(default=None, name="fewest_near")

    def __post_init__(self) -> None:
        if not 1 / LARGEST <= self.d <= LARGEST:
            raise InputError(f"--d must be a positive number, not {self.d!r}")

    def on(self, rows: int) -> "Radius":
        """The definition for a table of so many rows."""
        if self.p is not None:
            return self.but(min_far=thresholds.at_least(Fraction(self.p), rows))
        if self.neighbours is None or self.neighbours >= rows:
            raise InputError(f"--neighbours must be under the number of rows, {rows:,}")
        return self.but(min_far=formulas.far_rows_needed(rows, self.neighbours))

    def facts(self) -> dict[str, Any]:
        """What summaries and reports say of it."""
        share = None if self.p is None else float(Fraction(self.p))
        return {"p": share, "neighbours": self.neighbours, "d": self.d, "min_far": self.min_far}


def of(d: float, p: thresholds.Share | None, neighbours: int | None) -> Radius:
    if (p is None) == (neighbours is None):
        raise InputError("give either --p or --neighbours")
    if p is None:
        return Radius(float(d), neighbours=thresholds.positive(neighbours, "--neighbours"))
    return Radius(float(d), p=str(thresholds.fraction(p, "--p")))
