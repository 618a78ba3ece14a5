"""A source of points on a cluster, once spark/reading.py has checked it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.choices import Metric
from dbaudit.database import digests, queries, stages
from dbaudit.io import columns
from dbaudit.io.selection import Rows
from dbaudit.ledger.job import Job
from dbaudit.outliers import coordinates, identities, matrices, point_sources, snapshots, tagging
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.layout import Layout
from dbaudit.outliers.plans import OutlierPlan
from dbaudit.outliers.scaling import Scaling
from dbaudit.outliers.sides import naming_the_reference
from dbaudit.outliers.spaces import Searchable
from dbaudit.runtime import randomness
from dbaudit.runtime.arrays import Floats, Ints
from dbaudit.spark import counting, outlier_snapshots, quantiles, spaces
from dbaudit.spark.blocks import Blocks
from dbaudit.spark.counting import Stretch


class Part(NamedTuple):
    """The rows of a block that count, from the row `first` on."""

    first: int
    rows: Rows
    groups: Ints | None
    layout: Layout
    widths: dict[str, int]  # of the vectors
    is_reference: bool

    def numbers(self, *, gaps: bool, kind: Any = np.float64) -> coordinates.Matrix:
        """A block whose lists are all missing cannot tell their length, so they become lists of gaps."""
        table = self.rows.table
        for name, width in self.widths.items():
            if table[name].null_count == len(table):
                table = columns.replaced(table, name, matrices.as_lists(np.full((len(table), width), np.nan)))
        return coordinates.numbers(Rows(table, self.rows.lines), self.layout, every=True, gaps=gaps, kind=kind)

    def key(self) -> pa.ChunkedArray:
        return identities.key_of(self.rows, self.layout.ids)


class Table(NamedTuple):
    """The rows to judge, or those of the reference."""

    parts: Blocks[Part]
    sizes: Ints  # of the groups


@dataclass(frozen=True)
class Placing:
    """How the rows of any block become coordinates."""

    scaling: Scaling
    metric: Metric
    levels: list[pa.Array]  # the values of each category
    kind: Any  # of the numbers while they are scaled

    def numbers(self, part: Part) -> coordinates.Matrix:
        return part.numbers(gaps=self.scaling.gaps == "median", kind=self.kind)

    def values(self, part: Part) -> Floats:
        numbers, levels = self.numbers(part), dict(zip(part.layout.categories, self.levels, strict=True))
        with naming_the_reference(part.is_reference):
            self.scaling.apply(numbers.values, part.groups)
            return np.asarray(coordinates.finished(numbers, part.rows, part.layout, self.metric, levels).values, float)


@dataclass
class PointsOnSpark:
    tables: Sequence[Table]  # the source's, and then the reference's if there is one
    placing: Placing
    layout: Layout
    owners: list[str]
    is_float32: bool
    dropped: pa.Table
    empty: pa.Table  # with the layout's columns

    def __post_init__(self) -> None:
        self._parts, self.size = self.tables[0].parts, int(self.tables[0].sizes.sum())
        self.scaling = self.placing.scaling

    @cached_property
    def space(self) -> Searchable:
        return spaces.of([_side(table, self.placing.values, len(self.owners)) for table in self.tables])

    def _values(self, table: int = 0) -> Blocks[Floats]:
        placing = self.placing
        return self.tables[table].parts.then(lambda _, part: placing.values(part))

    def counter(self, radius: Radius) -> counting.SparkCounter:
        side = _side(self.tables[0], self.placing.values, len(self.owners))
        return counting.SparkCounter(side.stretches, self.size, side.width, radius)

    def _taken(self, rows: Ints, names: list[str]) -> pa.Table:
        distinct, places = np.unique(rows, return_inverse=True)
        found = self._parts.gather(
            lambda x: x.rows.table.select(names).take(counting.among(distinct, x.first, len(x.rows.table)))
        )
        return pa.concat_tables(found.values()).take(places)

    def take(self, rows: Ints) -> pa.Table:
        return self._taken(rows, self.layout.names)

    def keys(self, rows: Ints) -> pa.ChunkedArray:
        return identities.joined(self._taken(rows, self.layout.ids), self.empty.schema)

    def find(self, keys: pa.ChunkedArray) -> Ints:
        found = self._parts.gather(lambda x: x.first + point_sources.matching(x.key(), keys))
        return np.concatenate(list(found.values()))

    def places(self, keys: pa.ChunkedArray) -> Ints:
        return counting.located(self._parts.then(lambda _, x: (x.first, identities.places(x.key(), keys))), len(keys))

    def shares(self) -> dict[str, float]:
        deviations = matrices.pooled(self._values().gather(matrices.moments).values())[1]
        shares = matrices.shares_of(deviations, self.owners)
        if len(shares) == 1 < len(self.owners):  # One vector has it all, even if it is the same in every row.
            shares = {self.owners[0]: 1.0}
        return dict.fromkeys(self.layout.columns, 0.0) | shares

    def digest(self) -> str:
        tables = [self._parts.then(lambda _, part: part.rows.table)]
        if len(self.tables) > 1:
            tables.append(self._values(1).then(lambda _, values: pa.table({"vals": matrices.as_lists(values)})))
        own, *others = ([sum(x) for x in zip(*each.gather(digests.sums).values(), strict=True)] for each in tables)
        return digests.digest_of([own, digests.sums(self.dropped), *others])

    def ranges(self) -> pa.Table:
        found = pa.concat_tables(self._values().gather(matrices.ranges).values())
        low, high = (np.array(found[end].to_pylist()) for end in ("low", "high"))
        merged = {
            "low": low.min(axis=0).tolist(),
            "high": high.max(axis=0).tolist(),
            "whole": pc.all(found["whole"]).as_py(),
        }
        return pa.Table.from_pylist([merged], found.schema)

    def snapshot(self, job: Job[OutlierPlan], decoys: pa.Table | None) -> snapshots.SentRows:
        """The rows of a reference follow the source's in the files, since the ledger is on the driver."""
        if decoys is None:
            decoys = tagging.tagged_reference(job, np.empty((0, 1)))
        rows_sent = self.size + len(decoys) + self.space.reference_size
        job = snapshots.with_decoys(job, decoys).with_spec(rows_sent=rows_sent)
        placing, head = self.placing, tagging.header(self.empty, self.layout, self.dropped)
        numbers = randomness.generator().permutation(len(self.space.sizes)) + 1

        def tagged(_: int, part: Part) -> pa.Table:
            groups = None if part.groups is None else numbers[part.groups]
            values = snapshots.as_sent(job.plan, placing.values(part), groups, part.is_reference)
            if part.is_reference:  # Its rows are numbered from the end of the plan's.
                return tagging.tagged_reference(job.with_plan(rows=job.plan.rows + part.first), values)
            row_numbers = part.first + 1 + np.arange(len(values))
            return tagging.tagged(job, part.rows.table, part.layout, values, row_numbers, head)

        own, *others = (table.parts.then(tagged) for table in self.tables)
        return outlier_snapshots.SentRowsOnSpark(job, own.followed_by(*others) if others else own, decoys)


