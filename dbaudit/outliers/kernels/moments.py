"""Proves rows ordinary from the moments of whole nodes, without a single distance.

Over a node's rows, the squared distance from x is |u|^2 + (1, -2u) . (|y|^2, y), where u and y are x and the row
less the node's centre. Its mean and variance thus follow from the mean and covariance of (|y|^2, y). If the mean is
short of d^2 by t, Cantelli's inequality says that at least t^2 / (t^2 + variance) of the node is near x. This is a
fact about the rows, not an estimate. Summed over a few nodes it settles most rows when many near ones are needed.
"""

import numpy as np

from dbaudit.outliers.kernels.panels import BLOCK, STRIDE
from dbaudit.outliers.kernels.tree import CHILD, MEAN, START, STOP, Tree
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Bools, Floats, Ints
from dbaudit.runtime.jit import kernel, step

ROWS_PER_COLUMN = 100  # when fewer near rows are needed, counting them is cheaper

_SLACK = 1e-6  # far above the rounding error of sums of 2^31 terms, in units of d
_MOST_NODES = 512


def mark(tree: Tree, enough: int, ordinary: Bools) -> None:
    """Mark, in tree order, more rows that have `enough` near ones, if that promises to be cheaper than counting."""
    rows, columns = tree.points.shape
    doubtful = np.flatnonzero(~ordinary) if enough >= ROWS_PER_COLUMN * columns else ()
    if len(doubtful) * enough < 200 * rows * columns:
        return
    largest = max(enough // 3, rows // _MOST_NODES)
    sizes = tree.nodes[:, STOP] - tree.nodes[:, START]
    split = (sizes > largest) & (tree.nodes[:, CHILD] > 0)
    children = np.append(0, tree.nodes[split, CHILD, None] + [0, 1])
    nodes = children[~split[children]]
    moments = np.zeros((len(nodes), columns + 2, columns + 1))
    threads.run(lambda at: _measure(tree, nodes[at], moments[at]), range(len(nodes)))
    centres, weights = tree.boxes[nodes, MEAN], sizes[nodes]
    threads.run(
        lambda span: _prove(tree, centres, weights, moments, np.asarray(doubtful[slice(*span)]), enough, ordinary),
        threads.spans(len(doubtful), 32 * BLOCK),
    )


@step
def _gather(tree: Tree, rows: Ints, centre: Floats, moved: Floats) -> None:
    """A column of `moved` for each row: |y|^2, then y, in units of d."""
    scale = 1.0 / tree.d
    for i in range(len(rows)):
        norm = 0.0
        for j in range(len(centre)):
            moved[j + 1, i] = (tree.points[rows[i], j] - centre[j]) * scale
            norm += moved[j + 1, i] ** 2
        moved[0, i] = norm


@kernel
def _measure(tree: Tree, node: int, moments: Floats) -> None:
    """The covariance of (|y|^2, y) as a lower triangle with the terms off its diagonal doubled; then the mean."""
    size = moments.shape[1]
    moved, sums = np.empty((size, STRIDE)), np.zeros((size + 1, size, 16))
    start, stop = tree.nodes[node, START], tree.nodes[node, STOP]
    for first in range(start, stop, 16):
        count = min(16, stop - first)
        _gather(tree, tree.order[first : first + count], tree.boxes[node, MEAN], moved)
        for a in range(size):
            for i in range(count):
                sums[size, a, i] += moved[a, i]
            for b in range(a + 1):
                for i in range(count):
                    sums[a, b, i] += moved[a, i] * moved[b, i]
    for a in range(size + 1):
        for b in range(size):
            for i in range(16):
                moments[a, b] += sums[a, b, i] / (stop - start)
    for a in range(size):
        for b in range(a + 1):
            moments[a, b] = (moments[a, b] - moments[size, a] * moments[size, b]) * (1 + (a != b))


@kernel
def _prove(
    tree: Tree, centres: Floats, sizes: Ints, moments: Floats, places: Ints, enough: int, ordinary: Bools
) -> None:
    columns = tree.points.shape[1]
    scale = 1.0 / tree.d
    block, weights = np.empty((columns, STRIDE)), np.ones((columns + 1, STRIDE))
    short, variance, inner, near = np.empty(STRIDE), np.empty(STRIDE), np.empty(STRIDE), np.empty(STRIDE)
    promise = np.empty(len(sizes))
    for first in range(0, len(places), BLOCK):
        size = min(BLOCK, len(places) - first)
        for i in range(size):
            near[i] = 0.0
            for j in range(columns):
                block[j, i] = tree.points[tree.order[places[first + i]], j]
        for node in range(len(sizes)):
            promise[node] = moments[node, columns + 1, 0]  # the mean squared distance from the block's middle row
            for j in range(columns):
                promise[node] += ((block[j, size // 2] - centres[node, j]) * scale) ** 2

        for _ in range(min(len(sizes), 16)):
            node = 0
            for other in range(len(sizes)):
                node = other if promise[other] < promise[node] else node
            if not promise[node] < 2.0:
                break
            promise[node], mean, covariance = np.inf, moments[node, columns + 1], moments[node]
            for i in range(size):
                short[i], variance[i] = 1.0 - _SLACK - mean[0], _SLACK * (1.0 + covariance[0, 0])
            for j in range(columns):
                centre, drift = centres[node, j], 2.0 * mean[j + 1]
                for i in range(size):
                    u = (block[j, i] - centre) * scale
                    weights[j + 1, i] = -2.0 * u
                    short[i] -= u * (u - drift)
            for a in range(columns + 1):
                for i in range(size):
                    inner[i] = 0.0
                for b in range(a + 1):
                    term = covariance[a, b]
                    for i in range(size):
                        inner[i] += term * weights[b, i]
                for i in range(size):
                    variance[i] += inner[i] * weights[a, i]
            settled = 0
            for i in range(size):
                share = short[i] ** 2 / (short[i] ** 2 + variance[i])
                near[i] += sizes[node] * share if short[i] > 0.0 else 0.0
                settled += near[i] >= enough
            if settled == size:
                break
        for i in range(size):
            ordinary[places[first + i]] = near[i] >= enough
