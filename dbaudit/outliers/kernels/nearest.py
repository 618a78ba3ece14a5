"""The distance to the k-th nearest row, from a kd-tree whose leaves hold the rows' own values in tiles.

A tile is measured by the definition itself, 32 rows at a time, so there is no band of doubt. A box is tested with the
same float64 terms in the same order, and rounding is monotonic, so no row in it is nearer than the box.
"""

from typing import NamedTuple

import numpy as np

from dbaudit.outliers.kernels import search, tree
from dbaudit.outliers.kernels.distances import Points, keep_smallest
from dbaudit.outliers.kernels.tree import CHILD, HIGH, LOW, MAX_DEPTH, PANEL, START, STOP, bound
from dbaudit.outliers.kernels.vectors import TILE, borrowed, lowest, measure, ones
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Floats, Ints, int64
from dbaudit.runtime.jit import inlined, kernel, step

_LEAF = 256
_TASK_WORK = 1 << 31  # the most multiplications in one task, which bounds the wait for Ctrl-C


class Leaves(NamedTuple):
    nodes: Ints
    boxes: Floats
    tiles: Points


def build(points: Points) -> tuple[Leaves, Ints]:
    """The tree, and the row at each place in it."""
    order, columns = np.arange(len(points)), points.shape[1]
    nodes = tree.cut(points, order, 0.0, 0, _LEAF)
    leaves, count = tree.lay_out(nodes, TILE)
    built = Leaves(nodes, np.empty((len(nodes), 3, columns)), np.empty((count, columns, TILE), points.dtype))
    threads.run(lambda some: _fill(built, points, order, some), tree.shares(leaves, points.size))
    tree.fill_branches(nodes, built.boxes)
    return built, order


def kth(built: Leaves, probes: Points, picks: Ints, k: int, floor: float = 0.0) -> Floats:
    """Each picked probe's squared distance to its k-th nearest row if that is over `floor`, or else a bound on it."""
    out = np.empty(len(picks))
    size = min(max(len(picks) // (8 * threads.count()), 32), _TASK_WORK // built.tiles.size)
    threads.run(
        lambda span: _descend(built, probes, picks[slice(*span)], k, floor, out[slice(*span)]),
        threads.spans(len(picks), size),
        "Scoring rows",
    )
    return out


class Scorer:
    """What the search for the top rows asks, answered from the tree."""

    def __init__(self, points: Points, others: Points, k: int) -> None:
        self._points, self._k = points, k
        self._built, self.rows = build(others)
        self._places = np.arange(len(points))
        nodes = self._built.nodes
        if points is not others:
            search.locate(nodes, self._built.boxes, points, self._places)
            self.rows = np.argsort(self._places)
            self._places = self._places[self.rows]
        leaves = np.flatnonzero(nodes[:, CHILD] == 0)
        edges = np.searchsorted(self._places, nodes[leaves][:, [START, STOP]])
        self._homes = tree.shares(np.column_stack([leaves, edges]), points.size)

    def glance(self, floor: float) -> Ints:
        found = np.empty(len(self.rows), np.int64)
        threads.run(
            lambda homes: _glance(self._built, self._points, self.rows, self._places, homes, self._k, floor, found),
            self._homes,
        )
        return found

    def scores(self, rows: Ints, floor: float) -> Floats:
        return kth(self._built, self._points, rows, self._k, floor)


@step
def lay(points: Points, rows: Ints, tiles: Points) -> None:
    """Write these rows into tiles. Unused lanes are not numbers, so they are near nothing."""
    for at in range(-(-len(rows) // TILE) * TILE):
        tile, lane, row = np.uint64(at // TILE), np.uint64(at % TILE), np.uint64(rows[min(at, len(rows) - 1)])
        for j in range(points.shape[1]):
            tiles[tile, j, lane] = points[row, j] if at < len(rows) else np.nan


@inlined
def count_within(tiles: Points, first: int, probe: Points, limit: float, enough: int, squares: Floats) -> int:
    """How many rows are within a squared distance, looking round the tiles from `first` until there are `enough`."""
    found = 0
    for _ in range(len(tiles)):
        found += ones(measure(tiles[first], probe, limit, squares))
        if found >= enough:
            break
        first = first + 1 if first + 1 < len(tiles) else 0
    return found


@step
def gather(tiles: Points, probe: Points, least: float, heap: Floats, squares: Floats) -> None:
    """Keep the smallest squared distances in the heap, until its greatest is at most `least`."""
    for tile in range(len(tiles)):
        mask = measure(tiles[tile], probe, heap[0], squares)
        while mask:
            keep_smallest(heap, squares[lowest(mask)])
            mask &= mask - 1
        if heap[0] <= least:
            break


@inlined
def _run_of(nodes: Ints, leaf: int) -> slice:
    return slice(nodes[leaf, PANEL], nodes[leaf, PANEL] - (nodes[leaf, START] - nodes[leaf, STOP]) // TILE)


@kernel
def _fill(built: Leaves, points: Points, order: Ints, leaves: Ints) -> None:
    for node in leaves:
        rows = order[built.nodes[node, START] : built.nodes[node, STOP]]
        bound(points, rows, int64(1), built.boxes[node])
        lay(points, rows, built.tiles[_run_of(built.nodes, node)])


@kernel
def _glance(
    built: Leaves, probes: Points, rows: Ints, places: Ints, homes: Ints, k: int, floor: float, found: Ints
) -> None:
    """A row of `homes` is a leaf, and the run of `rows` that belong to it."""
    built, probes, squares = borrowed(built), borrowed(probes), np.empty(TILE)
    for home in range(len(homes)):
        tiles, start = built.tiles[_run_of(built.nodes, homes[home, 0])], built.nodes[homes[home, 0], START]
        for at in range(homes[home, 1], homes[home, 2]):
            found[at] = count_within(
                tiles, (places[at] - start) // TILE, probes[np.uint64(rows[at])], floor, k, squares
            )


@kernel
def _descend(built: Leaves, probes: Points, picks: Ints, k: int, floor: float, out: Floats) -> None:
    built, probes = borrowed(built), borrowed(probes)
    nodes, boxes = built.nodes, built.boxes
    heap, squares = np.empty(k), np.empty(TILE)
    stack, gaps = np.empty(MAX_DEPTH + 2, np.int64), np.empty(MAX_DEPTH + 2)
    for i in range(len(picks)):
        probe = probes[picks[i]]
        for at in range(k):
            heap[at] = np.inf
        stack[0], gaps[0], top = 0, 0.0, 1
        while top and heap[0] > floor:
            top -= 1
            node, left = stack[top], nodes[stack[top], CHILD]
            if gaps[top] >= heap[0]:
                continue
            if not left:
                gather(built.tiles[_run_of(built.nodes, node)], probe, max(floor, gaps[top]), heap, squares)
                continue
            one = other = 0.0
            for j in range(len(probe)):
                one += max(boxes[left, LOW, j] - probe[j], probe[j] - boxes[left, HIGH, j], 0.0) ** 2
                other += max(boxes[left + 1, LOW, j] - probe[j], probe[j] - boxes[left + 1, HIGH, j], 0.0) ** 2
            stack[top], stack[top + 1] = left + (one <= other), left + (one > other)
            gaps[top], gaps[top + 1] = max(one, other), min(one, other)
            top += 2
        out[i] = heap[0]
