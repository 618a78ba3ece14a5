"""The user's table as points: its rows chosen, checked, grouped and scaled, and those of any reference with them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.choices import Metric
from dbaudit.database import digests, stages
from dbaudit.io import sources
from dbaudit.io.selection import Rows
from dbaudit.outliers import coordinates, matrices
from dbaudit.outliers import layout as layouts
from dbaudit.outliers.coordinates import Matrix
from dbaudit.outliers.identities import check_key, key_of
from dbaudit.outliers.kernels.distances import Points as Values
from dbaudit.outliers.layout import Layout, PointChoices
from dbaudit.outliers.scaling import Scaling
from dbaudit.outliers.sides import (
    Reference,
    Side,
    grouped,
    naming_the_reference,
    read_reference,
    require_enough,
    require_same_width,
    require_some,
    without_gaps,
)
from dbaudit.outliers.spaces import Grouped, Space


@dataclass(frozen=True)
class Points:
    table: pa.Table  # the layout's columns, as the source has them; its vectors only for a job
    layout: Layout
    key: pa.ChunkedArray  # the id, or a text made of its parts
    ascending: bool  # whether the keys are
    space: Space  # what is mined
    owners: list[str]  # the source's column for each coordinate
    scaling: Scaling
    metric: Metric
    is_float32: bool  # whether the source's numbers are
    dropped: pa.Table  # the ids of the rows that were left out, for a gap or for a group that is too small

    @property
    def values(self) -> Values:
        return self.space.own.values

    @property
    def size(self) -> int:
        return len(self.values)

    def digest(self) -> str:
        tables = [self.table, self.dropped]
        if reference := self.space.reference:
            tables.append(pa.table({"vals": matrices.as_lists(reference.values)}))
        return digests.digest_of(list(map(digests.sums, tables)))


def type_names(table: pa.Table) -> dict[str, str]:
    """DuckDB's name for the type of each column."""
    with stages.opened(source=table[:0]) as stage:
        return dict(zip(table.column_names, map(str, stage.sql("FROM source").types), strict=True))


def read(
    source: sources.Source,
    choices: PointChoices,
    con: sources.Connection | None = None,
    reference: Reference | None = None,
    *,
    neighbours: int | None = None,
    job: bool = False,
    by_id: bool = False,
    frozen: Scaling | None = None,
) -> Points:
    """A group is judged only if its rows can have so many `neighbours`.

    For a `job`, no column is left out of the values. `by_id` sorts the rows, whatever the source's order.
    """
    rows, layout = layouts.read(source, choices, con)
    key = key_of(rows, layout.ids)
    ascending = check_key(key, layout.ids)
    if by_id and not ascending:
        order = pc.sort_indices(key).to_numpy()
        lines = order + 1 if rows.lines is None else rows.lines[order]
        rows, key, ascending = Rows(rows.table.take(order), lines), key.take(order), True

    rows, key, dropped = without_gaps(rows, key, layout, choices.nulls)
    require_some(len(key))
    sides = [Side(rows, layout)]
    if reference:
        sides.append(read_reference(reference, source, choices, con, layout))
    if layout.by:
        judged, sides = grouped(sides, neighbours or 1)
        key, dropped = key.filter(judged), pa.concat_tables([dropped, rows.table.select(layout.ids).filter(~judged)])
    else:
        require_enough(len(sides[-1].rows.table), neighbours, in_reference=bool(reference))

    is_float32 = all(coordinates.is_float32(side.rows.table, side.layout) for side in sides)
    found, scaling = _coordinates(sides, choices, is_float32, job, frozen)
    space = Space(*(Grouped.of(matrix.values, side.groups) for matrix, side in zip(found, sides, strict=True)))
    table = sides[0].rows.table if job else sides[0].rows.table.select(layout.names)
    return Points(table, layout, key, ascending, space, found[0].owners, scaling, choices.metric, is_float32, dropped)


def _coordinates(
    sides: list[Side], choices: PointChoices, is_float32: bool, job: bool, frozen: Scaling | None
) -> tuple[list[Matrix], Scaling]:
    """The scaling is fitted on the last side, which is the reference if there is one."""
    layout, scaling = sides[0].layout, Scaling([], choices.scale, choices.nulls)
    every = job or scaling.changes_values or len(sides) > 1 or choices.metric != "euclidean"
    kind = coordinates.kind_for(layout, scaling.changes_values, is_float32)
    found = []
    for side in sides:
        with naming_the_reference(side is not sides[0]):
            found.append(
                coordinates.numbers(side.rows, side.layout, every=every, gaps=choices.nulls == "median", kind=kind)
            )
    require_same_width(len(found[0].owners), len(found[-1].owners))

    scaling = scaling.but(columns=coordinates.names_of(found[0].owners) if every else layout.numeric)
    if scaling.changes_values and scaling.columns:
        scaling = (
            frozen
            if frozen and frozen.columns == scaling.columns
            else scaling.fitted(found[-1].values, sides[-1].groups)
        )
    tables = [side.rows.table.select(side.layout.categories).rename_columns(layout.categories) for side in sides]
    levels = list(coordinates.levels_of(tables, layout.categories).values())
    for at, side in enumerate(sides):
        with naming_the_reference(at > 0):
            scaling.apply(found[at].values, side.groups)
            own_levels = dict(zip(side.layout.categories, levels, strict=True))
            values, owners = coordinates.finished(found[at], side.rows, side.layout, choices.metric, own_levels)
        found[at] = Matrix(values.astype(np.float64, copy=False) if job else values, owners)
    return found, scaling
