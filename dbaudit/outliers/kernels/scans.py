"""Exact counts and exact k-th distances over coded tiles. A pair that the codes leave in doubt is measured in full."""

import numpy as np

from dbaudit.outliers.kernels.codes import Codes, Tiles, bounds, multiply, radii
from dbaudit.outliers.kernels.distances import (
    INNER,
    NEAR,
    OUTER,
    WORK,
    Limits,
    Points,
    keep_smallest,
    roughly_squared,
    squared,
)
from dbaudit.outliers.kernels.vectors import NORM, PROBES, STEP, TILE, add_shared, borrowed, compare, lowest, ones
from dbaudit.runtime.arrays import Floats, Int32s, Ints
from dbaudit.runtime.jit import kernel, step

BLOCK = 256  # probes that pass over a tile while it is in the cache
RUN = 32  # tiles whose doubts are put off until all have been seen, in the hope that sure rows will be enough

# The columns of a visit: a run of tiles, and the run of `visitors` that are to be compared with it.
FIRST_TILE, LAST_TILE, FIRST_VISITOR, LAST_VISITOR = range(4)


@step
def _judge(probe: Points, row: Points, limits: Limits, found: Ints) -> None:
    square = roughly_squared(probe, row)
    if limits[INNER] * (1 - 1e-9) <= square <= limits[OUTER] * (1 + 1e-9):
        square = squared(probe, row)
    found[INNER] += square <= limits[INNER]
    found[NEAR] += square <= limits[NEAR]
    found[OUTER] += square <= limits[OUTER]


@kernel
def count(
    tiles: Tiles, probes: Codes, picks: Ints, visits: Ints, visitors: Int32s,
    limits: Limits, enough: int, careful: bool, counts: Ints,
) -> None:  # fmt: skip
    """Make the visits, adding to `counts[i]` for each visitor i, which is row `picks[i]` of the probes.

    A probe is passed over once it has `enough` rows. Threads may share `counts`: a stale value only costs time.
    """
    tiles, probes = borrowed(tiles), borrowed(probes)
    dots, squares = np.empty((PROBES, TILE), np.int32), np.empty(TILE, np.float32)
    owners, needed, found = np.empty(BLOCK, np.int64), np.empty(BLOCK, np.int64), np.empty((BLOCK, 4), np.int64)
    slots, rows = np.empty(BLOCK, np.int64), np.zeros(BLOCK + PROBES, np.int64)
    aims, biases = np.empty((BLOCK, 4), np.float32), np.empty(BLOCK, np.int32)
    doubts = np.empty((BLOCK, RUN), np.uint32)
    for visit in range(len(visits)):
        first, last = visits[visit, FIRST_TILE], visits[visit, LAST_TILE]
        coming, end = visits[visit, FIRST_VISITOR], visits[visit, LAST_VISITOR]
        while coming < end:
            size = 0
            while coming < end and size < BLOCK:
                owner, coming = visitors[coming], coming + 1
                needed[size] = enough - counts[owner, INNER]
                if needed[size] > 0:
                    row = picks[owner]
                    owners[size], slots[size], rows[size], biases[size] = owner, size, row, probes.biases[row]
                    aims[size, 0], aims[size, 1] = probes.facts[row, NORM], probes.facts[row, STEP]
                    aims[size, 2], aims[size, 3] = radii(probes, row, limits[INNER], limits[OUTER])
                    size += 1

            for slot in range(size):
                found[slot, INNER] = found[slot, WORK] = 0
            left = size
            for tile in range(first, last):
                facts, looking, left = tiles.facts[tile], left, 0
                for group in range(0, looking, PROBES):
                    multiply(tiles.words[tile], probes.words, probes.fine, rows[group:], dots)
                    for at in range(min(PROBES, looking - group)):
                        i = np.uint64(slots[group + at])
                        sure, possible = compare(
                            dots[at], facts, biases[i], aims[i, 0], aims[i, 1], aims[i, 2], aims[i, 3], squares
                        )
                        doubts[i, tile - first] = possible & ~sure
                        found[i, INNER] += ones(sure)
                        found[i, WORK] += TILE
                        slots[left], rows[left] = i, rows[group + at]
                        left += found[i, INNER] < needed[i]

            for slot in range(size):
                tally, probe = found[slot], probes.points[picks[owners[slot]]]
                tally[NEAR] = tally[OUTER] = tally[INNER]
                for tile in range(first, last if tally[INNER] < needed[slot] else first):
                    mask = np.int64(doubts[slot, tile - first])
                    tally[OUTER] += 0 if careful else ones(mask)
                    while careful and mask and tally[INNER] < needed[slot]:
                        _judge(probe, tiles.points[tiles.rows[tile * TILE + lowest(mask)]], limits, tally)
                        mask &= mask - 1
                for field in range(4):
                    if tally[field]:
                        add_shared(counts, 4 * owners[slot] + field, tally[field])


