"""Reading points on a cluster: `read` of outliers/points.py, a block at a time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.errors import InputError, NoRows
from dbaudit.io import columns
from dbaudit.io.selection import Rows
from dbaudit.io.sources import Connection, Source
from dbaudit.outliers import coordinates, identities
from dbaudit.outliers import layout as layouts
from dbaudit.outliers.layout import Layout, PointChoices
from dbaudit.outliers.scaling import Scaling
from dbaudit.outliers.sides import (
    Reference,
    Side,
    grouped,
    naming_the_reference,
    require_enough,
    require_same_width,
    require_some,
    without_gaps,
)
from dbaudit.runtime.arrays import Ints
from dbaudit.spark import sources
from dbaudit.spark.blocks import Blocks, cut, firsts
from dbaudit.spark.points import Part, Placing, PointsOnSpark, Table, fitted

Numbering = dict[int, Ints]  # for each block, the number of each group as it first appears there; -1 if it is too small


class _Selected(NamedTuple):
    """The rows of the source, or of the reference, that `where` keeps."""

    blocks: Blocks[Rows]
    layout: Layout
    widths: dict[str, int]  # of the vectors
    is_reference: bool


class _Survey(NamedTuple):
    """What the driver learns of a block."""

    sizes: tuple[Ints, Ints]  # the groups of its rows that count, and how many each has
    empty: pa.Table
    with_gaps: pa.Table  # the ids of such rows
    in_small_groups: pa.Table
    ends: tuple[Any, Any]  # the least id and the greatest
    owners: list[str]
    levels: list[pa.Array]


def read(
    source: Source, choices: PointChoices, con: Connection | None, reference: Reference | None, neighbours: int | None
) -> PointsOnSpark:
    """A group is judged only if its rows can have so many `neighbours`."""
    sides = [_selected(source, choices, con, is_reference=False)]
    layout = sides[0].layout
    if reference:
        sides.append(_reference(reference, source, choices, con, layout))
    numberings = _numbered(sides, choices.nulls, neighbours or 1) if layout.by else [None] * len(sides)
    tables, surveys = zip(*map(partial(_surveyed, nulls=choices.nulls), sides, numberings), strict=True)
    require_enough(int(tables[-1].sizes.sum()), neighbours, in_reference=bool(reference))

    numeric, in_reference = _owners(surveys[0]), _owners(surveys[-1])
    require_same_width(len(numeric), len(in_reference))
    levels: coordinates.Levels = {}
    for at, name in enumerate(layout.categories):
        levels |= coordinates.levels_of([pa.table({name: x.levels[at]}) for each in surveys for x in each], [name])
    is_float32 = all(coordinates.is_float32(x[0].empty, side.layout) for side, x in zip(sides, surveys, strict=True))
    scaling = Scaling(coordinates.names_of(numeric), choices.scale, choices.nulls)
    kind = coordinates.kind_for(layout, scaling.changes_values, is_float32)
    placing = Placing(scaling, choices.metric, list(levels.values()), kind)
    if scaling.changes_values and numeric:
        placing = replace(placing, scaling=fitted(tables[-1], placing))
    dropped = pa.concat_tables([*(x.with_gaps for x in surveys[0]), *(x.in_small_groups for x in surveys[0])])
    owners = coordinates.owners_of(numeric, choices.metric, levels)
    return PointsOnSpark(tables, placing, layout, owners, is_float32, dropped, surveys[0][0].empty)


def _selected(source: Source, choices: PointChoices, con: Connection | None, *, is_reference: bool) -> _Selected:
    def select(_: int, table: pa.Table) -> tuple[int, tuple[Rows, Layout] | None]:
        try:
            return len(table), layouts.read(table, choices)
        except NoRows:
            return len(table), None

    given = sources.read(source, choices.selection(con), choices.needed, list(choices.features.values()))
    selected = given.then(select).kept()
    seen = selected.gather(lambda block: (block[0], block[1] and (block[1][1], _widths(*block[1]))))
    lines, found = firsts({at: size for at, (size, _) in seen.items()}), [x for _, x in seen.values() if x]
    if not found:
        total = sum(size for size, _ in seen.values())
        raise InputError(f"--where keeps none of the {total:,} rows" if total else "the table has no rows")
    widths = {name: width for _, each in found for name, width in each.items()}

    def numbered(number: int, block: tuple[int, tuple[Rows, Layout] | None]) -> Rows:
        if block[1] is None:
            raise NoRows
        table, own = block[1][0].table, block[1][0].lines
        own = lines[number] + (np.arange(len(table)) + 1 if own is None else own)
        return Rows(table if choices.ids else columns.replaced(table, "row", pa.array(own)), own)

    return _Selected(selected.then(numbered), found[0][0], widths, is_reference)


def _widths(rows: Rows, layout: Layout) -> dict[str, int]:
    """The length of the first list in each column that has any."""
    lengths = {name: pc.first(pc.list_value_length(rows.table[name])).as_py() for name in layout.vectors}
    return {name: length for name, length in lengths.items() if length}


def _reference(
    reference: Reference, source: Source, choices: PointChoices, con: Connection | None, layout: Layout
) -> _Selected:
    wanted = reference.choices(choices, layout)
    with naming_the_reference():
        if reference.table is not None:
            raise InputError("Spark takes no --reference-table; give those rows as a DataFrame or as Parquet")
        return _selected(source if reference.source is None else reference.source, wanted, con, is_reference=True)


def _whole(rows: Rows, layout: Layout, nulls: str) -> tuple[Rows, pa.Table]:
    """The rows that are not dropped for a gap, and the ids of those that are."""
    rows, _, dropped = without_gaps(rows, rows.table[0], layout, nulls)
    return rows, dropped


def _groups(rows: Rows, layout: Layout) -> Ints:
    """The group of each row of a block, numbered as they appear in it."""
    if not len(rows.table):
        return np.empty(0, np.int64)
    return np.asarray(grouped([Side(rows, layout)], 0)[1][0].groups)


def _numbered(sides: Sequence[_Selected], nulls: str, neighbours: int) -> Sequence[Numbering | None]:
    """The driver numbers the groups, from just enough of each block's rows to tell which groups can be judged."""

    def witnesses(rows: Rows, layout: Layout) -> tuple[pa.Table, Ints]:
        rows = _whole(rows, layout, nulls)[0]
        _, first_rows, sizes = np.unique(_groups(rows, layout), return_index=True, return_counts=True)
        copies = np.minimum(sizes, neighbours + 1)
        return rows.table.select(layout.by).take(np.repeat(first_rows, copies)), copies

    found, told = [side.blocks.gather(partial(witnesses, layout=side.layout)) for side in sides], []
    for side, each in zip(sides, found, strict=True):
        labels = pa.concat_tables(table for table, _ in each.values())
        with naming_the_reference(side.is_reference):
            require_some(len(labels))
        told.append(Side(Rows(labels, np.arange(len(labels))), side.layout))

    numberings = []
    for before, after, each in zip(told, grouped(told, neighbours)[1], found, strict=True):
        numbers = np.full(len(before.rows.table), -1)
        numbers[after.rows.lines] = after.groups
        starts = firsts({at: len(table) for at, (table, _) in each.items()})
        numberings.append({at: numbers[starts[at] + np.cumsum(copies) - 1] for at, (_, copies) in each.items()})
    return numberings


