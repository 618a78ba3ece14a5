"""A source of points, whichever engine holds it."""

from dataclasses import dataclass
from typing import Protocol, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import queries, stages
from dbaudit.io import sources
from dbaudit.ledger.job import Job
from dbaudit.outliers import counting, matrices, points, snapshots
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.layout import Layout, PointChoices
from dbaudit.outliers.plans import OutlierPlan
from dbaudit.outliers.scaling import Scaling
from dbaudit.runtime import engines, threads
from dbaudit.runtime.arrays import Ints


class PointSource(Protocol):
    size: int
    layout: Layout
    scaling: Scaling
    varying: list[str]  # the columns that a counter's values have
    dropped: pa.Table  # the ids of rows left out for a gap
    empty: pa.Table  # the layout's columns with their types, and no rows

    def counter(self, radius: Radius) -> counting.Counter: ...

    def take(self, rows: Ints) -> pa.Table:
        """These rows, in the layout's columns."""

    def find(self, keys: pa.ChunkedArray) -> Ints:
        """The rows that have these ids, ascending."""

    def ranges(self) -> pa.Table:
        """The row of _dbaudit_ranges, for the values as they are mined."""

    def shares(self) -> dict[str, float]: ...

    def digest(self) -> str: ...

    def snapshot(self, job: Job[OutlierPlan], decoys: pa.Table) -> snapshots.SentRows: ...


@dataclass
class PointsInMemory:
    data: points.Points

    def __post_init__(self) -> None:
        data = self.data
        self.size, self.layout, self.scaling = data.size, data.layout, data.scaling
        self.varying, self.dropped, self.empty = data.varying, data.dropped, data.table[:0]

    def counter(self, radius: Radius) -> counting.Counter:
        return counting.IndexCounter(self.data.values, radius)

    def take(self, rows: Ints) -> pa.Table:
        return self.data.table.take(rows)

    def find(self, keys: pa.ChunkedArray) -> Ints:
        key = self.data.key
        if key.type == keys.type and pa.types.is_integer(key.type) and self.data.ascending:
            own, named = key.to_numpy(), keys.drop_null().to_numpy()
            rows = np.minimum(np.searchsorted(own, named), len(own) - 1)
            found = np.zeros(len(own), np.bool_)
            found[rows[own[rows] == named]] = True
            return np.flatnonzero(found)
        return matching(key, keys)

    def ranges(self) -> pa.Table:
        return matrices.ranges(self.data.values)

    def shares(self) -> dict[str, float]:
        values = self.data.values
        pieces = (values[slice(*span)] for span in threads.spans(self.size, (1 << 17) // len(self.varying) + 1))
        deviations = matrices.pooled(map(matrices.moments, pieces))[1]
        return dict.fromkeys(self.layout.columns, 0.0) | matrices.shares_of(deviations, self.varying)

    def digest(self) -> str:
        return self.data.digest()

    def snapshot(self, job: Job[OutlierPlan], decoys: pa.Table) -> snapshots.SentRows:
        return snapshots.of_points(job, self.data, decoys)


def matching(own: pa.ChunkedArray, keys: pa.ChunkedArray) -> Ints:
    """The places in `own` of the ids `keys`. Ids of one type need no SQL, which keeps a small check quick."""
    if own.type == keys.type and not pa.types.is_floating(own.type):
        return np.flatnonzero(pc.is_in(own, keys.combine_chunks()))
    with stages.opened(
        points=pa.table({"row_number": np.arange(len(own)), "id": own}), listed=pa.table({"id": keys})
    ) as stage:
        return np.unique(
            stage.fetch(queries.call("_dbaudit_returned_ids", "points", "listed"))["row_number"].drop_null()
        )


def read(
    source: sources.Source,
    choices: PointChoices,
    con: sources.Connection | None = None,
    *,
    job: bool = False,
    by_id: bool = False,
) -> PointSource:
    if engines.on_spark(source):
        return cast(PointSource, engines.spark("points").read(source, choices, con))
    return PointsInMemory(points.read(source, choices, con, job=job, by_id=by_id))
