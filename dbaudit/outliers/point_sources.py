"""A source of points, whichever engine holds it."""

from dataclasses import dataclass
from typing import Any, Protocol, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import queries, stages
from dbaudit.io import sources
from dbaudit.ledger.job import Job
from dbaudit.outliers import counting, identities, matrices, points, snapshots
from dbaudit.outliers.layout import Layout
from dbaudit.outliers.scaling import Scaling
from dbaudit.runtime import engines, threads
from dbaudit.runtime.arrays import Ints


class PointSource(Protocol):
    size: int
    layout: Layout
    scaling: Scaling
    varying: list[str]  # the columns that a counter's values have
    dropped: pa.Table  # the ids of rows left out for a gap

    def counter(self, d: float, min_far: int) -> counting.Counter: ...

    def take(self, rows: Ints) -> pa.Table:
        """These rows, in the layout's columns."""

    def find(self, keys: pa.ChunkedArray) -> Ints:
        """The rows that have these ids, ascending."""

    def is_whole(self) -> bool:
        """Whether every mined value is an integer."""

    def shares(self) -> dict[str, float]: ...

    def digest(self) -> str: ...

    def facts(self) -> pa.Table:
        """_dbaudit_column_facts."""

    def snapshot(self, job: Job, decoys: pa.Table) -> snapshots.SentRows: ...


@dataclass
class PointsInMemory:
    data: points.Points

    def __post_init__(self) -> None:
        data = self.data
        self.size, self.layout, self.scaling = data.size, data.layout, data.scaling
        self.varying, self.dropped = data.varying, data.dropped

    def counter(self, d: float, min_far: int) -> counting.Counter:
        return counting.IndexCounter(self.data.values, d, min_far)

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

    def is_whole(self) -> bool:
        return self.scaling.scale == "none" and matrices.is_whole(self.data.values)

    def shares(self) -> dict[str, float]:
        values = self.data.values
        pieces = (values[slice(*span)] for span in threads.spans(self.size, (1 << 17) // len(self.varying) + 1))
        deviations = matrices.pooled(map(matrices.moments, pieces))[1]
        return dict.fromkeys(self.layout.columns, 0.0) | matrices.shares_of(deviations, self.varying)

    def digest(self) -> str:
        return self.data.digest()

    def facts(self) -> pa.Table:
        return points.facts(self.data.table, self.layout.columns)

    def snapshot(self, job: Job, decoys: pa.Table) -> snapshots.SentRows:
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


def read(source: sources.Source, reading: points.Reading, *, job: bool = False, by_id: bool = False) -> PointSource:
    if engines.on_spark(source):
        return cast(PointSource, engines.spark("points").read(source, reading))
    return PointsInMemory(points.read(source, reading, job=job, by_id=by_id))


def summary(data: PointSource) -> dict[str, Any]:
    """What was mined: the rows, how they were prepared, and each column's share of the squared distance."""
    facts = {"rows": data.size, "columns": data.layout.columns} | data.scaling.facts()
    return facts | {"shares": data.shares(), "not_audited": identities.id_list(data.dropped)}
