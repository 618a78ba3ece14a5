"""A kd-tree whose leaves are packed panels.

Only row numbers move while it is built: a node is cut at the mean of the column that varies most in a small
sample, by one branch-free pass. A node much smaller than d that holds enough rows is left whole, since all its
rows are near each other; that is also what merges duplicates. Boxes are exact, so a poor cut costs time only.
"""

from typing import NamedTuple

import numpy as np

from dbaudit.outliers.kernels.distances import Points
from dbaudit.outliers.kernels.lanes import WIDTH
from dbaudit.outliers.kernels.panels import pack
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Float32s, Floats, Ints, int64
from dbaudit.runtime.jit import kernel, step

START, STOP, CHILD, PANEL = range(4)  # columns of Tree.nodes; the right child follows the left, a leaf has 0
LOW, HIGH, MEAN = range(3)  # rows of Tree.boxes[node]
MAX_DEPTH = 128
TIGHT = 1 / 6  # of d: a node with a shorter diagonal may be left whole

_DEPTH = PANEL  # until panels are laid out, their column holds the depth
_SMALLEST = 16  # rows in a leaf
_SAMPLE = 24


class Tree(NamedTuple):
    points: Points
    d: float
    order: Ints  # row numbers; each node owns a run of them
    nodes: Ints
    boxes: Floats
    panels: Float32s


def build(points: Points, d: float, enough: int, some: Ints | None = None) -> Tree:
    """Index `points`, or `some` of them, for counting rows within `d`, where `enough` near rows settle a row."""
    order = np.arange(len(points)) if some is None else some.copy()
    columns = points.shape[1]
    nodes = cut(points, order, d, enough, 128 if columns <= 4 or enough < 256 else 256)
    leaves, count = lay_out(nodes, WIDTH)
    tree = Tree(
        points, d, order, nodes, np.empty((len(nodes), 3, columns)), np.empty(count * WIDTH * (columns + 1), np.float32)
    )
    threads.run(lambda piece: _fill_leaves(tree, piece), shares(leaves, len(order) * columns))
    fill_branches(nodes, tree.boxes)
    return tree


