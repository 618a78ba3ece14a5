"""Bounds on how many rows are near a probe, from float32 dot products at the processor's peak rate.

Rows are packed sixteen to a panel, column by column, as y = (row - centre) / d, led by |y|^2. With the probe
moved the same way to q, a row is near when |y|^2 - 2 q.y <= 1 - |q|^2. Four probes share each panel load.
Float32 errs by less than (columns + 8) * 2^-24 * (|q| + |y|)^2. A row with |y| > 2|q| + 2 is too far for that
error to matter, so the band depends on the probe alone. Pairs inside the band count as possible, never as sure.
"""

import numpy as np

from dbaudit.outliers.kernels.distances import Points
from dbaudit.outliers.kernels.lanes import SURE, WIDTH, add_product, load, tally, total, zeros
from dbaudit.runtime.arrays import Float32s, Floats, Ints
from dbaudit.runtime.jit import kernel, step

BLOCK = 128  # probes handled together
STRIDE = BLOCK + 8  # not a power of two, which would put a probe's columns in the same cache sets
RUN = 2048 // WIDTH  # the most panels that one `scan` can tally

# Clamping never moves two points apart and keeps float32 finite. A clamped probe has a band too wide for any
# row to be sure, and a clamped row is far from every probe that can be sure of anything.
_CLAMP = 1e9


@step
def pack(points: Points, rows: Ints, centre: Floats, d: float, panels: Float32s) -> None:
    """Write `points[rows]` into `panels`. Unused lanes get an infinite norm, so they are near nothing."""
    columns = points.shape[1]
    scale = 1.0 / d
    for at in range(-(-len(rows) // WIDTH) * WIDTH):
        base = at // WIDTH * WIDTH * (columns + 1) + at % WIDTH
        row = np.uint64(rows[min(at, len(rows) - 1)])
        norm = 0.0
        for j in range(columns):
            y = min(max((points[row, j] - centre[j]) * scale, -_CLAMP), _CLAMP)
            panels[np.uint64(base + (j + 1) * WIDTH)] = y
            norm += y * y
        panels[base] = norm if at < len(rows) else np.inf


@step
def aim(block: Floats, size: int, centre: Floats, d: float, norms: Floats, aimed: Float32s) -> None:
    """Fill `aimed` for the first `size` probes of a column-major block: -2q, then the sure and possible limits."""
    columns = block.shape[0]
    scale = 1.0 / d
    size = (size + 7) // 8 * 8  # whole vectors cost no more than their first lane
    for i in range(size):
        norms[i] = 0.0
    for j in range(columns):
        middle = centre[j]
        for i in range(size):
            q = min(max((block[j, i] - middle) * scale, -_CLAMP), _CLAMP)
            aimed[j, i] = -2.0 * q
            norms[i] += q * q
    error = (columns + 8) * 2.0**-24
    for i in range(size):
        band = error * (20.0 * norms[i] + 10.0)  # at least (3|q| + 2)^2, with room to round the limits
        aimed[columns, i] = 1.0 - norms[i] - band
        aimed[columns + 1, i] = 1.0 - norms[i] + band


@step
def scan(panels: Float32s, first: int, last: int, aimed: Float32s, slots: Ints, size: int, found: Ints) -> None:
    """Tally panels `first` to `last` for the probes `slots[:size]` into `found`, as sure * SURE + possible."""
    columns = aimed.shape[0] - 2
    for at in range(0, size, 4):
        a, b = np.uint64(slots[at]), np.uint64(slots[min(at + 1, size - 1)])
        c, e = np.uint64(slots[min(at + 2, size - 1)]), np.uint64(slots[min(at + 3, size - 1)])
        near_a = near_b = near_c = near_e = zeros()
        for panel in range(first, last):
            base = panel * WIDTH * (columns + 1)
            sum_a = sum_b = sum_c = sum_e = load(panels, base)
            for j in range(columns):
                y = load(panels, base + (j + 1) * WIDTH)
                sum_a = add_product(sum_a, y, aimed[j, a])
                sum_b = add_product(sum_b, y, aimed[j, b])
                sum_c = add_product(sum_c, y, aimed[j, c])
                sum_e = add_product(sum_e, y, aimed[j, e])
            near_a = tally(near_a, sum_a, aimed[columns, a], aimed[columns + 1, a])
            near_b = tally(near_b, sum_b, aimed[columns, b], aimed[columns + 1, b])
            near_c = tally(near_c, sum_c, aimed[columns, c], aimed[columns + 1, c])
            near_e = tally(near_e, sum_e, aimed[columns, e], aimed[columns + 1, e])
        found[at], found[at + 1] = total(near_a), total(near_b)
        found[at + 2], found[at + 3] = total(near_c), total(near_e)


@kernel
def pack_rows(points: Points, rows: Ints, centre: Floats, d: float, panels: Float32s) -> None:
    pack(points, rows, centre, d, panels)


@kernel
def count_near(panels: Float32s, centre: Floats, d: float, points: Points, rows: Ints, bounds: Ints) -> None:
    """Add to `bounds[i]` how many packed rows are surely, and how many possibly, near `points[rows[i]]`."""
    columns = points.shape[1]
    count = len(panels) // (WIDTH * (columns + 1))
    run = min(RUN, max(8, 512 // columns))  # stays in the first-level cache
    block, norms = np.zeros((columns, STRIDE)), np.empty(STRIDE)
    aimed = np.empty((columns + 2, STRIDE), np.float32)
    slots, found = np.empty(BLOCK, np.int64), np.empty(STRIDE, np.int64)
    for start in range(0, len(rows), BLOCK):
        size = min(BLOCK, len(rows) - start)
        for i in range(size):
            slots[i] = i
            for j in range(columns):
                block[j, i] = points[rows[start + i], j]
        aim(block, size, centre, d, norms, aimed)
        for first in range(0, count, run):
            scan(panels, first, min(first + run, count), aimed, slots, size, found)
            for i in range(size):
                bounds[start + i, 0] += found[i] // SURE
                bounds[start + i, 1] += found[i] % SURE
