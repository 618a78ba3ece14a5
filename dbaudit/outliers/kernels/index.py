"""Exact answers about how many rows lie farther than d, from the tree."""

from copy import copy

import numpy as np

from dbaudit.outliers.kernels import moments, search, tree
from dbaudit.outliers.kernels.search import INNER, NEAR, OUTER, WORK
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Bools, Floats, Ints

_TASK_WORK = 1 << 31  # the most multiplications in one task, which bounds the wait for Ctrl-C
_TOGETHER = 1 << 21  # rows, which bounds memory


class Index:
    """Rows are addressed by their *place* in tree order; `rows` turns places into row numbers."""

    def __init__(self, points: Floats, d: float, min_far: int) -> None:
        self.points, self.d, self.min_far = points, float(d), min_far
        self.enough = len(points) - min_far + 1  # near rows, itself included, that make a row ordinary
        self._tree = tree.build(points, self.d, self.enough)
        self.rows = self._tree.order

    def at(self, min_far: int) -> "Index":
        """The same tree, for another threshold."""
        other = copy(self)
        other.min_far, other.enough = min_far, len(self.points) - min_far + 1
        return other

    def doubtful(self, asked: Bools | None = None, *, by_moments: bool = True) -> Bools:
        """By place, whether a row is `asked` about and needs counting. Others are proved ordinary by whole nodes."""
        settled = np.zeros(len(self.points), np.bool_) if asked is None else ~asked[self.rows]
        search.mark_clumps(self._tree, self.enough, settled)
        if by_moments:
            moments.mark(self._tree, self.enough, settled)
        return ~settled

    def settle(self, places: Ints) -> tuple[Bools, Ints]:
        """For sorted places, whether each row is an outlier, and how many distances it cost to know."""
        outlying, work = np.empty(len(places), np.bool_), np.empty(len(places), np.int64)
        for start, stop in threads.spans(len(places), _TOGETHER):
            some = places[start:stop]
            counts = self._count(self.points, self.rows[some], some, self.enough, careful=False)
            doubts = np.flatnonzero((counts[:, INNER] < self.enough) & (counts[:, OUTER] >= self.enough))
            if len(doubts):
                again = some[doubts]
                counts[doubts] = self._count(self.points, self.rows[again], again, self.enough, careful=True)
            outlying[start:stop], work[start:stop] = counts[:, NEAR] < self.enough, counts[:, WORK]
        return outlying, work

    def outliers(self, suspects: Ints | None = None) -> Ints:
        """The outliers' row numbers, in order: all of them, or those among some rows."""
        asked = None if suspects is None else np.bincount(suspects, minlength=len(self.points)) > 0
        places = np.flatnonzero(self.doubtful(asked))
        return np.sort(self.rows[places[self.settle(places)[0]]])

    def far_counts(self, probes: Floats, floor: int = 0) -> Ints:
        """For any points: rows farther than d, then the least and most that rounding allows; at least `floor`."""
        places = np.empty(len(probes), np.int64)
        search.locate(self._tree, probes, places)
        picks = np.argsort(places)
        counts = np.empty((len(probes), 4), np.int64)
        counts[picks] = self._count(probes, picks, places[picks], len(self.points) - floor, careful=True)
        return np.maximum(len(self.points) - counts[:, [NEAR, OUTER, INNER]], floor)

    def near_among(self, some: tree.Tree, places: Ints) -> Ints:
        """For sorted places: how many rows of another tree are surely and possibly near, and what it cost to know."""
        counts = self._count(self.points, self.rows[places], places, len(some.order) + 1, careful=False, among=some)
        return counts[:, [INNER, OUTER, WORK]]

    def _count(
        self, probes: Floats, picks: Ints, places: Ints, enough: int, careful: bool, among: tree.Tree | None = None
    ) -> Ints:
        nodes, walked = self._tree.nodes, among or self._tree
        edges = np.empty(len(places) + 1, np.int64)
        blocks = search.cut_blocks(nodes, np.searchsorted(places, nodes[:, [tree.START, tree.STOP]]), edges) - 1
        counts = np.empty((len(places), 4), np.int64)
        size = min(blocks // (16 * threads.count()), _TASK_WORK // (16 * len(walked.order) * probes.shape[1]))
        threads.run(
            lambda span: search.walk(walked, probes, picks, edges[span[0] : span[1] + 1], enough, careful, counts),
            threads.spans(blocks, size),
            "Counting neighbours",
        )
        return counts
