"""The two sides of a question: the rows to judge and those of a reference, less their gaps and in their groups."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.errors import InputError
from dbaudit.io import sources, texts
from dbaudit.io.selection import Rows
from dbaudit.outliers import layout as layouts
from dbaudit.outliers.layout import Layout, PointChoices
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

    def choices(self, own: PointChoices, layout: Layout) -> PointChoices:
        """How to read it. It needs no id, and only the columns that are mined."""
        return own.but(id=[], row_numbers=True, keep=[], where=self.where, columns=layout.numeric, exclude=[])


class Side(NamedTuple):
    """The rows to judge, or those of the reference."""

    rows: Rows
    layout: Layout
    groups: Ints | None = None


@contextmanager
def naming_the_reference(is_reference: bool = True) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not is_reference:
            raise
        raise InputError(f"in the reference, {error}".replace("--where", "--reference-where")) from error


def read_reference(
    reference: Reference, source: sources.Source, choices: PointChoices, con: sources.Connection | None, layout: Layout
) -> Side:
    is_other_table = reference.source is not None or reference.table is not None
    if reference.source is None and reference.table and not sources.path_of(source, con):
        reference = reference._replace(source=reference.table, table=None)
    by_position = choices.columns is None and layout.numeric[:1] in (["column1"], ["vector"]) and layout.ids == ["row"]
    wanted = reference.choices(choices, layout)
    wanted = wanted.but(columns=None, exclude=choices.exclude) if by_position else wanted
    wanted = wanted.but(table=reference.table, query=None) if is_other_table else wanted
    with naming_the_reference():
        rows, found = layouts.read(source if reference.source is None else reference.source, wanted, con)
        if [name.strip().lower() for name in found.numeric] != [name.strip().lower() for name in layout.numeric]:
            raise InputError(
                f"the columns are {', '.join(found.numeric[:20])}, "
                f"and the source's are {', '.join(layout.numeric[:20])}"
            )
        rows = without_gaps(rows, rows.table[0], found, choices.nulls)[0]
        require_some(len(rows.table))
    return Side(rows, found)


def grouped(sides: list[Side], neighbours: int) -> tuple[Bools, list[Side]]:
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
        Side(side.rows.only(is_judged[each]), side.layout, renumbered[each[is_judged[each]]])
        for side, each in zip(sides, groups, strict=True)
    ]
    return is_judged[groups[0]], kept


def _codes(values: pa.Array) -> Ints:
    return np.asarray(pc.dictionary_encode(values, null_encoding="encode").indices, np.int64)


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


def require_enough(rows: int, neighbours: int | None, *, in_reference: bool) -> None:
    """`rows` are those among which neighbours are sought."""
    if neighbours and neighbours > rows - (not in_reference):
        bound = "at most the number of rows in the reference" if in_reference else "under the number of rows"
        raise InputError(f"--neighbours must be {bound}, {rows:,}")


def require_same_width(own: int, in_reference: int) -> None:
    if own != in_reference:
        raise InputError(f"a row of the reference has {in_reference:,} values, and one of the source {own:,}")
