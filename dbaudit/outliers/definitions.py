"""What makes a row an outlier. The miner, the audit, the job and its request all take this one value."""

import re
from fractions import Fraction
from typing import Any

import msgspec
import numpy as np

from dbaudit import formulas, thresholds
from dbaudit.choices import Metric
from dbaudit.errors import InputError
from dbaudit.outliers import metrics
from dbaudit.records import Record
from dbaudit.runtime.arrays import Ints

LARGEST = 1e150  # The squares of values up to this stay finite.
_USUAL_NEIGHBOURS = 5


class Radius(Record, tag="radius", tag_field="kind", frozen=True):
    """A row is an outlier if at least `min_far` rows lie farther than `d` from it.

    Users give a share `p` or a number of `neighbours`, and `min_far` is 0 until `on` has worked it out for a table.
    `d` is Euclidean. Under another metric it is the chord of the distance that the user gave.
    """

    d: float
    min_far: int = 0
    p: str | None = msgspec.field(default=None, name="share")  # as text, since 5/6 has no exact float
    neighbours: int | None = msgspec.field(default=None, name="fewest_near")
    d_in_metric: float | None = None

    def __post_init__(self) -> None:
        if not 1 / LARGEST <= self.d <= LARGEST:
            raise InputError(f"--d must be a positive number, not {self.d!r}")

    def on(self, rows: int) -> "Radius":
        """The definition for a table of so many rows. Reading it has made sure that they outnumber `neighbours`."""
        if self.p is not None:
            return self.but(min_far=thresholds.at_least(Fraction(self.p), rows))
        return self.but(min_far=formulas.far_rows_needed(rows, self.neighbours))

    def far_rows(self, sizes: Ints, *, in_reference: bool) -> Ints:
        """`min_far` for each of some groups, whose neighbours are sought among so many rows."""
        if self.neighbours is not None:
            return np.asarray(formulas.far_rows_needed(sizes + in_reference, self.neighbours))
        return _shares_of(str(self.p), sizes)

    def facts(self) -> dict[str, Any]:
        """What summaries and reports say of it."""
        share = None if self.p is None else float(Fraction(self.p))
        return {
            "p": share,
            "neighbours": self.neighbours,
            "d": self.d_in_metric or self.d,
            "min_far": self.min_far or None,
        }


class Top(Record, tag="top", tag_field="kind", frozen=True):
    """The outliers are the rows with the greatest scores: a `count` of them, or a `share` of all rows.

    A row's score is its distance to the farthest of its `neighbours` nearest other rows. Ties go by the source's order.
    """

    neighbours: int = msgspec.field(name="fewest_near")
    count: int | None = None
    share: str | None = msgspec.field(default=None, name="top_share")

    def counts(self, sizes: Ints) -> Ints:
        """How many rows are wanted of each of some groups."""
        return np.minimum(sizes, self.count) if self.count else _shares_of(str(self.share), sizes)

    def facts(self) -> dict[str, Any]:
        return {"top": self.count or f"{float(Fraction(str(self.share)) * 100):g}%", "neighbours": self.neighbours}


Definition = Radius | Top


def _shares_of(share: str, sizes: Ints) -> Ints:
    distinct, places = np.unique(sizes, return_inverse=True)
    return np.array([thresholds.at_least(Fraction(share), size) for size in distinct], np.int64)[places]


def of(
    d: float | None,
    p: thresholds.Share | None,
    neighbours: int | None,
    top: int | str | None = None,
    metric: Metric = "euclidean",
) -> Definition:
    neighbours = None if neighbours is None else thresholds.positive(neighbours, "--neighbours")
    if top is not None:
        if d is not None or p is not None:
            raise InputError(f"--top takes the place of {'--p' if d is None else '--d'}, so give only one of them")
        return _top(top, neighbours or _USUAL_NEIGHBOURS)
    if d is None:
        raise InputError("give --top, or give --d with either --p or --neighbours")
    if (p is None) == (neighbours is None):
        raise InputError("give either --p or --neighbours")
    share = None if p is None else str(thresholds.fraction(p, "--p"))
    return Radius(metrics.chord(metric, float(d)), 0, share, neighbours, None if metric == "euclidean" else float(d))


def _top(top: int | str, neighbours: int) -> Top:
    text = str(top).strip()
    if re.fullmatch(r"\d{1,18}", text) and int(text):
        return Top(neighbours, count=int(text))
    if (percent := re.fullmatch(r"(\d*\.?\d+) ?%", text)) and 0 < Fraction(percent[1]) <= 100:
        return Top(neighbours, share=str(Fraction(percent[1]) / 100))
    raise InputError(f"--top must be a number of rows, such as 200, or a percentage, such as 0.5%, not {text[:40]!r}")
