"""Outliers and top rows within each of many groups.

Rows are sorted by group, and `starts` holds each group's first row. A `reference` is another matrix and the starts of
the same groups in it. Small groups are laid in tiles and measured pair by pair, many to a call, with the same early
exits as a whole table has. Each large group is searched as a table of its own.
"""

from collections.abc import Callable

import numpy as np

from dbaudit.outliers.kernels import top as whole
from dbaudit.outliers.kernels.distances import Points
from dbaudit.outliers.kernels.index import Index
from dbaudit.outliers.kernels.nearest import count_within, gather, lay
from dbaudit.outliers.kernels.vectors import TILE, borrowed
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Bools, Floats, Ints
from dbaudit.runtime.jit import kernel

Reference = tuple[Points, Ints]

_SMALL = 1 << 26  # multiplications for every pair of a group; with more, an index pays for itself
_TASK_WORK = 1 << 29  # the most multiplications in one task, which bounds the wait for Ctrl-C


def outliers(
    points: Points, starts: Ints, d: float | Floats, min_far: Ints, reference: Reference | None = None
) -> Ints:
    """The rows, in order, from which at least `min_far[group]` rows of their group are farther than its d."""
    others, spans = _spans(points, starts, reference)
    ds, enough = np.zeros(len(starts)) + d, spans[:, 3] - spans[:, 2] - min_far + 1
    outlying = np.zeros(len(points), np.bool_)
    for group in _run_small(lambda some: _mark(points, others, spans, some, ds, enough, outlying), spans, points):
        start, stop, first, last = spans[group]
        index = Index(others[first:last], ds[group], int(min_far[group]))
        if reference is None:
            outlying[start + index.outliers()] = True
        else:
            outlying[start:stop] = index.outlying(points[start:stop])
    return np.flatnonzero(outlying)


def top(points: Points, starts: Ints, k: int, n: int | Ints, reference: Reference | None = None) -> tuple[Ints, Floats]:
    """What `top.top` gives for each group, one group after another. Rows are numbered in the whole matrix."""
    others, spans = _spans(points, starts, reference)
    edges = np.append(0, np.cumsum(np.minimum(n, spans[:, 1] - spans[:, 0])))
    rows, best = np.empty(edges[-1], np.int64), np.empty(edges[-1])
    needed = min(k + (reference is None), len(others) + 1)
    for group in _run_small(lambda some: _rank(points, others, spans, some, needed, edges, rows, best), spans, points):
        (start, stop, first, last), places = spans[group], slice(edges[group], edges[group + 1])
        among = None if reference is None else others[first:last]
        rows[places], best[places] = whole.top(points[start:stop], k, len(rows[places]), among)
        rows[places] += start
    return rows, best


def _spans(points: Points, starts: Ints, reference: Reference | None) -> tuple[Points, Ints]:
    """The matrix of neighbours, and for each group where it starts and stops in the points and in that matrix."""
    others, firsts = reference or (points, starts)
    stops, lasts = np.append(starts, len(points))[1:], np.append(firsts, len(others))[1:]
    return others, np.column_stack([starts, stops, firsts, lasts]).astype(np.int64)


def _run_small(work: Callable[[Ints], None], spans: Ints, points: Points) -> Ints:
    """Do the work for the small groups, some at a time, and return the large ones."""
    costs = (spans[:, 1] - spans[:, 0]) * (spans[:, 3] - spans[:, 2]).astype(np.float64) * points.shape[1]
    small = np.flatnonzero(costs <= _SMALL)
    tasks = np.cumsum(costs[small]) // np.clip(costs[small].sum() / (8 * threads.count()), 1 << 18, _TASK_WORK)
    threads.run(work, np.split(small, np.flatnonzero(np.diff(tasks)) + 1), "Searching groups")
    return np.flatnonzero(costs > _SMALL)


@kernel
def _tiled(others: Points, first: int, last: int) -> Points:
    tiles = np.empty((-((first - last) // TILE), others.shape[1], TILE), others.dtype)
    rows = np.empty(last - first, np.int64)
    for at in range(len(rows)):
        rows[at] = first + at
    lay(others, rows, tiles)
    return tiles


@kernel
def _mark(points: Points, others: Points, spans: Ints, some: Ints, ds: Floats, enough: Ints, outlying: Bools) -> None:
    points, squares = borrowed(points), np.empty(TILE)
    for group in some:
        tiles, limit = _tiled(others, spans[group, 2], spans[group, 3]), ds[group] * ds[group]
        for row in range(spans[group, 0], spans[group, 1]):
            outlying[row] = count_within(tiles, 0, points[row], limit, enough[group], squares) < enough[group]


@kernel
def _rank(
    points: Points, others: Points, spans: Ints, some: Ints, k: int, edges: Ints, rows: Ints, best: Floats
) -> None:
    """Keep each group's best rows in order between its `edges`. Rows come in order, so a tie never moves one."""
    points, heap, squares = borrowed(points), np.empty(k), np.empty(TILE)
    for group in some:
        tiles, first, last = _tiled(others, spans[group, 2], spans[group, 3]), edges[group], edges[group + 1] - 1
        for at in range(first, last + 1):
            best[at] = -1.0
        for row in range(spans[group, 0], spans[group, 1]):
            if last < first or (best[last] >= 0 and count_within(tiles, 0, points[row], best[last], k, squares) >= k):
                continue
            for at in range(k):
                heap[at] = np.inf
            gather(tiles, points[row], 0.0, heap, squares)
            if heap[0] > best[last]:
                at = last
                while at > first and best[at - 1] < heap[0]:
                    rows[at], best[at], at = rows[at - 1], best[at - 1], at - 1
                rows[at], best[at] = row, heap[0]
