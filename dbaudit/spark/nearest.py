"""A block's nearest rows to each probe.

The k-th nearest row of a table is found by merging the k nearest of each block, so all k are kept, where
outliers/kernels/nearest.py keeps only the last. The tree and the arithmetic are that file's. The leaf whose box is
nearest is measured first, and after it only the leaves whose boxes are nearer than the k-th row so far.
"""

import numpy as np

from dbaudit.outliers.kernels.nearest import Leaves, build, gather
from dbaudit.outliers.kernels.tree import CHILD, HIGH, LOW, PANEL, START, STOP
from dbaudit.outliers.kernels.vectors import TILE, borrowed
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Floats, Ints
from dbaudit.runtime.jit import kernel

_TASK = 256  # probes


def squares(points: Floats, probes: Floats, k: int) -> Floats:
    """Each probe's k smallest squared distances, in any order. Infinity stands in if there are too few points."""
    heaps = np.full((len(probes), k), np.inf)
    if len(points):
        built = build(points)[0]
        leaves = np.flatnonzero(built.nodes[:, CHILD] == 0)
        threads.run(
            lambda span: _search(built, leaves, probes[slice(*span)], heaps[slice(*span)]),
            threads.spans(len(probes), _TASK),
        )
    return heaps


@kernel
def _search(built: Leaves, leaves: Ints, probes: Floats, heaps: Floats) -> None:
    built, probes = borrowed(built), borrowed(probes)
    nodes, boxes, gaps, measured = built.nodes, built.boxes, np.empty(len(leaves)), np.empty(TILE)
    for i in range(len(probes)):
        probe, heap, home = probes[i], heaps[i], 0
        for at in range(len(leaves)):
            leaf, gap = leaves[at], 0.0
            for j in range(len(probe)):
                gap += max(boxes[leaf, LOW, j] - probe[j], probe[j] - boxes[leaf, HIGH, j], 0.0) ** 2
            gaps[at] = gap
            home = at if gap < gaps[home] else home
        for turn in range(len(leaves)):
            at = (home + turn) % len(leaves)
            if gaps[at] < heap[0]:
                node = nodes[leaves[at]]
                tiles = built.tiles[node[PANEL] : node[PANEL] - (node[START] - node[STOP]) // TILE]
                gather(tiles, probe, gaps[at], heap, measured)
