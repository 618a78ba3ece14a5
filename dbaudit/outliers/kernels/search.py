"""Counts the rows near each probe by walking the tree, a block of neighbouring probes at a time.

At each node every probe is tested against the box, across SIMD lanes: a box wholly near is counted and one wholly
far is skipped. Leaves that are neither are scanned in float32. The nearer child goes first, and a probe leaves
the block once it has enough near rows. Box tests add the same float64 terms in the same order as the definition,
and rounding is monotonic, so they are exact. A careful walk also recounts in float64 any scan that left a doubt.
"""

import numpy as np

from dbaudit.outliers.kernels.distances import INNER, NEAR, OUTER, ROUNDING, WORK, Points
from dbaudit.outliers.kernels.lanes import SURE, WIDTH
from dbaudit.outliers.kernels.panels import BLOCK, RUN, STRIDE, aim, scan
from dbaudit.outliers.kernels.tree import CHILD, HIGH, LOW, MAX_DEPTH, MEAN, PANEL, START, STOP, Tree
from dbaudit.runtime.arrays import Bools, Floats, Ints, int64
from dbaudit.runtime.jit import kernel, step

_PROBE, _SHUT = 4, 5  # the probe's place in the output; the depth of the node it has no need to enter
_BOX_COST = 12

# With many columns a box seldom decides anything. So none is tested on the way to a block's first few leaves, and
# after a run of idle tests only one in as many is tried.
_WIDE, _FREE_LEAVES, _PATIENCE = 24, 3, 16
_STRAGGLERS = 16


@step
def _box_distances(block: Floats, size: int, box: Floats, nearest: Floats, farthest: Floats) -> None:
    size = (size + 7) // 8 * 8
    for i in range(size):
        nearest[i] = farthest[i] = 0.0
    for j in range(block.shape[0]):
        low, high = box[LOW, j], box[HIGH, j]
        for i in range(size):
            under, over = low - block[j, i], block[j, i] - high
            gap = under if under > over else over
            gap = gap if gap > 0.0 else 0.0
            reach = under if under < over else over
            nearest[i] += gap * gap
            farthest[i] += reach * reach


@step
def _nearer_child(boxes: Floats, left: int, target: Points) -> int:
    lead = 0.0
    for j in range(len(target)):
        lead += (boxes[left, MEAN, j] - target[j]) ** 2 - (boxes[left + 1, MEAN, j] - target[j]) ** 2
    return left + (lead > 0.0)


@step
def _recount(points: Points, rows: Ints, block: Floats, i: int, limits: tuple[float, ...], state: Ints) -> None:
    """The definition itself: the float64 sum of squared differences, column by column."""
    for row in rows:
        squared = 0.0
        for j in range(points.shape[1]):
            squared += (points[row, j] - block[j, i]) ** 2
        state[INNER, i] += squared <= limits[INNER]
        state[NEAR, i] += squared <= limits[NEAR]
        state[OUTER, i] += squared <= limits[OUTER]


@step
def _retire(block: Floats, state: Ints, size: int, enough: int, counts: Ints) -> int:
    """Write out and remove the probes that have enough near rows; return how many are left."""
    for i in range(size - 1, -1, -1):
        if state[INNER, i] >= enough:
            size -= 1
            for field in range(4):
                counts[state[_PROBE, i], field] = state[field, i]
            for field in range(state.shape[0]):
                state[field, i] = state[field, size]
            for j in range(block.shape[0]):
                block[j, i] = block[j, size]
    return size


