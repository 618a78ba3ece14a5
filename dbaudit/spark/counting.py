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
from dbaudit.spark import nearest, quantiles
from dbaudit.spark.blocks import FAN_IN, Blocks

CELLS = 1 << 23  # values in the sample, and in a batch
_EXPECTED = 300  # near rows in the sample, for a row on the threshold
_PIVOTS, _REACH = 50_000, 0.3  # of d


class Stretch(NamedTuple):
    """The rows from `first` on."""

    first: int
    values: Floats
    groups: Ints | None = None


def among(rows: Ints, first: int, size: int) -> Ints:
    """Of the ascending `rows`, the places of those in a block."""
    start, stop = np.searchsorted(rows, [first, first + size])
    return np.asarray(rows[start:stop] - first)


def located(found: Blocks[tuple[int, Ints]], count: int) -> Ints:
    """The row of each of so many keys, or -1, from each block's first row and the keys' places in that block."""
    rows = np.full(count, -1)
    for held, own in found.gather(lambda x: (np.flatnonzero(x[1] >= 0), x[0] + x[1][x[1] >= 0])).values():
        rows[held] = own
    return rows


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
        def smallest(some: Floats) -> Floats:
            return self.stretches.reduce(
                lambda x: nearest.squares(x.values[: max(rows - x.first, 0)], some, place),
                lambda one, other: np.sort(np.hstack([one, other]))[:, :place],
            )

        spans = threads.spans(len(probes), CELLS // max(self.width, FAN_IN * place) + 1)
        return np.concatenate([[], *(smallest(probes[start:stop]).max(axis=1) for start, stop in spans)])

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

        rows = np.concatenate(list(self.stretches.gather(left_open).values()))
        return np.asarray(rows[self._outlying(self, rows) != np.isin(rows, listed)])

    def outliers_of(self, table: "SparkCounter") -> Ints:
        """The rows of another table that are outliers among these. A sample of these proves most to be ordinary."""
        d, enough, sample = self.radius.d, self.size - self.radius.min_far + 1, self._sample(self._room())[1]

        def left_open(stretch: Stretch) -> Ints:
            if len(sample) < enough:
                return stretch.first + np.arange(len(stretch.values))
            return stretch.first + np.flatnonzero(Index(sample, d, len(sample) - enough + 1).outlying(stretch.values))

        rows = np.concatenate(list(table.stretches.gather(left_open).values()))
        return np.asarray(rows[self._outlying(table, rows)])

    def _outlying(self, table: "SparkCounter", rows: Ints) -> Bools:
        """For some rows of a table, whether an exact count among these makes each an outlier."""
        outlying, min_far = np.empty(len(rows), np.bool_), self.radius.min_far
        for start, stop in threads.spans(len(rows), CELLS // self.width):
            outlying[start:stop] = self.far_counts(table.values(rows[start:stop]), min_far - 1)[:, 0] >= min_far
            progress.advance("Counting neighbours", stop, len(rows))
        return outlying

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
