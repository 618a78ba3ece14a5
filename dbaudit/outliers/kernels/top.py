"""Exact scores, and the rows with the greatest. A score is the squared distance to the k-th nearest other row.

With a `reference`, neighbours are sought among its rows only, and none of them is the row itself. A row with fewer than
k rows to choose from scores infinity.

The n-th greatest score is the cut, and a row with k others inside the cut is out. A sample gives a guess that is almost
surely a little under the cut. A glance at the likeliest neighbours then drops nearly every row, and those left are
searched, the loneliest first, only until they fall under the cut so far. A guess that proves too high is lowered.
"""

import math
from typing import Protocol

import numpy as np

from dbaudit.outliers.kernels import codes, lists, nearest, trial
from dbaudit.outliers.kernels.distances import Points
from dbaudit.runtime.arrays import Floats, Ints

_LEAST_BATCH = 32
_EXPECTED, _MOST_SAMPLED = 10, 1 / 16  # top rows that the sample should hold, and its greatest share of the rows


class Scorer(Protocol):
    rows: Ints  # every row to be scored, in the order of a glance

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

    size = math.ceil(len(points) * min(_EXPECTED / n, _MOST_SAMPLED))
    sample = np.random.default_rng(0).choice(len(points), size, replace=False)
    expected = n * size / len(points)
    rank = math.ceil(expected + 3 * math.sqrt(expected) + 2)
    while True:
        sampled = _best(scorer, sample, rank, 0.0)[1]
        guess = sampled[-1] if len(sampled) == rank else 0.0
        found = scorer.glance(_under(guess))
        left = np.flatnonzero(found < needed)
        rows, best = _best(scorer, scorer.rows[left[np.argsort(found[left], kind="stable")]], n, guess)
        if len(rows) == n or not guess:
            break
        rank *= 4
    zeros = np.setdiff1d(np.arange(n), rows, assume_unique=True)[: n - len(rows)]  # every other row scores zero
    return np.append(rows, zeros), np.append(best, np.zeros(len(zeros)))


def _best(scorer: Scorer, waiting: Ints, n: int, least: float) -> tuple[Ints, Floats]:
    """Up to n of these rows, best first, of those whose score is positive and at least `least`."""
    rows, best, size = np.empty(0, np.int64), np.empty(0), max(n, _LEAST_BATCH)
    while len(waiting):
        batch, waiting = waiting[:size], waiting[size:]
        # A row that only equals the cut takes the last place if it comes earlier in the table.
        cut, last = (best[-1], rows[-1]) if len(rows) == n else (least, len(scorer.rows))
        before = len(rows)
        for some, floor in (batch[batch < last], _under(cut)), (batch[batch > last], cut):
            fresh = scorer.scores(some, floor)
            rows, best = np.append(rows, some[fresh > floor]), np.append(best, fresh[fresh > floor])
        size *= 2 if 4 * (len(rows) - before) > n else 8  # once the cut has stopped rising, small batches gain nothing
        order = np.lexsort((rows, -best))[:n]
        rows, best = rows[order], best[order]
    return rows, best


def _under(cut: float) -> float:
    return float(np.nextafter(cut, 0.0))
