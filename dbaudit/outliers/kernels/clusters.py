"""Sorts coded rows into lists of similar ones, by a few rounds of k-means on a sample.

The lists only say where to look first, so nothing here needs to be exact. All centres get the same length: among many
columns, a short one would be the nearest for nearly every row.
"""

import math

import numpy as np

from dbaudit.outliers.kernels import codes
from dbaudit.outliers.kernels.codes import Codes, Frame, Tiles, multiply
from dbaudit.outliers.kernels.vectors import NORM, PROBES, STEP, TILE, borrowed, compare
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Float32s, Int32s, Ints
from dbaudit.runtime.jit import kernel

MOST = 1 << 12  # lists. A key is a float32 squared distance to a centre whose lowest bits are replaced by its number.
_ROUNDS, _SAMPLE = 3, 32  # of training, and rows for each list
_TASK_WORK = 1 << 28  # multiplications


def centres_of(rows: Codes) -> Tiles:
    """Centres for lists of these rows."""
    size, columns = rows.points.shape
    count = min(round(math.sqrt(size) / TILE) * TILE or TILE, MOST)
    rng = np.random.default_rng(0)
    sample = rng.integers(size, size=min(count * _SAMPLE, max(size // 8, count)))
    length = math.sqrt(np.median(rows.facts[sample, NORM]))
    values = rows.words.view(np.int16 if rows.fine else np.int8)
    sums = values[sample[:count], :columns].astype(np.float32)
    sample.sort()

    def coded() -> Tiles:
        scales = length / np.maximum(np.sqrt(np.einsum("ij,ij->i", sums, sums)), 1e-9)
        centres = (sums * scales[:, None]).astype(rows.points.dtype)
        return codes.pack(codes.encode(centres, Frame(np.zeros(columns), 1.0, rows.fine)), np.arange(count))

    for _ in range(_ROUNDS):
        homes = nearest(coded(), rows, sample)
        sums *= 1e-6  # enough for a list that is left empty to keep its direction
        _add_up(rows.words, rows.fine, sample, homes, sums)
    return coded()


def nearest(centres: Tiles, probes: Codes, picks: Ints) -> Ints:
    """Each picked probe's nearest centre."""
    return (_keys(centres, probes, picks, 1)[:, 0] % MOST).astype(np.int64)


def ranked(centres: Tiles, probes: Codes, picks: Ints) -> Int32s:
    """For each picked probe, the keys of all the centres, nearest first."""
    return _keys(centres, probes, picks, len(centres.rows))


def _keys(centres: Tiles, probes: Codes, picks: Ints, width: int) -> Int32s:
    keys = np.empty((len(picks), width), np.int32)

    def fill(span: tuple[int, int]) -> None:
        _fill_keys(centres, probes, picks[slice(*span)], keys[slice(*span)])
        if width > 1:
            keys[slice(*span)].sort(axis=1)

    threads.run(fill, threads.spans(len(picks), min(_TASK_WORK // centres.points.size, 1024)))
    return keys


@kernel
def _fill_keys(centres: Tiles, probes: Codes, picks: Ints, keys: Int32s) -> None:
    """Write every centre's key for each probe or, if `keys` has one column, the least."""
    centres, probes, block = borrowed(centres), borrowed(probes), 8 * PROBES
    dots, rows = np.empty((PROBES, TILE), np.int32), np.zeros(block, np.int64)
    squares = np.empty((block, len(centres.rows)), np.float32)
    bits = squares.view(np.int32)
    for start in range(0, len(picks), block):
        size = min(block, len(picks) - start)
        for i in range(size):
            rows[i] = picks[start + i]
        for tile in range(len(centres.words)):
            for group in range(0, size, PROBES):
                multiply(centres.words[tile], probes.words, probes.fine, rows[group:], dots)
                for i in range(group, group + PROBES):
                    row, into = np.uint64(rows[i]), squares[i, tile * TILE :]
                    norm, unit = probes.facts[row, NORM], probes.facts[row, STEP]
                    compare(dots[i - group], centres.facts[tile], probes.biases[row], norm, unit, 0.0, 0.0, into)
        for i in range(size):
            least = np.int32(2**31 - 1)
            for centre in range(bits.shape[1]):
                bits[i, centre] = max(bits[i, centre], np.int32(0)) & -MOST | centre
                least = min(least, bits[i, centre])
            for centre in range(keys.shape[1]):
                keys[start + i, centre] = bits[i, centre]
            if keys.shape[1] == 1:
                keys[start + i, 0] = least


@kernel
def _add_up(words: Int32s, fine: bool, rows: Ints, homes: Ints, sums: Float32s) -> None:
    shorts, bytes_ = words.view(np.int16), words.view(np.int8)
    for at in range(len(rows)):
        row, total = np.uint64(rows[at]), sums[homes[at]]
        for j in range(len(total)):
            total[j] += np.float32(shorts[row, j] if fine else bytes_[row, j])
