"""The counting macros' work, done by kernels on arrays that never pass through SQL. Row i has row_number i + 1."""

from typing import Protocol

import numpy as np
import pyarrow as pa

from dbaudit.database import queries, stages
from dbaudit.outliers import matrices
from dbaudit.outliers.kernels import sampling
from dbaudit.outliers.kernels.index import Index
from dbaudit.runtime.arrays import Bools, Floats, Ints

_COUNTED_IN_FULL = 10_000  # as in _dbaudit_recount
_PLOTTED = 2000


class Counter(Protocol):
    """Points that can be counted for one d and min_far, in memory or on a cluster."""

    size: int
    d: float
    min_far: int

    def outliers(self) -> Ints: ...

    def disputed(self, listed: Ints, risk: float, *, listed_too: bool) -> Ints:
        """The rows that an exact count refutes: outliers not listed and, if asked, listed rows that are none."""

    def short_of(self, rows: Ints, min_far: int, risk: float) -> Ints:
        """At least those of these rows that do not reach another threshold; each is missed with that chance at most."""

    def far_counts(self, probes: Floats, floor: int = 0) -> Ints:
        """As Index.far_counts."""

    def values(self, rows: Ints) -> Floats: ...

    def medians(self, rows: int) -> pa.Table:
        """_dbaudit_medians of the first so many rows."""


class IndexCounter:
    def __init__(self, values: Floats, d: float, min_far: int) -> None:
        self.size, self.d, self.min_far = len(values), d, min_far
        self._index = Index(values, d, min_far)

    def outliers(self) -> Ints:
        return self._index.outliers()

    def disputed(self, listed: Ints, risk: float, *, listed_too: bool) -> Ints:
        claimed = self._mask(listed)
        return sampling.disputed(self._index, claimed, risk, None if listed_too else ~claimed)

    def short_of(self, rows: Ints, min_far: int, risk: float) -> Ints:
        if min_far > self.size or not len(rows):
            return rows
        return sampling.disputed(self._index.at(min_far), self._mask(rows), risk, self._mask(rows))

    def _mask(self, rows: Ints) -> Bools:
        mask = np.zeros(self.size, np.bool_)
        mask[rows] = True
        return mask

    def far_counts(self, probes: Floats, floor: int = 0) -> Ints:
        return self._index.far_counts(probes, floor)

    def values(self, rows: Ints) -> Floats:
        return self._index.points[rows]

    def medians(self, rows: int) -> pa.Table:
        with stages.opened(points=pa.table({"vals": matrices.as_lists(self._index.points[:rows])})) as stage:
            return stage.fetch(queries.call("_dbaudit_medians", "points"))


def far_counts(counter: Counter, row_numbers: Ints | pa.Array, probes: Floats, floor: int) -> pa.Table:
    """What _dbaudit_far_counts returns."""
    counts = counter.far_counts(probes, floor)
    return pa.table([row_numbers, *counts.T], names=["row_number", "far", "far_least", "far_most"])


def recount(counter: Counter, rows: Ints, decoys: Floats | None = None) -> pa.Table:
    """What _dbaudit_recount returns for these rows."""
    floor = 0 if len(rows) <= _COUNTED_IN_FULL else max(counter.min_far - 2, 0)
    probes = counter.values(rows)
    counts = far_counts(counter, rows + 1, probes, floor)
    far_real = counts["far"].to_numpy()
    if decoys is not None and len(decoys):
        far_real = far_real - Index(decoys, counter.d, 1).far_counts(probes)[:, 0]
    return counts.append_column("far_real", [far_real]).append_column("floor", [np.full(len(rows), floor)])


def plotted(counter: Counter, rows: int, marks: dict[str, Ints]) -> dict[str, Floats]:
    """A few of the first so many rows, and of each mark's, so that a report stays small."""
    picks = {"row": np.arange(0, rows, rows // _PLOTTED + 1)}
    picks |= {mark: marked[:: 2 * len(marked) // _PLOTTED + 1] for mark, marked in marks.items()}
    values = counter.values(np.concatenate(list(picks.values())))
    return dict(zip(picks, np.split(values, np.cumsum([len(some) for some in picks.values()])[:-1]), strict=True))
