"""A source of points, whichever engine holds it."""

from dataclasses import dataclass
from typing import Protocol, TypeGuard, cast

import numpy as np
import pyarrow as pa

from dbaudit.io import sources
from dbaudit.ledger.job import Job
from dbaudit.outliers import counting, identities, matrices, points, snapshots
from dbaudit.outliers.definitions import Definition, Radius
from dbaudit.outliers.layout import Layout, PointChoices
from dbaudit.outliers.plans import OutlierPlan
from dbaudit.outliers.scaling import Scaling
from dbaudit.outliers.sides import Reference
from dbaudit.outliers.spaces import Searchable
from dbaudit.runtime import engines, threads
from dbaudit.runtime.arrays import Ints


class PointSource(Protocol):
    size: int
    layout: Layout
    scaling: Scaling
    owners: list[str]  # the source's column for each coordinate
    is_float32: bool
    dropped: pa.Table  # the ids of rows left out for a gap
    empty: pa.Table  # the layout's columns with their types, and no rows

    @property
    def space(self) -> Searchable: ...

    def counter(self, radius: Radius) -> counting.Counter: ...

    def take(self, rows: Ints) -> pa.Table:
        """These rows, in the layout's columns."""

    def keys(self, rows: Ints) -> pa.ChunkedArray:
        """The ids of these rows, as one column."""

    def places(self, keys: pa.ChunkedArray) -> Ints:
        """The row that has each of these ids, or -1."""

    def find(self, keys: pa.ChunkedArray) -> Ints:
        """The rows that have these ids, ascending."""

    def ranges(self) -> pa.Table:
        """The row of _dbaudit_ranges, for the values as they are mined."""

    def shares(self) -> dict[str, float]: ...

    def digest(self) -> str: ...

    def snapshot(self, job: Job[OutlierPlan], decoys: pa.Table | None) -> snapshots.SentRows:
        """Its job has the totals."""


@dataclass
class PointsInMemory:
    data: points.Points

    def __post_init__(self) -> None:
        data = self.data
        self.size, self.layout, self.scaling = data.size, data.layout, data.scaling
        self.space = data.space
        self.owners, self.is_float32, self.dropped, self.empty = (
            data.owners,
            data.is_float32,
            data.dropped,
            data.table[:0],
        )

    def counter(self, radius: Radius) -> counting.Counter:
        return counting.IndexCounter(self.data.values, radius)

    def take(self, rows: Ints) -> pa.Table:
        return self.data.table.select(self.layout.names).take(rows)

    def keys(self, rows: Ints) -> pa.ChunkedArray:
        return self.data.key.take(rows)

    def places(self, keys: pa.ChunkedArray) -> Ints:
        return identities.places(self.data.key, keys)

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
        if len(set(self.owners)) == 1 < len(self.owners):  # One vector has it all, and may be long.
            return dict.fromkeys(self.layout.columns, 0.0) | {self.owners[0]: 1.0}
        values = self.data.values
        pieces = (values[slice(*span)] for span in threads.spans(self.size, (1 << 17) // len(self.owners) + 1))
        deviations = matrices.pooled(map(matrices.moments, pieces))[1]
        return dict.fromkeys(self.layout.columns, 0.0) | matrices.shares_of(deviations, self.owners)

    def digest(self) -> str:
        return self.data.digest()

    def snapshot(self, job: Job[OutlierPlan], decoys: pa.Table | None) -> snapshots.SentRows:
        return snapshots.of_points(job, self.data, decoys)


def matching(own: pa.ChunkedArray, keys: pa.ChunkedArray) -> Ints:
    """The places in `own` of the ids `keys`, ascending."""
    return (
        np.flatnonzero(identities.places(keys, own) >= 0)
        if own.type == keys.type
        else np.setdiff1d(identities.places(own, keys), [-1])
    )


def read(
    source: sources.Source,
    choices: PointChoices,
    con: sources.Connection | None = None,
    reference: Reference | None = None,
    definition: Definition | None = None,
    *,
    job: bool = False,
    by_id: bool = False,
) -> PointSource:
    neighbours = definition.neighbours if definition else None
    if engines.on_spark(source):
        return cast(PointSource, engines.spark("reading").read(source, choices, con, reference, neighbours))
    return PointsInMemory(points.read(source, choices, con, reference, neighbours=neighbours, job=job, by_id=by_id))


def is_plain(definition: Definition, data: PointSource) -> TypeGuard[Radius]:
    """Whether one radius holds for the whole table, among its own rows. Such an answer can be audited by sampling."""
    return isinstance(definition, Radius) and not data.layout.by and not data.space.reference_size