def _side(table: Table, values: Callable[[Part], Floats], width: int) -> spaces.Side:
    return spaces.Side(table.parts.then(lambda _, x: Stretch(x.first, values(x), x.groups)), table.sizes, width)


def fitted(table: Table, placing: Placing) -> Scaling:
    """Each group is fitted where it is dealt. One table is fitted from statistics that are merged across its blocks."""
    scaling, size = placing.scaling, int(table.sizes.sum())
    side = _side(table, lambda part: placing.numbers(part).values, width := len(scaling.columns))
    if len(table.sizes) > 1:
        runs = spaces.dealt([side]).gather(lambda x: scaling.fitted(x.space.own.values, x.space.groups)).values()
        names = ("fill", "centre", "spread")
        return scaling.but(**{name: [x for run in runs for x in getattr(run, name)] for name in names})

    values = side.stretches.then(lambda _, x: np.asarray(x.values, float))
    fill = quantiles.of(values, size, [0.5])[:, 0] if scaling.gaps == "median" else np.full(width, np.nan)
    values = values.then(lambda _, block: np.where(np.isnan(block), fill, block))
    mean, deviation = matrices.pooled(values.gather(matrices.moments).values())
    robust = scaling.method == "robust" and not np.isnan(mean).any()
    quartiles = quantiles.of(values, size, [0.25, 0.5, 0.75]).tolist() if robust else [None] * width
    numbers = {"fill": fill, "mean": mean, "deviation": deviation}
    found = {name: pa.array(each, from_pandas=True) for name, each in numbers.items()}
    found |= {"i": np.arange(width) + 1, "quartiles": pa.array(quartiles, pa.list_(pa.float64()))}
    with stages.opened(statistics=pa.table(found)) as stage:
        query = queries.call("_dbaudit_scaling_of", "statistics", scaling.columns, scaling.method, scaling.gaps)
        return Scaling(**stage.one(query))