def _surveyed(side: _Selected, numbering: Numbering | None, nulls: str) -> tuple[Table, list[_Survey]]:
    """The rows that count, once every block is checked."""
    blocks, layout, widths, is_reference = side

    def counted(number: int, rows: Rows) -> tuple[Rows, Ints | None, pa.Table, pa.Table]:
        rows, with_gaps = _whole(rows, layout, nulls)
        if numbering is None:
            return rows, None, with_gaps, with_gaps[:0]
        groups = numbering[number][_groups(rows, layout)]
        return rows.only(groups >= 0), groups[groups >= 0], with_gaps, rows.table.select(layout.ids).filter(groups < 0)

    def survey(number: int, rows: Rows) -> _Survey:
        key = identities.key_of(rows, layout.ids)
        identities.check_key(key, layout.ids)
        rows, groups, *dropped = counted(number, rows)
        size, ends = len(rows.table), pc.min_max(key).as_py()
        # Taking rows copies them, and a slice would be pickled with all of its block.
        with_gaps, in_small_groups = (ids.take(np.arange(0 if is_reference else len(ids))) for ids in dropped)
        return _Survey(
            (np.zeros(1, np.int64), np.array([size])) if groups is None else np.unique(groups, return_counts=True),
            rows.table.schema.empty_table(),
            with_gaps,
            in_small_groups,
            (ends["min"], ends["max"]),
            Part(0, rows, groups, layout, widths, is_reference).numbers(gaps=nulls == "median").owners if size else [],
            list(coordinates.levels_of([rows.table], layout.categories).values()),
        )

    with naming_the_reference(is_reference):
        surveys = blocks.then(survey).gather(lambda found: found)
        groups, counts = map(np.concatenate, zip(*(x.sizes for x in surveys.values()), strict=True))
        require_some(counts.sum())
        if len(shapes := {tuple(x.owners) for x in surveys.values() if x.owners}) > 1:
            lengths = " or ".join(f"{width:,}" for width in sorted(set(map(len, shapes))))
            raise InputError(f"the lists in a column are not all of one length; a row has {lengths} values in all")
    if any(before[1] >= after[0] for before, after in pairwise(sorted(x.ends for x in surveys.values()))):
        _require_distinct(blocks, layout.ids)
    starts = firsts({at: int(x.sizes[1].sum()) for at, x in surveys.items()})

    def part(number: int, rows: Rows) -> Part:
        rows, groups, *_ = counted(number, rows)
        if not len(rows.table):
            raise NoRows
        return Part(starts[number], rows, groups, layout, widths, is_reference)

    return Table(blocks.then(part), np.bincount(groups, counts).astype(np.int64)), list(surveys.values())


def _owners(surveys: list[_Survey]) -> list[str]:
    """A block with no rows that count has none."""
    return max((survey.owners for survey in surveys), key=len)


def _require_distinct(blocks: Blocks[Rows], ids: list[str]) -> None:
    """Equal ids meet in one partition."""
    hands = blocks.partitions
    keys = blocks.then(lambda _, rows: pa.table({"key": identities.key_of(rows, ids)}))
    dealt = keys.dealt(partial(cut, hand=f"hash(key) % {hands}", hands=hands), hands)
    dealt.gather(lambda parts: identities.check_key(pa.concat_tables(parts)[0], ids))
