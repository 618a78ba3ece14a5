"""Rows as 8-bit or 16-bit integers, whose dot products are exact and up to four times as fast as float32 ones.

A row is moved to y = (row - centre) / unit and rounded to step * codes, with a step of its own. Its error, the
distance from y to step * codes, is measured and kept. By the triangle inequality, the distance between two rows is
within the sum of their errors of the distance between their codes. That one is |a|^2 + |b|^2 - 2 a.b in float32:
eight roundings, each of at most 2^-24 (|a|^2 + |b|^2), which `vectors.SLACK` covers four times over. Every radius and
error is also moved outwards by MARGIN, far more than float32 or the definition's float64 can round it.
"""

import math
from typing import NamedTuple

import numpy as np

from dbaudit.outliers.kernels import vectors
from dbaudit.outliers.kernels.distances import Points
from dbaudit.outliers.kernels.vectors import (
    BYTE_BIAS,
    ERROR,
    NORM,
    SLACK,
    STEP,
    TILE,
    TINY,
    add_freely,
    borrowed,
    greater,
)
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Float32s, Floats, Int32s, Ints
from dbaudit.runtime.jit import inlined, kernel, step

MARGIN = 2.0**-20
MOST_COLUMNS = 1 << 20  # up to here, rounding cannot lengthen codes enough to overflow a dot product

# Clamping keeps float32 finite and never moves two points apart, so lower bounds hold. Upper bounds do not, but the
# slack of a clamped row puts all of its upper bounds above _TRUSTED, and none that large is used.
_CLAMP, _TRUSTED = 1e9, 1e5
_LONGEST = 45_000  # a row's codes, whose dot products then fit in 32 bits
_BIASED = np.full(4, BYTE_BIAS, np.uint8).view(np.int32)[0]
_TASK = 1 << 20  # values


class Frame(NamedTuple):
    """How rows are coded. Any centre and unit give true bounds, and typical ones give tight bounds."""

    centre: Floats
    unit: float
    fine: bool  # 16 bits for a value, in place of 8


class Codes(NamedTuple):
    """Coded rows, one after another, to probe with."""

    points: Points
    unit: float
    fine: bool
    words: Int32s  # two or four codes in each
    facts: Float32s  # NORM, STEP and ERROR
    biases: Int32s  # what BYTE_BIAS adds to each of the row's dot products


class Tiles(NamedTuple):
    """Coded rows, a lane each, to be probed."""

    points: Points
    rows: Ints  # the row in each lane, or -1
    words: Int32s
    facts: Float32s


def encode(points: Points, frame: Frame) -> Codes:
    rows, columns = points.shape
    words = np.empty((rows, -(-columns // (2 if frame.fine else 4))), np.int32)
    codes = Codes(points, frame.unit, frame.fine, words, np.empty((rows, 3), np.float32), np.empty(rows, np.int32))
    threads.run(lambda span: _encode(codes, frame.centre, *span), threads.spans(rows, _TASK // columns))
    return codes


def pack(codes: Codes, rows: Ints) -> Tiles:
    """Tiles of these rows, in this order. A row number of -1 leaves its lane empty."""
    count, width = -(-len(rows) // TILE), codes.words.shape[1]
    rows = np.append(rows, np.full(count * TILE - len(rows), -1))
    room = np.empty(count * width * TILE + 16, np.int32)
    skip = -room.ctypes.data % 64 // 4  # a load that crosses a cache line costs two
    words = room[skip : skip + count * width * TILE].reshape(count, width, TILE)
    tiles = Tiles(codes.points, rows, words, np.empty((count, 3, TILE), np.float32))
    threads.run(
        lambda span: _pack(codes.words, codes.facts, codes.fine, rows, words, tiles.facts, *span),
        threads.spans(count, _TASK // (4 * width * TILE)),
    )
    return tiles


@kernel
def _encode(codes: Codes, centre: Floats, start: int, stop: int) -> None:
    codes, columns, scale = borrowed(codes), len(centre), 1.0 / codes.unit
    moved = np.empty(columns)
    shorts, bytes_ = codes.words.view(np.int16), codes.words.view(np.int8)
    for row in range(start, stop):
        values, peak, length = codes.points[row], 0.0, 0.0
        for j in range(columns):
            y = min(max((values[j] - centre[j]) * scale, -_CLAMP), _CLAMP)
            moved[j], peak, length = y, greater(peak, abs(y)), add_freely(length, y * y)
        length = math.sqrt(length)
        size = np.float64(np.float32(max(peak / (32_767 if codes.fine else 127), length / _LONGEST, 1e-15)))
        inverse, norm, error, total = 1.0 / size, 0.0, 0.0, 0.0
        for j in range(columns):
            code = np.rint(moved[j] * inverse)
            error = add_freely(error, (moved[j] - size * code) ** 2)
            moved[j], norm, total = code, add_freely(norm, code * code), add_freely(total, code)
        codes.words[row, -1] = 0
        if codes.fine:
            for j in range(columns):
                shorts[row, j] = np.int32(moved[j])
        else:
            for j in range(columns):
                bytes_[row, j] = np.int32(moved[j])
        codes.facts[row, NORM], codes.facts[row, STEP] = norm * size * size, size
        codes.facts[row, ERROR] = math.sqrt(error) * (1 + MARGIN) + length * MARGIN + 1e-15
        codes.biases[row] = 0 if codes.fine else BYTE_BIAS * int(total)


@kernel
def _pack(
    words: Int32s, facts: Float32s, fine: bool, rows: Ints, tiles: Int32s, tile_facts: Float32s, start: int, stop: int
) -> None:
    flip = np.int32(0) if fine else _BIASED
    for at in range(start * TILE, stop * TILE):
        tile, lane, row = np.uint64(at // TILE), np.uint64(at % TILE), np.uint64(max(rows[at], 0))
        for j in range(words.shape[1]):
            tiles[tile, j, lane] = words[row, j] ^ flip
        for fact in range(3):
            tile_facts[tile, fact, lane] = facts[row, fact] if rows[at] >= 0 else np.nan


@step
def multiply(tile: Int32s, words: Int32s, fine: bool, picks: Ints, dots: Int32s) -> None:
    """Dot products of a tile with the first PROBES `picks`, which must all be rows of `words`."""
    if fine:
        vectors.multiply_shorts(tile, words, picks, dots)
    else:
        vectors.multiply_bytes(tile, words, picks, dots)


@inlined
def radii(probes: Codes, probe: int, inner: float, outer: float) -> tuple[float, float]:
    """Two squared distances from a probe, as the radii around its codes that `vectors.compare` takes."""
    error = probes.facts[probe, ERROR]
    least = min(math.sqrt(inner) / probes.unit, _TRUSTED) * (1 - MARGIN) - error
    return least, min(math.sqrt(outer) / probes.unit * (1 + MARGIN) + error, 1e15)


@inlined
def bounds(probes: Codes, probe: int, facts: Float32s, lane: int, square: float) -> tuple[float, float]:
    """The least and the most that a squared distance can be, given that between the codes."""
    slack = SLACK * (np.float64(probes.facts[probe, NORM]) + facts[NORM, lane]) + TINY
    error = np.float64(probes.facts[probe, ERROR]) + facts[ERROR, lane]
    least = max(math.sqrt(max(square - slack, 0.0)) - error, 0.0) * (1 - MARGIN)
    most = (math.sqrt(square + slack) + error) * (1 + MARGIN)
    return (least * probes.unit) ** 2, (most * probes.unit) ** 2 if most < _TRUSTED else np.inf
