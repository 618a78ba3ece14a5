"""The counting macros' work, done by kernels on arrays that never pass through SQL. Their row i is SQL's i + 1."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import pyarrow as pa

from dbaudit.database import queries, stages
from dbaudit.outliers import matrices
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.kernels import sampling, top
from dbaudit.outliers.kernels.index import Index
from dbaudit.runtime import randomness
from dbaudit.runtime.arrays import Bools, Floats, Ints

_PLOTTED = 2000


class Counter(Protocol):
    """Points that can be counted for one definition, in memory or on a cluster."""

    size: int
    radius: Radius

    def outliers(self) -> Ints: ...

    def disputed(self, listed: Ints, risk: float, *, listed_too: bool) -> Ints:
        """The rows that an exact count refutes: outliers not listed and, if asked, listed rows that are none."""

    def short_of(self, rows: Ints, min_far: int, risk: float) -> Ints:
        """At least those of these rows that do not reach another threshold; each is missed with that chance at most."""

    def far_counts(self, probes: Floats, floor: int = 0) -> Ints:
        """As Index.far_counts."""

    def values(self, rows: Ints) -> Floats: ...

    def squares(self, probes: Floats, place: int, rows: int) -> Floats:
        """Each probe's squared distance to the row at that `place`, by nearness, among the first so many rows."""

    def at(self, d: float) -> "Counter":
        """The same points, for another distance."""

    def medians(self, rows: int) -> pa.Table:
        """_dbaudit_medians of the first so many rows."""


class IndexCounter:
    def __init__(self, values: Floats, radius: Radius) -> None:
        self.size, self.radius = len(values), radius
        self._index = Index(values, radius.d, radius.min_far)
        self._samples: dict[float, sampling.Sample] = {}

    def outliers(self) -> Ints:
        return self._index.outliers()

    def disputed(self, listed: Ints, risk: float, *, listed_too: bool) -> Ints:
        claimed = self._mask(listed)
        return sampling.disputed(self._index, claimed, risk, None if listed_too else ~claimed, self._sample(risk))

    def short_of(self, rows: Ints, min_far: int, risk: float) -> Ints:
        if min_far > self.size or not len(rows):
            return rows
        return sampling.disputed(self._index.at(min_far), self._mask(rows), risk, self._mask(rows), self._sample(risk))

    def _sample(self, risk: float) -> sampling.Sample | None:
        if risk and risk not in self._samples:
            self._samples[risk] = sampling.Sample(self._index, risk, randomness.generator())
        return self._samples.get(risk)

    def _mask(self, rows: Ints) -> Bools:
        mask = np.zeros(self.size, np.bool_)
        mask[rows] = True
        return mask

    def far_counts(self, probes: Floats, floor: int = 0) -> Ints:
        return self._index.far_counts(probes, floor)

    def values(self, rows: Ints) -> Floats:
        return self._index.points[rows]

    def squares(self, probes: Floats, place: int, rows: int) -> Floats:
        return top.scores(probes, place, np.arange(len(probes)), self._index.points[:rows])

    def at(self, d: float) -> "IndexCounter":
        return IndexCounter(self._index.points, self.radius.but(d=d))

    def medians(self, rows: int) -> pa.Table:
        with stages.opened(points=pa.table({"vals": matrices.as_lists(self._index.points[:rows])})) as stage:
            return stage.fetch(queries.call("_dbaudit_medians", "points"))


def far_counts(counter: Counter, row_numbers: Ints | pa.Array, probes: Floats, floor: int) -> pa.Table:
    """What _dbaudit_far_counts returns."""
    counts = counter.far_counts(probes, floor)
    return pa.table([row_numbers, *counts.T], names=["row_number", "far", "far_least", "far_most"])


def far_decoys(counter: Counter, decoys: Floats, probes: Floats) -> Ints:
    """For each probe, how many of its far rows are decoys."""
    return (
        Index(decoys, counter.radius.d, 1).far_counts(probes)[:, 0] if len(decoys) else np.zeros(len(probes), np.int64)
    )


def recount(stage: stages.Stage, counter: Counter, rows: Ints, decoys: Floats) -> None:
    """Give a stage that has `returned` and `test` the relation `counts`: _dbaudit_recount, with kernels counting."""
    probes, numbers = counter.values(rows), rows + 1
    floor = stage.keep("limits", queries.call("_dbaudit_recount_limits", len(rows), "test"))["floor"][0].as_py()
    of_decoys = pa.table({"row_number": numbers, "far": far_decoys(counter, decoys, probes)})
    stage.put(counted=far_counts(counter, numbers, probes, floor), of_decoys=of_decoys)
    stage.put(counts=stage.keep("narrow", queries.call("_dbaudit_recounted", "counted", "of_decoys", "limits")))
    doubted = np.asarray(stage.fetch(queries.call("_dbaudit_doubted", "narrow", "returned", "test"))[0], np.int64)
    if not len(doubted):
        return
    probes = counter.values(doubted - 1)
    stage.put(again=pa.table({"vals": matrices.as_lists(probes.astype(np.float64))}))
    for name, side in ("inside", -1), ("outside", 1):
        limits = stage.one(queries.call("_dbaudit_band_limits", "again", "test", side))
        stage.put(**{name: far_counts(counter.at(limits["d"]), doubted, probes, limits["floor"])})
    stage.keep("counts", queries.call("_dbaudit_widened", "narrow", "inside", "outside"))


def plotted(values_of: Callable[[Ints], Floats], rows: int, marks: dict[str, Ints]) -> dict[str, Floats]:
    """A few of the first so many rows, and of each mark's, so that a report stays small."""
    picks = {"row": np.arange(0, rows, rows // _PLOTTED + 1)}
    picks |= {mark: marked[:: 2 * len(marked) // _PLOTTED + 1] for mark, marked in marks.items()}
    values = values_of(np.concatenate(list(picks.values())))
    return dict(zip(picks, np.split(values, np.cumsum([len(some) for some in picks.values()])[:-1]), strict=True))
