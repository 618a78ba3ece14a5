"""An exact search for wide rows, where boxes rule nothing out but most rows have their neighbours in a few lists.

Every probe visits the list of its nearest centre. Those still short of near rows rank the other lists, and visit them
nearest first, in rounds of growing length. In a round each list is read once, for all the probes that come to it. Only
an outlier ends by visiting every list.
"""

from collections.abc import Callable

import numpy as np

from dbaudit.outliers.kernels import clusters, codes, scans
from dbaudit.outliers.kernels.codes import Codes, Frame, Tiles
from dbaudit.outliers.kernels.distances import INNER, OUTER, WORK, Limits, Points, limits_of
from dbaudit.outliers.kernels.vectors import TILE
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Bools, Floats, Int32s, Ints
from dbaudit.runtime.jit import kernel

_TASK_WORK = 1 << 32  # the most multiplications in one task, which bounds the wait for Ctrl-C
_LEAST_TASK_WORK = 1 << 25
_KEYS = 1 << 24  # ranks held at once, which bounds memory
_CANDIDATES = 1 << 16  # the most probes times k in one task, likewise
_GROWTH = 3
_GLANCE, _SECOND_GLANCE = 0.02, 0.3  # shares of the lists: for every row, and for a row that would be scored next


class Lists:
    """The rows, coded and sorted into lists."""

    def __init__(self, points: Points, frame: Frame) -> None:
        self.frame, self.codes = frame, codes.encode(points, frame)
        self.centres = clusters.centres_of(self.codes)
        self.homes = clusters.nearest(self.centres, self.codes, np.arange(len(points)))
        self.rows = np.argsort(self.homes.astype(np.int16), kind="stable")
        sizes = np.bincount(self.homes, minlength=len(self.centres.rows))
        self._starts = np.append(0, np.cumsum(-(-sizes // TILE)))
        lanes = np.full(self._starts[-1] * TILE, -1)
        lanes[np.arange(len(points)) + np.repeat(self._starts[:-1] * TILE - np.cumsum(sizes) + sizes, sizes)] = (
            self.rows
        )
        self.tiles = codes.pack(self.codes, lanes)

    def admit(self, points: Points) -> tuple[Codes, Ints]:
        """Other points as probes: their codes and their nearest lists."""
        probes = codes.encode(points, self.frame)
        return probes, clusters.nearest(self.centres, probes, np.arange(len(points)))

    def count(self, probes: Codes, picks: Ints, homes: Ints, limits: Limits, enough: int, share: float = 1) -> Ints:
        """Exact counts for the picked probes, until they have `enough`, among that share of the lists."""
        counts, lists = np.zeros((len(picks), 4), np.int64), len(self.centres.rows)

        def visit(keys: Int32s, ranked: Ints, owners: Ints, first: int, last: int) -> None:
            edges, visitors = np.zeros(lists + 2, np.int64), np.empty(len(ranked) * (last - first), np.int32)
            _gather(keys, ranked, owners, first, last, edges, visitors)
            _visit(self.tiles, self._starts, probes, picks, edges[:-1], visitors, limits, enough, True, counts)

        everyone = np.arange(len(picks))
        visit(homes.astype(np.int32).reshape(-1, 1), everyone, everyone, 0, 1)
        short = np.flatnonzero(counts[:, INNER] < enough)
        for start, stop in threads.spans(len(short), _KEYS // lists):
            owners, first = short[start:stop], 1
            keys = clusters.ranked(self.centres, probes, picks[owners])
            while first < share * lists and len(ranked := np.flatnonzero(counts[owners, INNER] < enough)):
                last = min(first * _GROWTH, lists)
                visit(keys, ranked, owners, first, last)
                first = last
        return counts


class Search:
    """What an Index asks, answered from lists."""

    def __init__(self, points: Points, d: float, frame: Frame) -> None:
        self._lists, self._limits = Lists(points, frame), limits_of(d)
        self.rows = self._lists.rows

    def mark(self, enough: int, settled: Bools, by_moments: bool) -> None:
        """Lists prove nothing without counting."""

    def count_own(self, places: Ints, enough: int) -> Ints:
        lists, rows = self._lists, self.rows[places]
        return lists.count(lists.codes, rows, lists.homes[rows], self._limits, enough)

    def count_others(self, points: Points, enough: int, careful: bool) -> Ints:
        probes, homes = self._lists.admit(points)
        return self._lists.count(probes, np.arange(len(points)), homes, self._limits, enough)

    def counter(self, drawn: Ints, long: bool) -> Callable[[Ints], Ints]:
        probes = self._lists.codes
        tiles = codes.pack(probes, drawn)

        def scanned(places: Ints) -> Ints:
            counts, visitors = np.zeros((len(places), 4), np.int64), np.arange(len(places), dtype=np.int32)
            starts, edges = np.array([0, len(tiles.words)]), np.array([0, len(places)])
            _visit(
                tiles, starts, probes, self.rows[places], edges, visitors, self._limits, len(drawn) + 1, False, counts
            )
            counts[:, WORK] *= long
            return counts[:, [INNER, OUTER, WORK]]

        return scanned


class Scorer:
    """What the search for the top rows asks, answered from lists."""

    def __init__(self, points: Points, others: Points, k: int, frame: Frame) -> None:
        self._lists = lists = Lists(others, frame)
        self._k, self.rows = k, np.arange(len(points))
        own = lists.codes, lists.homes
        self._probes, self._homes = own if points is others else lists.admit(points)

    def _found(self, rows: Ints, floor: float, share: float) -> Ints:
        return self._lists.count(self._probes, rows, self._homes[rows], (floor, floor, floor), self._k, share)[:, INNER]

    def glance(self, floor: float) -> Ints:
        return self._found(self.rows, floor, _GLANCE)

    def scores(self, rows: Ints, floor: float) -> Floats:
        out = np.zeros(len(rows))
        if not len(rows):
            return out
        over = self._found(rows, floor, _SECOND_GLANCE if floor else 0) < self._k
        out[over] = kth(self._lists.tiles, self._probes, rows[over], self._k)
        return out


def kth(tiles: Tiles, probes: Codes, picks: Ints, k: int) -> Floats:
    """The squared distance from each picked probe to its k-th nearest row of the tiles."""
    out = np.empty(len(picks))
    size = min(scans.BLOCK, _CANDIDATES // k + 1, max(4 * _TASK_WORK // tiles.points.size, 16))
    tasks = -(-len(picks) // (size * threads.count())) * threads.count()
    threads.run(
        lambda span: scans.kth(tiles, probes, picks[slice(*span)], k, out[slice(*span)]),
        threads.spans(len(picks), -(-len(picks) // max(tasks, 1))),
        "Scoring rows",
    )
    return out


def _visit(
    tiles: Tiles, starts: Ints, probes: Codes, picks: Ints, edges: Ints, visitors: Int32s,
    limits: Limits, enough: int, careful: bool, counts: Ints,
) -> None:  # fmt: skip
    """Count each list, the tiles between two `starts`, for the visitors between the same two `edges`."""
    lists, first_tiles, last_tiles = _pieces(starts[:-1], starts[1:], scans.RUN)
    runs, firsts, lasts = _pieces(edges[lists], edges[lists + 1], 16 * scans.BLOCK)
    visits = np.column_stack([first_tiles[runs], last_tiles[runs], firsts, lasts])
    work = np.cumsum((last_tiles - first_tiles)[runs] * (lasts - firsts + 16)) * (TILE * tiles.points.shape[1])
    if len(visits):
        size = min(max(work[-1] // (8 * threads.count()), _LEAST_TASK_WORK), _TASK_WORK)
        threads.run(
            lambda some: scans.count(tiles, probes, picks, some, visitors, limits, enough, careful, counts),
            np.split(visits, np.flatnonzero(np.diff(work // size)) + 1),
            "Counting neighbours",
        )


def _pieces(starts: Ints, stops: Ints, most: int) -> tuple[Ints, Ints, Ints]:
    """Cut ranges into pieces of at most that size: the range that each came from, its start, and its stop."""
    counts = -((starts - stops) // most)
    sources = np.repeat(np.arange(len(starts)), counts)
    firsts = starts[sources] + most * (np.arange(len(sources)) - (np.cumsum(counts) - counts)[sources])
    return sources, firsts, np.minimum(firsts + most, stops[sources])


@kernel
def _gather(keys: Int32s, ranked: Ints, owners: Ints, first: int, last: int, edges: Ints, visitors: Int32s) -> None:
    """Sort by list the visits that the `ranked` rows of `keys` make at ranks `first` to `last`."""
    for row in ranked:
        for rank in range(first, last):
            edges[keys[row, rank] % clusters.MOST + 2] += 1
    for at in range(1, len(edges)):
        edges[at] += edges[at - 1]
    for row in ranked:
        for rank in range(first, last):
            at = keys[row, rank] % clusters.MOST + 1
            visitors[edges[at]] = owners[row]
            edges[at] += 1
