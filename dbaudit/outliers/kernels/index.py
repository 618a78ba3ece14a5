"""Exact answers about how many rows lie farther than d, from whichever search suits the rows."""

from collections.abc import Callable
from copy import copy
from typing import Protocol

import numpy as np

from dbaudit.outliers.kernels import lists, trial, walks
from dbaudit.outliers.kernels.distances import INNER, NEAR, OUTER, WORK, Points
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Bools, Ints

_TOGETHER = 1 << 21  # rows, which bounds memory


class Search(Protocol):
    """Counts rows within d. Counts have the columns INNER, NEAR, OUTER and WORK, and may stop at `enough`."""

    rows: Ints  # the row at each place; similar rows have places close together

    def mark(self, enough: int, settled: Bools, by_moments: bool) -> None:
        """Mark, by place, rows that can be proved to have enough near ones without counting."""

    def count_own(self, places: Ints, enough: int) -> Ints:
        """Counts for the rows at sorted places, in which NEAR is on the right side of `enough`."""

    def count_others(self, points: Points, enough: int, careful: bool) -> Ints:
        """The same for any points. If `careful`, every count under `enough` is exact."""

    def counter(self, drawn: Ints, long: bool) -> Callable[[Ints], Ints]:
        """From sorted places to how many `drawn` rows are surely and possibly near and, if `long`, what it cost."""


class Index:
    """Rows are addressed by their *place* in the search's order; `rows` turns places into row numbers."""

    def __init__(self, points: Points, d: float, min_far: int) -> None:
        self.points, self.d, self.min_far = points, float(d), min_far
        self.enough = len(points) - min_far + 1  # near rows, itself included, that make a row ordinary
        frame = trial.frame_for(points, self.enough, self.d)
        self.search: Search = (
            lists.Search(points, self.d, frame) if frame else walks.Search(points, self.d, self.enough)
        )
        self.rows = self.search.rows

    def at(self, min_far: int) -> "Index":
        """The same search, for another threshold."""
        other = copy(self)
        other.min_far, other.enough = min_far, len(self.points) - min_far + 1
        return other

    def doubtful(self, asked: Bools | None = None, *, by_moments: bool = True) -> Bools:
        """By place, whether a row is `asked` about and needs counting. Others are proved ordinary by whole nodes."""
        settled = np.zeros(len(self.points), np.bool_) if asked is None else ~asked[self.rows]
        self.search.mark(self.enough, settled, by_moments)
        return ~settled

    def settle(self, places: Ints) -> tuple[Bools, Ints]:
        """For sorted places, whether each row is an outlier, and how many distances it cost to know."""
        outlying, work = np.empty(len(places), np.bool_), np.empty(len(places), np.int64)
        for start, stop in threads.spans(len(places), _TOGETHER):
            counts = self.search.count_own(places[start:stop], self.enough)
            outlying[start:stop], work[start:stop] = counts[:, NEAR] < self.enough, counts[:, WORK]
        return outlying, work

    def outliers(self, suspects: Ints | None = None) -> Ints:
        """The outliers' row numbers, in order: all of them, or those among some rows."""
        asked = None if suspects is None else np.bincount(suspects, minlength=len(self.points)) > 0
        places = np.flatnonzero(self.doubtful(asked))
        return np.sort(self.rows[places[self.settle(places)[0]]])

    def outlying(self, probes: Points) -> Bools:
        """For any points, whether at least `min_far` rows are farther than d: that is, fewer than `enough` are near."""
        outlying = np.empty(len(probes), np.bool_)
        for start, stop in threads.spans(len(probes), _TOGETHER):
            counts = self.search.count_others(probes[start:stop], self.enough, careful=False)
            outlying[start:stop] = counts[:, NEAR] < self.enough
        return outlying

    def far_counts(self, probes: Points, floor: int = 0) -> Ints:
        """For any points: rows farther than d, then the least and most that rounding allows; at least `floor`."""
        counts = self.search.count_others(probes, len(self.points) - floor, careful=True)
        return np.maximum(len(self.points) - counts[:, [NEAR, OUTER, INNER]], floor)
