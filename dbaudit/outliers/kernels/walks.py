"""What an Index asks, answered from the tree."""

from collections.abc import Callable

import numpy as np

from dbaudit.outliers.kernels import moments, panels, search, tree
from dbaudit.outliers.kernels.distances import INNER, OUTER, WORK, Points
from dbaudit.outliers.kernels.lanes import WIDTH
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Bools, Ints

_TASK_WORK = 1 << 31  # the most multiplications in one task, which bounds the wait for Ctrl-C
_CLUMP = 256  # rows in a tight node of a sample's tree that is left whole


class Search:
    def __init__(self, points: Points, d: float, enough: int) -> None:
        self._points, self._d = points, d
        self._tree = tree.build(points, d, enough)
        self.rows = self._tree.order

    def mark(self, enough: int, settled: Bools, by_moments: bool) -> None:
        search.mark_clumps(self._tree, enough, settled)
        if by_moments:
            moments.mark(self._tree, enough, settled)

    def count_own(self, places: Ints, enough: int) -> Ints:
        return self._decide(self._points, self.rows[places], places, enough)

    def count_others(self, points: Points, enough: int, careful: bool) -> Ints:
        places = np.empty(len(points), np.int64)
        search.locate(self._tree.nodes, self._tree.boxes, points, places)
        picks = np.argsort(places)
        counts, asked = np.empty((len(points), 4), np.int64), (points, picks, places[picks], enough)
        counts[picks] = self._count(*asked, careful=True) if careful else self._decide(*asked)
        return counts

    def counter(self, drawn: Ints, long: bool) -> Callable[[Ints], Ints]:
        points, d = self._points, self._d
        if long:
            some = tree.build(points, d, _CLUMP, drawn)

            def walked(places: Ints) -> Ints:
                counts = self._count(points, self.rows[places], places, len(drawn) + 1, careful=False, among=some)
                return counts[:, [INNER, OUTER, WORK]]

            return walked
        centre = np.median(points[drawn[:: len(drawn) // WIDTH]].astype(np.float64), axis=0)
        packed = np.empty(len(drawn) * (points.shape[1] + 1), np.float32)
        panels.pack_rows(points, drawn, centre, d, packed)

        def scanned(places: Ints) -> Ints:
            rows, counts = self.rows[places], np.zeros((len(places), 3), np.int64)
            threads.run(
                lambda span: panels.count_near(packed, centre, d, points, rows[slice(*span)], counts[slice(*span)]),
                threads.spans(len(rows), max((1 << 25) // len(packed), panels.BLOCK)),
                "Sampling neighbours",
            )
            return counts

        return scanned

    def _decide(self, probes: Points, picks: Ints, places: Ints, enough: int) -> Ints:
        """Count quickly, then carefully for the probes whose bounds lie on both sides of `enough`."""
        counts = self._count(probes, picks, places, enough, careful=False)
        doubts = np.flatnonzero((counts[:, INNER] < enough) & (counts[:, OUTER] >= enough))
        if len(doubts):
            counts[doubts] = self._count(probes, picks[doubts], places[doubts], enough, careful=True)
        return counts

    def _count(
        self, probes: Points, picks: Ints, places: Ints, enough: int, careful: bool, among: tree.Tree | None = None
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