@kernel
def walk(tree: Tree, probes: Points, picks: Ints, edges: Ints, enough: int, careful: bool, counts: Ints) -> None:
    """Fill `counts[i]` for `probes[picks[i]]`, for the blocks of i that lie between successive `edges`."""
    points, d, order, nodes, boxes, panels = tree
    columns = points.shape[1]
    limits = ((d * (1 - ROUNDING)) ** 2, d * d, (d * (1 + ROUNDING)) ** 2)
    block, target = np.zeros((columns, STRIDE)), np.empty(columns)
    aimed = np.empty((columns + 2, STRIDE), np.float32)
    nearest, farthest = np.empty(STRIDE), np.empty(STRIDE)
    slots, found = np.empty(STRIDE, np.int64), np.empty(STRIDE, np.int64)
    state, stack = np.empty((6, STRIDE), np.int64), np.empty((MAX_DEPTH + 2, 2), np.int64)

    wide = columns > _WIDE
    regroup = wide and not careful and enough < 256  # little is lost by starting such a probe again
    idle = visits = 0

    for b in range(len(edges) - 1):
        size = edges[b + 1] - edges[b]
        for i in range(size):
            state[INNER, i] = state[NEAR, i] = state[OUTER, i] = state[WORK, i] = 0
            state[_PROBE, i], state[_SHUT, i] = edges[b] + i, MAX_DEPTH
        for j in range(columns):
            target[j] = 0.0
            for i in range(size):
                block[j, i] = probes[picks[edges[b] + i], j]
                target[j] += block[j, i]
            target[j] /= size

        stack[0, 0], stack[0, 1], top, leaves = 0, 0, 1, 0
        while top and size:
            top -= 1
            node, depth = stack[top, 0], stack[top, 1]
            start, stop = nodes[node, START], nodes[node, STOP]
            tested = not wide or (leaves > _FREE_LEAVES and (idle < _PATIENCE or visits % _PATIENCE == 0))
            if tested:
                _box_distances(block, size, boxes[node], nearest, farthest)
            else:
                for i in range(size):
                    nearest[i], farthest[i] = 0.0, np.inf
            entering = most = decided = 0
            for i in range(size):
                looking = state[_SHUT, i] >= depth
                inside = farthest[i] <= limits[INNER]
                enters = looking & (not inside) & (nearest[i] <= limits[OUTER])
                whole = stop - start if looking & inside else 0
                state[INNER, i] += whole
                state[NEAR, i] += whole
                state[OUTER, i] += whole
                state[WORK, i] += _BOX_COST * looking
                state[_SHUT, i] = MAX_DEPTH if enters else min(depth, state[_SHUT, i])
                found[i] = enters
                entering += enters
                decided += looking & (not enters)
                most = max(most, state[INNER, i])
            idle, visits = 0 if 8 * decided > entering else idle + tested, visits + 1

            if entering and nodes[node, CHILD]:
                left = nodes[node, CHILD]
                first = _nearer_child(boxes, left, target)
                stack[top, 0], stack[top + 1, 0] = 2 * left + 1 - first, first
                stack[top, 1] = stack[top + 1, 1] = depth + 1
                top += 2
            elif entering:
                entering, leaves = 0, leaves + 1
                for i in range(size):
                    slots[entering] = i
                    entering += found[i]
                aim(block, size, boxes[node, MEAN], d, nearest, aimed)
                for begin in range(start, stop, RUN * WIDTH):
                    end = min(begin + RUN * WIDTH, stop)
                    first = nodes[node, PANEL] + (begin - start) // WIDTH
                    scan(panels, first, first - (begin - end) // WIDTH, aimed, slots, entering, found)
                    scanned, entering = entering, 0
                    for at in range(scanned):
                        slot = np.uint64(slots[at])
                        sure, possible = found[at] // SURE, found[at] % SURE
                        if careful and sure != possible:
                            _recount(points, order[begin:end], block, slots[at], limits, state)
                        else:
                            state[INNER, slot] += sure
                            state[NEAR, slot] += sure
                            state[OUTER, slot] += possible
                        state[WORK, slot] += end - begin
                        most = max(most, state[INNER, slot])
                        slots[entering] = slots[at]
                        entering += state[INNER, slot] < enough
            if most >= enough:
                size = _retire(block, state, size, enough, counts)
            if regroup and size <= _STRAGGLERS and _FREE_LEAVES < leaves < len(nodes) // 16:
                for i in range(size):  # so few would waste most lanes; left in doubt, they are regrouped
                    state[OUTER, i] = len(points)
                break
        _retire(block, state, size, int64(0), counts)


@kernel
def mark_clumps(tree: Tree, enough: int, clumped: Bools) -> None:
    """Mark, in tree order, the rows of every node that holds `enough` rows all within d of each other."""
    covered = np.zeros(len(tree.nodes), np.bool_)
    for node in range(len(tree.nodes)):
        start, stop, left = tree.nodes[node, START], tree.nodes[node, STOP], tree.nodes[node, CHILD]
        if not covered[node] and stop - start >= enough:
            diagonal = 0.0
            for j in range(tree.points.shape[1]):
                diagonal += (tree.boxes[node, HIGH, j] - tree.boxes[node, LOW, j]) ** 2
            if diagonal <= tree.d * tree.d:
                covered[node] = True
                for at in range(start, stop):
                    clumped[at] = True
        if left:
            covered[left] = covered[left + 1] = covered[node]


@kernel
def locate(nodes: Ints, boxes: Floats, probes: Points, places: Ints) -> None:
    """For each probe, a place in tree order among rows close to it."""
    for i in range(len(probes)):
        node = int64(0)
        while nodes[node, CHILD]:
            node = _nearer_child(boxes, nodes[node, CHILD], probes[i])
        places[i] = nodes[node, START]


@kernel
def cut_blocks(nodes: Ints, before: Ints, edges: Ints) -> int:
    """Cut probes sorted by place into blocks that follow subtrees, and count the edges.

    `before[node]` is how many probes lie before the node's start, and before its stop.
    """
    stack = np.empty(MAX_DEPTH + 2, np.int64)
    stack[0], top, edges[0], count = 0, 1, 0, 1
    while top:
        top -= 1
        node = stack[top]
        first, last = before[node, 0], before[node, 1]
        if last - first > BLOCK and nodes[node, CHILD]:
            stack[top], stack[top + 1] = nodes[node, CHILD] + 1, nodes[node, CHILD]
            top += 2
        else:
            pieces = -((first - last) // BLOCK)
            for piece in range(pieces):
                edges[count] = first + (last - first) * (piece + 1) // pieces
                count += 1
    return count