def cut(points: Points, order: Ints, d: float, enough: int, leaf: int) -> Ints:
    """Rearrange `order` into leaves of at most `leaf` rows, but for tight ones, and return the nodes."""
    rows = len(order)
    spare = np.empty(rows, np.int64)
    nodes = np.zeros((rows // (_SMALLEST // 2) + 2, 4), np.int64)
    nodes[0, STOP] = rows

    # The top is cut a level at a time, then each subtree is finished by one thread in its own run of nodes.
    grain = max(rows // (4 * threads.count()), 8192)
    free, level, subtrees = 1, [0], []
    while level:
        large = [node for node in level if nodes[node, STOP] - nodes[node, START] > grain]
        subtrees += [node for node in level if node not in large]
        cuts = [(node, free + 2 * i, 1) for i, node in enumerate(large)]
        threads.run(lambda task: _grow(points, d, enough, leaf, order, spare, nodes, *task), cuts)
        free += 2 * len(large)
        level = [child + side for node, child, _ in cuts if nodes[node, CHILD] for side in (0, 1)]
    cuts = []
    for node in subtrees:
        most = max(int(nodes[node, STOP] - nodes[node, START]) // _SMALLEST - 1, 0)
        cuts.append((node, free, most))
        free += 2 * most
    threads.run(lambda task: _grow(points, d, enough, leaf, order, spare, nodes, *task), cuts)

    used = nodes[:, STOP] > 0
    nodes = nodes[used]
    nodes[:, CHILD] = (np.cumsum(used) - 1)[nodes[:, CHILD]]
    return nodes


def lay_out(nodes: Ints, width: int) -> tuple[Ints, int]:
    """Give each leaf its run of panels of `width` rows. Returns the leaves, and how many panels they need."""
    leaves = np.flatnonzero(nodes[:, CHILD] == 0)
    widths = -((nodes[leaves, START] - nodes[leaves, STOP]) // width)
    nodes[leaves, PANEL] = np.cumsum(widths) - widths
    return leaves, int(widths.sum())


def shares(leaves: Ints, values: int) -> list[Ints]:
    """The leaves as tasks for threads, given how many values they hold."""
    return np.array_split(leaves, 1 if values < 1 << 16 else 4 * threads.count())


@step
def bound(points: Points, rows: Ints, stride: int, box: Floats) -> float:
    """Put the box and mean of every `stride`-th row in `box`, and return its squared diagonal."""
    columns = points.shape[1]
    low, high, mean = box[LOW], box[HIGH], box[MEAN]
    for j in range(columns):
        low[j], high[j], mean[j] = np.inf, -np.inf, 0.0
    for at in range(0, len(rows), stride):
        row = np.uint64(rows[at])
        for j in range(columns):
            value = points[row, j]
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]
            mean[j] += value
    diagonal = 0.0
    for j in range(columns):
        mean[j] = min(max(mean[j] / -(-len(rows) // stride), low[j]), high[j])
        diagonal += (high[j] - low[j]) ** 2
    return diagonal


@step
def _choose_cut(points: Points, rows: Ints, tight: float, sample: Floats, whole: Floats) -> tuple[int, float]:
    """The column and value at which to cut `rows`, or column -1 if their squared diagonal is within `tight`."""
    columns = points.shape[1]
    stride = max(len(rows) // _SAMPLE, 1)
    best, widest, value = -1, 0.0, 0.0
    if bound(points, rows, stride, sample) > tight:
        spread = whole[LOW]
        for j in range(columns):
            spread[j] = 0.0
        for at in range(0, len(rows), stride):
            for j in range(columns):
                spread[j] += abs(points[rows[at], j] - sample[MEAN, j])
        for j in range(columns):
            if spread[j] > widest:
                best, widest, value = j, spread[j], sample[MEAN, j]
    elif bound(points, rows, int64(1), whole) > tight:
        # A clump with strays that the sample missed: cut off all those on its worst side.
        for j in range(columns):
            below, above = sample[LOW, j] - whole[LOW, j], whole[HIGH, j] - sample[HIGH, j]
            if below > widest:
                best, widest, value = j, below, sample[LOW, j] - below * 2.0**-20
            if above > widest:
                best, widest, value = j, above, sample[HIGH, j]
    return best, value


@step
def _partition(points: Points, rows: Ints, spare: Ints, column: int, value: float) -> int:
    """Move the rows with at most `value` in `column` to the front, keeping their order, and count them."""
    left = right = np.uint64(0)
    for at in range(len(rows)):
        row = rows[at]
        goes_right = np.uint64(points[np.uint64(row), np.uint64(column)] > value)
        rows[left] = spare[right] = row
        right += goes_right
        left += np.uint64(1) - goes_right
    for at in range(int64(right)):
        rows[left + np.uint64(at)] = spare[at]
    return int64(left)


@kernel
def _grow(
    points: Points, d: float, enough: int, leaf: int, order: Ints, spare: Ints, nodes: Ints,
    root: int, free: int, cuts: int,
) -> None:  # fmt: skip
    """Make up to `cuts` cuts below `root`, depth first, numbering new nodes from `free`."""
    sample, whole = np.empty((3, points.shape[1])), np.empty((3, points.shape[1]))
    stack = np.empty(MAX_DEPTH, np.int64)
    stack[0], top = root, 1
    while top and cuts:
        top -= 1
        node = stack[top]
        start, stop, depth = nodes[node, START], nodes[node, STOP], nodes[node, _DEPTH]
        if stop - start <= leaf:
            continue
        rows = order[start:stop]
        middle = (start + stop) // 2
        if depth < MAX_DEPTH // 2:  # deeper than this, plain halving bounds the depth
            tight = (TIGHT * d) ** 2 if stop - start >= enough else 0.0
            column, value = _choose_cut(points, rows, tight, sample, whole)
            if column < 0:
                continue
            middle = start + _partition(points, rows, spare[start:stop], column, value)
            middle = min(max(middle, start + _SMALLEST), stop - _SMALLEST)
        nodes[node, CHILD] = free
        nodes[free, START], nodes[free, STOP], nodes[free, _DEPTH] = start, middle, depth + 1
        nodes[free + 1, START], nodes[free + 1, STOP], nodes[free + 1, _DEPTH] = middle, stop, depth + 1
        stack[top], stack[top + 1] = free + 1, free
        top, free, cuts = top + 2, free + 2, cuts - 1


@kernel
def _fill_leaves(tree: Tree, leaves: Ints) -> None:
    for node in leaves:
        rows = tree.order[tree.nodes[node, START] : tree.nodes[node, STOP]]
        bound(tree.points, rows, int64(1), tree.boxes[node])
        first = tree.nodes[node, PANEL] * WIDTH * (tree.points.shape[1] + 1)
        pack(tree.points, rows, tree.boxes[node, MEAN], tree.d, tree.panels[first:])


@kernel
def fill_branches(nodes: Ints, boxes: Floats) -> None:
    for node in range(len(nodes) - 1, -1, -1):  # children are numbered after their parent
        left = nodes[node, CHILD]
        if left:
            share = (nodes[left, STOP] - nodes[left, START]) / (nodes[node, STOP] - nodes[node, START])
            for j in range(boxes.shape[2]):
                boxes[node, LOW, j] = min(boxes[left, LOW, j], boxes[left + 1, LOW, j])
                boxes[node, HIGH, j] = max(boxes[left, HIGH, j], boxes[left + 1, HIGH, j])
                boxes[node, MEAN, j] = share * boxes[left, MEAN, j] + (1 - share) * boxes[left + 1, MEAN, j]
