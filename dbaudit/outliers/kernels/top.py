"""Exact scores, and the rows with the greatest. A score is the squared distance to the k-th nearest other row.

With a `reference`, neighbours are sought among its rows only, and none of them is the row itself. A row with fewer than
k rows to choose from scores infinity.

The n-th greatest score so far is the cut, and a row with k others inside the cut is out. So the rows that stray most
from the rows around them are scored first, to raise the cut; a glance at the likeliest neighbours then drops nearly
all the rest; and those left are searched, the loneliest first, only until they fall under the cut.
"""

from typing import Protocol

import numpy as np

from dbaudit.arrays import Floats, Ints
from dbaudit.outliers.kernels import codes, lists, nearest, trial
from dbaudit.outliers.kernels.distances import Points

_LEAST_BATCH = 64


class Scorer(Protocol):
    rows: Ints  # every row to be scored, in the order of `strays` and of a glance
    strays: Floats  # a guess: the greater, the likelier a high score

    def glance(self, floor: float) -> Ints:
        """For each row, how many rows a short search finds within this squared distance."""

    def scores(self, rows: Ints, floor: float) -> Floats:
        """Exact scores, except that one of at most `floor` may be any other such value."""


def scores(points: Points, k: int, rows: Ints, reference: Points | None = None) -> Floats:
    """The exact scores of these rows."""
    others, needed = (points, k + 1) if reference is None else (reference, k)
    if needed > len(others) or not len(rows):
        return np.full(len(rows), np.inf)
    if frame := trial.frame_for(others, needed):
        coded = codes.encode(others, frame)
        probes = coded if reference is None else codes.encode(points, frame)
        return lists.kth(codes.pack(coded, np.arange(len(others))), probes, rows, needed)
    return nearest.kth(nearest.build(others)[0], points, rows, needed)


def top(points: Points, k: int, n: int, reference: Points | None = None) -> tuple[Ints, Floats]:
    """The n rows with the greatest scores, greatest first and ties in row order, and their scores."""
    others, needed = (points, k + 1) if reference is None else (reference, k)
    n = min(n, len(points))
    if needed > len(others) or not n:
        return np.arange(n), np.full(n, np.inf)
    frame = trial.frame_for(others, needed)
    scorer: Scorer = lists.Scorer(points, others, needed, frame) if frame else nearest.Scorer(points, others, needed)

    size = min(max(n, _LEAST_BATCH), len(points))
    first = _greatest(scorer.strays, size)
    rows, best = _ranked(scorer.rows[first], scorer.scores(scorer.rows[first], 0.0), n)
    if size < len(points):
        found = scorer.glance(_under(best[-1]))
        found[first] = needed
        left = np.flatnonzero(found < needed)
        waiting = scorer.rows[left[np.lexsort((-scorer.strays[left], found[left]))]]
        while len(waiting):
            batch, waiting, size = waiting[:size], waiting[size:], 2 * size
            # A row that only equals the cut takes the last place if it comes earlier in the table.
            early, late = batch[batch < rows[-1]], batch[batch > rows[-1]]
            fresh = scorer.scores(early, _under(best[-1])), scorer.scores(late, best[-1])
            rows, best = _ranked(np.concatenate([rows, early, late]), np.concatenate([best, *fresh]), n)
    # If scores of zero are needed to make up the number, then every row without a greater one has that score.
    rows[best == 0] = np.setdiff1d(np.arange(n), rows[best > 0], assume_unique=True)[: np.count_nonzero(best == 0)]
    return rows, best


def _greatest(values: Floats, count: int) -> Ints:
    """The positions of the greatest values, in order. A sample first rules most out, since many may be equal."""
    stride = len(values) // (16 * count) + 1
    likely = np.flatnonzero(values > np.sort(values[::stride])[::-1][: 2 * count // stride + 8][-1])
    likely = likely if len(likely) >= count else np.arange(len(values))
    return np.sort(likely[np.argpartition(-values[likely], count - 1)[:count]])


def _under(cut: float) -> float:
    return float(np.nextafter(cut, 0.0))


def _ranked(rows: Ints, scored: Floats, n: int) -> tuple[Ints, Floats]:
    order = np.lexsort((rows, -scored))[:n]
    return rows[order], scored[order]
