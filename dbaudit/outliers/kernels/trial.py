"""Chooses between the tree and coded lists from a sample of the rows. Both are exact, so only time is at stake."""

import numpy as np

from dbaudit.outliers.kernels import codes, moments, tree, vectors
from dbaudit.outliers.kernels.codes import Frame
from dbaudit.outliers.kernels.distances import Points, roughly_squared
from dbaudit.runtime.arrays import Floats
from dbaudit.runtime.jit import kernel

_LEAST_COLUMNS, _LEAST_ROWS = 32, 1024  # below either, coding and sorting the rows costs more than it saves
_SAMPLE = 96
_CUTS = 8  # about as many columns as a box of the tree is narrow in
_LEAST_UNIT, _MOST_UNIT = 1e-140, 1e140  # between these, no bound is spoilt by float64 running out of range
_ROWS_PER_NEIGHBOUR = 400  # with fewer, 8 bits leave more pairs to be measured in full than their speed pays for


def frame_for(points: Points, enough: int, d: float | None = None) -> Frame | None:
    """How to code these rows to find `enough` near ones, within `d` if that is known; None if the tree is better."""
    rows, columns = points.shape
    if not _LEAST_COLUMNS <= columns <= codes.MOST_COLUMNS or rows < _LEAST_ROWS:
        return None
    rng = np.random.default_rng(0)
    sample = points[rng.choice(rows, min(_SAMPLE, rows), replace=False)]
    centre = np.median(sample, axis=0).astype(np.float64)
    squares = _squares(sample)
    typical = float(np.median(squares))
    reach = d * d if d is not None else float(np.quantile(np.sort(squares, axis=1)[:, 1], 0.9))
    unit = reach**0.5
    if not _LEAST_UNIT < unit < _MOST_UNIT:
        return None

    leading = np.argsort(np.abs(sample - centre).mean(axis=0))[-_CUTS:]
    boxes_prune = np.median(_squares(np.ascontiguousarray(sample[:, leading]))) > reach
    moments_prove = d is not None and enough >= moments.ROWS_PER_COLUMN * columns and typical < reach
    clumps_merge = np.quantile(squares, 0.1) < tree.TIGHT**2 * reach
    if boxes_prune or moments_prove or clumps_merge:
        return None

    coarse = Frame(centre, unit, False)
    error = np.median(codes.encode(sample, coarse).facts[:, vectors.ERROR])
    # Distances spread by about 1 / sqrt(columns) of their size, and the band must be a small part of that.
    fine = not vectors.FAST_BYTES or enough * _ROWS_PER_NEIGHBOUR > rows or error * columns**0.5 > 0.4
    return Frame(centre, unit, bool(fine))


@kernel
def _squares(sample: Points) -> Floats:
    squares = np.empty((len(sample), len(sample)))
    for i in range(len(sample)):
        for j in range(i + 1):
            squares[i, j] = squares[j, i] = roughly_squared(sample[i], sample[j])
    return squares
