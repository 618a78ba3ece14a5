"""A source of points on a cluster: outliers/points.py, a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.choices import Metric
from dbaudit.database import digests, queries, stages
from dbaudit.errors import InputError, NoRows
from dbaudit.io import columns
from dbaudit.io.selection import Rows
from dbaudit.io.sources import Connection, Source
from dbaudit.ledger.job import Job
from dbaudit.outliers import coordinates, identities, matrices, point_sources, points, snapshots, tagging
from dbaudit.outliers import layout as layouts
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.layout import Layout, PointChoices
from dbaudit.outliers.plans import OutlierPlan
from dbaudit.outliers.scaling import Scaling
from dbaudit.runtime.arrays import Floats, Ints
from dbaudit.spark import counting, outlier_snapshots, quantiles, sources
from dbaudit.spark.blocks import Blocks, cut, firsts
from dbaudit.spark.counting import Stretch


class Part(NamedTuple):
    """The rows of a block that count, from the row `first` on."""

    first: int
    rows: Rows

    def numbers(self, layout: Layout, scaling: Scaling, kind: Any = np.float64) -> coordinates.Matrix:
        return coordinates.numbers(self.rows, layout, every=True, gaps=scaling.gaps == "median", kind=kind)

    def matrix(
        self, layout: Layout, scaling: Scaling, metric: Metric, levels: coordinates.Levels
    ) -> coordinates.Matrix:
        kind = coordinates.kind_for(layout, scaling.changes_values, coordinates.is_float32(self.rows.table, layout))
        numbers = self.numbers(layout, scaling, kind)
        scaling.apply(numbers.values)
        values, owners = coordinates.finished(numbers, self.rows, layout, metric, levels)
        return coordinates.Matrix(values.astype(np.float64, copy=False), owners)

    def key(self, layout: Layout) -> pa.ChunkedArray:
        return identities.key_of(self.rows, layout.ids)


@dataclass
class PointsOnSpark:
    parts: Blocks[Part]
    size: int
    layout: Layout
    scaling: Scaling
    metric: Metric
    levels: coordinates.Levels
    owners: list[str]
    is_float32: bool
    dropped: pa.Table
    empty: pa.Table  # with the layout's columns

    def _matrix(self) -> Callable[[Part], coordinates.Matrix]:
        return partial(Part.matrix, layout=self.layout, scaling=self.scaling, metric=self.metric, levels=self.levels)

    def _values(self) -> Blocks[Floats]:
        matrix = self._matrix()
        return self.parts.then(lambda _, part: matrix(part).values)

    def counter(self, radius: Radius) -> counting.SparkCounter:
        matrix = self._matrix()
        stretches = self.parts.then(lambda _, part: Stretch(part.first, matrix(part).values))
        return counting.SparkCounter(stretches, self.size, len(self.owners), radius)

    def take(self, rows: Ints) -> pa.Table:
        found = self.parts.gather(lambda x: x.rows.table.take(counting.among(rows, x.first, len(x.rows.table))))
        return pa.concat_tables(found.values()).select(self.layout.names)

    def find(self, keys: pa.ChunkedArray) -> Ints:
        layout = self.layout
        return np.concatenate(
            list(self.parts.gather(lambda x: x.first + point_sources.matching(x.key(layout), keys)).values())
        )

    def shares(self) -> dict[str, float]:
        return matrices.shares_of(matrices.pooled(self._values().gather(matrices.moments).values())[1], self.owners)

    def digest(self) -> str:
        sums = self.parts.gather(lambda part: digests.sums(part.rows.table)).values()
        return digests.digest_of([[sum(each) for each in zip(*sums, strict=True)], digests.sums(self.dropped)])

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
        assert decoys is not None
        job = snapshots.with_decoys(job, decoys)
        layout, matrix, head = self.layout, self._matrix(), tagging.header(self.empty, self.layout, self.dropped)

        def tagged(_: int, part: Part) -> pa.Table:
            row_numbers = part.first + 1 + np.arange(len(part.rows.table))
            return tagging.tagged(job, part.rows.table, layout, matrix(part).values, row_numbers, head)

        return outlier_snapshots.SentRowsOnSpark(job, self.parts.then(tagged), decoys)

    def fitted(self) -> Scaling:
        """_dbaudit_scaling, from statistics that are merged across the blocks."""
        layout, width, scaling = self.layout, len(self.scaling.columns), self.scaling
        values = self.parts.then(lambda _, part: part.numbers(layout, scaling).values)
        fill = quantiles.of(values, self.size, [0.5])[:, 0] if scaling.gaps == "median" else np.full(width, np.nan)
        values = values.then(lambda _, block: np.where(np.isnan(block), fill, block))
        mean, deviation = matrices.pooled(values.gather(matrices.moments).values())
        robust = scaling.method == "robust" and not np.isnan(mean).any()
        quartiles = quantiles.of(values, self.size, [0.25, 0.5, 0.75]).tolist() if robust else [None] * width
        numbers = {"fill": fill, "mean": mean, "deviation": deviation}
        found = {name: pa.array(each, from_pandas=True) for name, each in numbers.items()}
        found |= {"i": np.arange(width) + 1, "quartiles": pa.array(quartiles, pa.list_(pa.float64()))}
        with stages.opened(statistics=pa.table(found)) as stage:
            query = queries.call("_dbaudit_scaling_of", "statistics", scaling.columns, scaling.method, scaling.gaps)
            return Scaling(**stage.one(query))


def read(source: Source, choices: PointChoices, con: Connection | None) -> PointsOnSpark:
    nulls = choices.nulls

    def select(_: int, table: pa.Table) -> tuple[int, tuple[Rows, Layout] | None]:
        try:
            return len(table), layouts.read(table, choices)
        except NoRows:
            return len(table), None

    selected = (
        sources.read(source, choices.selection(con), choices.needed, list(choices.features.values()))
        .then(select)
        .kept()
    )
    seen = selected.gather(lambda block: (block[0], block[1] and block[1][1]))
    lines, layout = (
        firsts({at: size for at, (size, _) in seen.items()}),
        next(filter(None, (x for _, x in seen.values())), None),
    )
    if layout is None:
        raise InputError("the table has no rows" + " that --where keeps" * bool(choices.where))

    def numbered(number: int, block: tuple[int, tuple[Rows, Layout] | None]) -> Rows:
        if block[1] is None:
            raise NoRows
        table, own = block[1][0].table, block[1][0].lines
        own = lines[number] + (np.arange(len(table)) + 1 if own is None else own)
        return Rows(table if choices.ids else columns.replaced(table, "row", pa.array(own)), own)

    def survey(rows: Rows) -> tuple[int, pa.Table, pa.Table, tuple[Any, Any], list[str], coordinates.Levels]:
        key = identities.key_of(rows, layout.ids)
        identities.check_key(key, layout.ids)
        rows, _, dropped = points.without_gaps(rows, key, layout, nulls)
        owners = coordinates.numbers(rows, layout, every=True, gaps=nulls == "median").owners if len(rows.table) else []
        ends = pc.min_max(key).as_py()
        return (
            len(rows.table),
            rows.table.schema.empty_table(),
            dropped.take(np.arange(len(dropped))),
            (ends["min"], ends["max"]),
            owners,
            coordinates.levels_of([rows.table], layout.categories),
        )

    blocks = selected.then(numbered)
    surveys = blocks.gather(survey)
    sizes, empties, dropped, ranges, owners, found = zip(*surveys.values(), strict=True)
    points.require_some(sum(sizes))
    if any(before[1] >= after[0] for before, after in pairwise(sorted(ranges))):
        _require_distinct(blocks, layout.ids)
    starts = firsts(dict(zip(surveys, sizes, strict=True)))

    def part(number: int, rows: Rows) -> Part:
        if nulls == "drop":
            rows = points.without_gaps(rows, rows.table[0], layout, nulls)[0]
        if not len(rows.table):
            raise NoRows
        return Part(starts[number], rows)

    if len(widths := {len(each) for each, size in zip(owners, sizes, strict=True) if size}) > 1:
        raise InputError(
            f"the lists are not all of one length: a row may have {min(widths):,} values or {max(widths):,}"
        )
    levels = {
        name: coordinates.levels_of([pa.table({name: each[name]}) for each in found], [name])[name]
        for name in layout.categories
    }
    scaling = Scaling(coordinates.names_of(numeric := max(owners, key=len)), choices.scale, nulls)
    source_points = PointsOnSpark(
        blocks.then(part),
        sum(sizes),
        layout,
        scaling,
        choices.metric,
        levels,
        coordinates.owners_of(numeric, choices.metric, levels),
        coordinates.is_float32(empties[0], layout),
        pa.concat_tables(dropped),
        empties[0],
    )
    return (
        replace(source_points, scaling=source_points.fitted()) if scaling.changes_values and numeric else source_points
    )


def _require_distinct(blocks: Blocks[Rows], ids: list[str]) -> None:
    """Equal ids meet in one partition."""
    hands = blocks.partitions
    keys = blocks.then(lambda _, rows: pa.table({"key": identities.key_of(rows, ids)}))
    dealt = keys.dealt(partial(cut, hand=f"hash(key) % {hands}", hands=hands), hands)
    dealt.gather(lambda parts: identities.check_key(pa.concat_tables(parts)[0], ids))
