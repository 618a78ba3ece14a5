"""Counting neighbours on a cluster.

One pass settles most rows where they lie. An exact run proves a row ordinary among its own block and a broadcast
sample; a sampled audit confirms its claim against that sample, which is secret. The other rows go to every block in
bounded batches, and their exact counts are summed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbaudit import progress
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.kernels import sampling
from dbaudit.outliers.kernels.index import Index
from dbaudit.runtime import randomness, threads
from dbaudit.runtime.arrays import Bools, Floats, Ints
from dbaudit.spark import quantiles
from dbaudit.spark.blocks import Blocks

CELLS = 1 << 23  # values in the sample, and in a batch
_EXPECTED = 300  # near rows in the sample, for a row on the threshold
_PIVOTS, _REACH = 50_000, 0.3  # of d


class Stretch(NamedTuple):
    """The rows from `first` on."""

    first: int
    values: Floats


def among(rows: Ints, first: int, size: int) -> Ints:
    """Of the ascending `rows`, the places of those in a block."""
    start, stop = np.searchsorted(rows, [first, first + size])
    return np.asarray(rows[start:stop] - first)


def _near(points: Floats, probes: Floats, d: float, most: int) -> Ints:
    """Near rows, then the most and the fewest that rounding allows, each counted up to `most`."""
    floor = max(len(points) - most, 0)
    return len(points) - Index(points, d, floor + 1).far_counts(probes, floor)


@dataclass
class SparkCounter:
    stretches: Blocks[Stretch]
    size: int
    width: int
    radius: Radius

    def values(self, rows: Ints) -> Floats:
        if not len(rows):
            return np.empty((0, self.width))
        distinct, places = np.unique(rows, return_inverse=True)
        return np.concatenate(
            list(self.stretches.gather(lambda x: x.values[among(distinct, x.first, len(x.values))]).values())
        )[places]

    def at(self, d: float) -> "SparkCounter":
        return replace(self, radius=self.radius.but(d=d))

    def squares(self, probes: Floats, place: int, rows: int) -> Floats:
        def nearest(stretch: Stretch) -> Floats:
            own, found = stretch.values[: max(rows - stretch.first, 0)], np.full((len(probes), place), np.inf)
            for at, probe in enumerate(probes):
                squares = np.sort(((own - probe) ** 2).sum(axis=1))[:place]
                found[at, : len(squares)] = squares
            return found

        return self.stretches.reduce(nearest, lambda one, other: np.sort(np.hstack([one, other]))[:, :place])[:, -1]

    def medians(self, rows: int) -> pa.Table:
        values = self.stretches.then(lambda _, x: x.values[: max(rows - x.first, 0)])
        return pa.table({"i": np.arange(self.width) + 1, "median": quantiles.of(values, rows, [0.5])[:, 0]})

    def _summed(self, probes: Floats, d: float, most: Callable[[int], int]) -> Ints:
        return self.stretches.reduce(lambda x: _near(x.values, probes, d, most(len(x.values))), np.add)

    def far_counts(self, probes: Floats, floor: int = 0) -> Ints:
        most, counts = self.size - floor, [np.empty((0, 3), np.int64)]
        for start, stop in threads.spans(len(probes), CELLS // self.width):
            counts.append(self._summed(probes[start:stop], self.radius.d, lambda _: most))
        return np.maximum(self.size - np.concatenate(counts), floor)

    def outliers(self) -> Ints:
        return self.disputed(np.empty(0, np.int64), 0.0, listed_too=False)

    def disputed(self, listed: Ints, risk: float, *, listed_too: bool) -> Ints:
        enough, room = self.size - self.radius.min_far + 1, self._room()
        seen = _EXPECTED * self.size // enough
        settle = self._sampling(seen, risk) if risk and seen <= room else self._proving(room)

        def left_open(stretch: Stretch) -> Ints:
            claimed = np.zeros(len(stretch.values), np.bool_)
            claimed[among(listed, stretch.first, len(claimed))] = True
            return stretch.first + np.flatnonzero(~settle(stretch, claimed) & (listed_too | ~claimed))

        rows, wrong = np.concatenate(list(self.stretches.gather(left_open).values())), [np.empty(0, np.int64)]
        for start, stop in threads.spans(len(rows), CELLS // self.width):
            batch = rows[start:stop]
            outlying = self.far_counts(self.values(batch), self.radius.min_far - 1)[:, 0] >= self.radius.min_far
            wrong.append(batch[outlying != np.isin(batch, listed)])
            progress.advance("Counting neighbours", stop, len(rows))
        return np.concatenate(wrong)

    def short_of(self, rows: Ints, min_far: int, risk: float) -> Ints:
        seen = _EXPECTED * self.size // max(self.size - min_far + 1, 1)
        if not risk or not len(rows) or seen > self._room():
            return rows
        confirmed, left = replace(self, radius=self.radius.but(min_far=min_far))._sampling(seen, risk), []
        for start, stop in threads.spans(len(rows), CELLS // self.width):
            batch = rows[start:stop]
            left.append(batch[~confirmed(Stretch(0, self.values(batch)), np.ones(len(batch), np.bool_))])
        return np.concatenate(left)

    def _room(self) -> int:
        return min(CELLS // self.width, self.size // 2)

    def _sample(self, size: int) -> tuple[Ints, Floats]:
        rows = randomness.generator().choice(self.size, size, replace=False)
        return rows, self.values(rows)

    def _sampling(self, seen: int, risk: float) -> Callable[[Stretch, Bools], Bools]:
        """The audit of outliers/kernels/sampling.py, with a single look."""
        sample, d = self._sample(seen)[1], self.radius.d
        most, fewest = sampling.cutoffs(seen, self.size, self.size - self.radius.min_far + 1, -math.log(risk))

        def confirmed(stretch: Stretch, claimed: Bools) -> Bools:
            near = _near(sample, stretch.values, d, max(fewest, most + 1, 1))[:, 0]
            return np.where(claimed, near <= most, near >= fewest)

        return confirmed

    def _proving(self, room: int) -> Callable[[Stretch, Bools], Bools]:
        d, enough = self.radius.d, self.size - self.radius.min_far + 1
        rows, sample = self._sample(room)
        # Where a block and the sample are too few to hold enough neighbours, the triangle inequality does the work.
        dense = (
            self._dense(sample[:_PIVOTS]) if 50 * enough > room + self.size // self.stretches.partitions else sample[:0]
        )

        def ordinary(stretch: Stretch, claimed: Bools) -> Bools:
            own = stretch.values
            proved = _near(dense, own, d * _REACH, 1)[:, 2] > 0 if len(dense) else np.zeros(len(own), np.bool_)
            points = np.concatenate([own, sample[(rows < stretch.first) | (rows >= stretch.first + len(own))]])
            if len(points) >= enough:
                doubtful = Index(points, d, len(points) - enough + 1).outliers(np.flatnonzero(~proved))
                proved[:] = True
                proved[doubtful] = False
            return proved & ~claimed

        return ordinary

    def _dense(self, pivots: Floats) -> Floats:
        """Those with enough rows so close that any row within their reach is near them all."""
        enough, size = self.size - self.radius.min_far + 1, self.size
        if not len(pivots):
            return pivots
        near = self._summed(pivots, self.radius.d * (1 - _REACH), lambda rows: 2 * enough * rows // size + 1)
        return np.asarray(pivots[near[:, 2] >= enough])