@step
def _sift(probe: Points, points: Points, rows: Ints, leasts: Floats, size: int, reach: float, exact: Floats) -> None:
    """Measure the first `size` candidates into the heap `exact`, but for those that are surely beyond `reach`."""
    for at in range(size):
        if leasts[at] <= min(reach, exact[0]) and roughly_squared(probe, points[rows[at]]) * (1 - 1e-9) < exact[0]:
            keep_smallest(exact, squared(probe, points[rows[at]]))


@kernel
def kth(tiles: Tiles, probes: Codes, picks: Ints, k: int, out: Floats) -> None:
    """The squared distance from each picked probe to its k-th nearest row.

    The k-th smallest upper bound so far rules most rows out. The others are kept as candidates, and measured as late
    as room allows, when that bound has ruled out most of them too.
    """
    tiles, probes = borrowed(tiles), borrowed(probes)
    size, room = len(picks), 4 * k + 64
    dots, squares = np.empty((PROBES, TILE), np.int32), np.empty(TILE, np.float32)
    uppers, exact = np.full((size, k), np.inf), np.full((size, k), np.inf)
    candidates, leasts, held = np.empty((size, room), np.int64), np.empty((size, room)), np.zeros(size, np.int64)
    rows, outers = np.zeros(size + PROBES, np.int64), np.full(size, np.inf, np.float32)
    for i in range(size):
        rows[i] = picks[i]
    for tile in range(len(tiles.words)):
        facts = tiles.facts[tile]
        for group in range(0, size, PROBES):
            multiply(tiles.words[tile], probes.words, probes.fine, rows[group:], dots)
            for i in range(group, min(group + PROBES, size)):
                row = np.uint64(rows[i])
                norm, unit = probes.facts[row, NORM], probes.facts[row, STEP]
                mask = compare(dots[i - group], facts, probes.biases[row], norm, unit, 0.0, outers[i], squares)[1]
                while mask and exact[i, 0] > 0.0:
                    lane, mask = lowest(mask), mask & (mask - 1)
                    leasts[i, held[i]], most = bounds(probes, rows[i], facts, lane, squares[lane])
                    candidates[i, held[i]] = tiles.rows[tile * TILE + lane]
                    held[i] += 1
                    keep_smallest(uppers[i], most)
                    if held[i] == room:
                        held[i] = 0
                        for at in range(room):
                            candidates[i, held[i]], leasts[i, held[i]] = candidates[i, at], leasts[i, at]
                            held[i] += leasts[i, at] <= uppers[i, 0]
                        if 4 * held[i] > 3 * room:
                            _sift(
                                probes.points[row],
                                tiles.points,
                                candidates[i],
                                leasts[i],
                                held[i],
                                uppers[i, 0],
                                exact[i],
                            )
                            held[i] = 0
                    outers[i] = radii(probes, rows[i], 0.0, min(uppers[i, 0], exact[i, 0]))[1]
    for i in range(size):
        _sift(probes.points[rows[i]], tiles.points, candidates[i], leasts[i], held[i], uppers[i, 0], exact[i])
        out[i] = exact[i, 0]
