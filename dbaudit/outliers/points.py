"""The user's table as points: its rows chosen, checked, grouped and scaled, and those of any reference with them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.choices import Metric
from dbaudit.database import digests, stages
from dbaudit.errors import InputError
from dbaudit.io import sources, texts
from dbaudit.io.selection import Rows
from dbaudit.outliers import coordinates, matrices
from dbaudit.outliers import layout as layouts
from dbaudit.outliers.coordinates import Matrix
from dbaudit.outliers.identities import check_key, key_of
from dbaudit.outliers.kernels.distances import Points as Values
from dbaudit.outliers.layout import Layout, PointChoices
from dbaudit.outliers.scaling import Scaling
from dbaudit.outliers.spaces import Grouped, Space
from dbaudit.runtime.arrays import Bools, Ints


class Reference(NamedTuple):
    """The rows to measure against. With no source of their own, they are other rows of the source."""

    source: sources.Source
    table: str | None = None
    where: str | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Reference | None":
        given = [keywords[name] for name in ("reference", "reference_table", "reference_where")]
        return cls(*given) if any(each is not None for each in given) else None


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
    sides = [_Side(rows, layout)]
    if reference:
        sides.append(_read_reference(reference, source, choices, con, layout))
    if layout.by:
        judged, sides = _grouped(sides, neighbours or 1)
        key, dropped = key.filter(judged), pa.concat_tables([dropped, rows.table.select(layout.ids).filter(~judged)])
    elif (neighbours or 1) > len(sides[-1].rows.table) - (not reference) and (neighbours or reference):
        bound = "at most the number of rows in the reference" if reference else "under the number of rows"
        raise InputError(f"--neighbours must be {bound}, {len(sides[-1].rows.table):,}")

    is_float32 = all(coordinates.is_float32(side.rows.table, side.layout) for side in sides)
    found, scaling = _coordinates(sides, choices, is_float32, job, frozen)
    space = Space(*(Grouped.of(matrix.values, side.groups) for matrix, side in zip(found, sides, strict=True)))
    table = sides[0].rows.table if job else sides[0].rows.table.select(layout.names)
    return Points(table, layout, key, ascending, space, found[0].owners, scaling, choices.metric, is_float32, dropped)


class _Side(NamedTuple):
    """The rows to judge, or those of the reference."""

    rows: Rows
    layout: Layout
    groups: Ints | None = None


@contextmanager
def _naming_the_reference(is_reference: bool = True) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not is_reference:
            raise
        raise InputError(f"in the reference, {error}".replace("--where", "--reference-where")) from error


def _read_reference(
    reference: Reference, source: sources.Source, choices: PointChoices, con: sources.Connection | None, layout: Layout
) -> _Side:
    """It needs no id, and only the columns that are mined."""
    is_other_table = reference.source is not None or reference.table is not None
    if reference.source is None and reference.table and not sources.path_of(source, con):
        reference = reference._replace(source=reference.table, table=None)
    by_position = choices.columns is None and layout.numeric[:1] in (["column1"], ["vector"]) and layout.ids == ["row"]
    wanted = choices.but(id=[], row_numbers=True, keep=[], where=reference.where)
    wanted = wanted if by_position else wanted.but(columns=layout.numeric, exclude=[])
    wanted = wanted.but(table=reference.table, query=None) if is_other_table else wanted
    with _naming_the_reference():
        rows, found = layouts.read(source if reference.source is None else reference.source, wanted, con)
        if [name.strip().lower() for name in found.numeric] != [name.strip().lower() for name in layout.numeric]:
            raise InputError(
                f"the columns are {', '.join(found.numeric[:20])}, "
                f"and the source's are {', '.join(layout.numeric[:20])}"
            )
        rows = without_gaps(rows, rows.table[0], found, choices.nulls)[0]
        require_some(len(rows.table))
    return _Side(rows, found)


def _grouped(sides: list[_Side], neighbours: int) -> tuple[Bools, list[_Side]]:
    """Which rows are in a group that can be judged, and the sides with just those groups, numbered as they appear."""
    numbers = np.zeros(sum(len(side.rows.table) for side in sides), np.int64)
    for at in range(len(sides[0].layout.by)):
        parts = [side.rows.table[side.layout.by[at]] for side in sides]
        parts = parts if parts[0].type == parts[-1].type else list(map(texts.of, parts))
        codes = _codes(pa.concat_arrays([chunk for part in parts for chunk in part.chunks]))
        numbers = _codes(pa.array(numbers << 32 | codes)) if at else codes
    groups = np.split(numbers, [len(sides[0].rows.table)])[: len(sides)]
    own, others = (np.bincount(each, minlength=numbers.max() + 1) for each in (groups[0], groups[-1]))
    is_judged = (own > 0) & (others >= neighbours + (len(sides) == 1))
    if not is_judged.any():
        place = " in the reference" * (len(sides) > 1)
        raise InputError(f"no group of --by has enough rows{place} for {neighbours:,} neighbours")
    if is_judged.all():
        return is_judged[groups[0]], [side._replace(groups=each) for side, each in zip(sides, groups, strict=True)]
    renumbered = np.cumsum(is_judged) - 1
    kept = [
        _Side(side.rows.only(is_judged[each]), side.layout, renumbered[each[is_judged[each]]])
        for side, each in zip(sides, groups, strict=True)
    ]
    return is_judged[groups[0]], kept


def _codes(values: pa.Array) -> Ints:
    return np.asarray(pc.dictionary_encode(values, null_encoding="encode").indices, np.int64)


def _coordinates(
    sides: list[_Side], choices: PointChoices, is_float32: bool, job: bool, frozen: Scaling | None
) -> tuple[list[Matrix], Scaling]:
    """The scaling is fitted on the last side, which is the reference if there is one."""
    layout, scaling = sides[0].layout, Scaling([], choices.scale, choices.nulls)
    every = job or scaling.changes_values or len(sides) > 1 or choices.metric != "euclidean"
    kind = coordinates.kind_for(layout, scaling.changes_values, is_float32)
    found = []
    for side in sides:
        with _naming_the_reference(side is not sides[0]):
            found.append(
                coordinates.numbers(side.rows, side.layout, every=every, gaps=choices.nulls == "median", kind=kind)
            )
    if len(found[0].owners) != len(found[-1].owners):
        raise InputError(
            f"a row of the reference has {len(found[-1].owners):,} values, "
            f"and one of the source {len(found[0].owners):,}"
        )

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
        with _naming_the_reference(at > 0):
            scaling.apply(found[at].values, side.groups)
            own_levels = dict(zip(side.layout.categories, levels, strict=True))
            values, owners = coordinates.finished(found[at], side.rows, side.layout, choices.metric, own_levels)
        found[at] = Matrix(values.astype(np.float64, copy=False) if job else values, owners)
    return found, scaling


def without_gaps(
    rows: Rows, key: pa.ChunkedArray, layout: Layout, nulls: str
) -> tuple[Rows, pa.ChunkedArray, pa.Table]:
    """The rows that count, their keys, and the ids of the others."""
    ids = rows.table.select(layout.ids)
    if nulls != "drop":
        return rows, key, ids[:0]
    gaps = np.zeros(len(ids), np.bool_)
    for name in layout.numeric:
        gaps |= np.asarray(pc.is_null(rows.table[name], nan_is_null=True))
    for name in layout.vectors:
        lists = rows.table[name].drop_null()
        holes = pc.list_parent_indices(lists).filter(pc.is_null(pc.list_flatten(lists), nan_is_null=True))
        gaps[np.flatnonzero(rows.table[name].is_valid())[holes.to_numpy()]] = True
    return rows.only(~gaps), key.filter(~gaps), ids.filter(gaps)


def require_some(rows: int) -> None:
    if not rows:
        raise InputError("every row has a NULL in a mined column, so --nulls drop leaves none")
