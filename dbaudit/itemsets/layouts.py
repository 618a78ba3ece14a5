"""Tables with a row for each basket, whose items are spread over columns or joined in one cell."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.errors import InputError
from dbaudit.io import columns, dialects, lists, marks, texts
from dbaudit.runtime.arrays import Bools

FORMATS = ("one-hot", "categories", "wide")
PRESENT = ("true", "t", "1", "1.0", "yes", "y", "x")
ABSENT = ("false", "f", "0", "0.0", "no", "n", "", "?", "na", "nan")
NO_SEPARATOR = "none"

_EMPTY = ("", "?", "NA", "N/A", "#N/A", "NULL", "<NA>", "\\N", "nan", "NaN")
_LOOKED_AT = 2000  # rows


@dataclass(frozen=True)
class Layout:
    """How a source held the items that are now lists, so that `hide` can publish them in the same way."""

    format: str  # one of FORMATS, or joined
    schema: pa.Schema  # the columns that held them
    separator: str = ""

    def gather(self, table: pa.Table) -> pa.LargeListArray:
        names = self.schema.names
        if self.format == "joined":
            return lists.typed(lists.split_cells(texts.of(columns.plain(table[names[0]])), self.separator))
        if self.format == "one-hot":
            rows, places = np.nonzero(np.column_stack([_required_flags(table, name) for name in names]))
            return lists.with_items(np.bincount(rows, minlength=len(table)), self._flagged_items().take(places))
        cells = [_cells(table, name) for name in names]
        if self.format == "categories":
            cells = [pc.binary_join_element_wise(name, texts.of(c), "=") for name, c in zip(names, cells, strict=True)]
        kinds = {column.type for column in cells if column.null_count < len(column)}
        cells = [column.cast(next(iter(kinds))) if len(kinds) == 1 else texts.of(column) for column in cells]
        rows, places = np.nonzero(np.column_stack([column.is_valid() for column in cells]))
        every = pa.concat_arrays([column.combine_chunks() for column in cells])
        return lists.with_items(np.bincount(rows, minlength=len(table)), every.take(places * len(table) + rows))

    def spread(self, baskets: pa.ChunkedArray) -> dict[str, pa.Array | pa.ChunkedArray]:
        """The columns again. Items move up, so that no gap shows where one was deleted."""
        if self.format == "joined":
            return {self.schema.names[0]: pc.binary_join(texts.of(baskets), self.separator)}
        items, lengths = pc.list_flatten(baskets), pc.list_value_length(baskets).to_numpy()
        if self.format == "wide":
            starts = np.cumsum(lengths) - lengths
            places = [pa.array(starts + at, mask=lengths <= at) for at in range(lengths.max())]
            return {name: items.take(place) for name, place in zip(self.schema.names, places, strict=False)}
        flags = np.zeros((len(self.schema), len(baskets)), np.bool_)
        flags[pc.index_in(items, self._flagged_items()), np.repeat(np.arange(len(baskets)), lengths)] = True
        return {
            field.name: pa.array(column).cast(field.type if pa.types.is_integer(field.type) else pa.bool_())
            for field, column in zip(self.schema, flags, strict=True)
            if column.any()
        }

    def _flagged_items(self) -> pa.Array:
        return columns.as_labels(pa.array(self.schema.names))


def of(table: pa.Table, kind: str, others: Sequence[str]) -> Layout:
    """The layout `kind`, in which every column holds items but the `others`, and any that only counts the items."""
    names = [columns.require(table, name) for name in table.column_names if name not in others]
    if kind == "wide":
        names = [name for name in names if not _counts_items(table, name, names)]
    if not names:
        raise InputError("--basket and --exclude leave no column of items")
    return Layout(kind, table.select(names).schema)


def plain_to_see(table: pa.Table, others: Sequence[str]) -> Layout | None:
    """The layout of a table that has no column of items, if it has a plain one. A likely one is named in an error."""
    names = [columns.require(table, name, used=False) for name in table.column_names if name not in others]
    rest = [name for name in names if _flags(table, name) is None]
    if len(names) > 1 and not rest:
        return of(table, "one-hot", others)
    if len(names) - len(rest) > max(len(rest), 1):
        raise InputError(f"most columns are flags, one for each item; give --format one-hot {_excluding(rest)}")
    numbered = numbered_columns(names)
    if len(numbered) < 2 or marks.get(table, marks.NO_HEADER) or not _is_packed(table, numbered):
        return None
    if rest := [name for name in names if name not in numbered and not _counts_items(table, name, [name, *numbered])]:
        raise InputError(
            f"the columns {numbered[0]} to {numbered[-1]} hold items; give --format wide {_excluding(rest)}"
        )
    return of(table, "wide", others)


def _excluding(names: list[str]) -> str:
    return f"--exclude {shlex.quote(dialects.joined([names])[:-1])}"


def numbered_columns(names: Sequence[str]) -> list[str]:
    """The longest run of names such as Item 1, Item 2, or pandas' own 0, 1."""
    stems = {name: found[1] for name in names if (found := re.fullmatch(r"(\D*)\d+", name))}
    for stem, _ in Counter(stems.values()).most_common(1):
        run = [name for name in stems if stems[name] == stem]
        numbers = [int(name[len(stem) :]) for name in run]
        if numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(run))):
            return run
    return []


def _is_packed(table: pa.Table, names: list[str]) -> bool:
    """Whether the empty cells are all at the ends of rows, as where baskets of several sizes share a table."""
    filled = np.column_stack([_cells(table[:_LOOKED_AT], name).is_valid() for name in names])
    return bool(not filled.all() and np.all(filled[:, 1:] <= filled[:, :-1]))


def _counts_items(table: pa.Table, name: str, names: list[str]) -> bool:
    head = table[:_LOOKED_AT]
    if (
        name not in (names[0], names[-1])
        or len(names) < 3
        or not pa.types.is_integer((sizes := _cells(head, name)).type)
    ):
        return False
    filled = np.sum([_cells(head, other).is_valid() for other in names if other != name], axis=0)
    return bool(np.array_equal(sizes, filled) and np.ptp(filled))


def _cells(table: pa.Table, name: str) -> pa.ChunkedArray:
    """A column of items, with NULL where a cell is empty. pandas makes floats of integers that have gaps."""
    column = columns.plain(table[name])
    if columns.is_text(column.type):
        column = pc.utf8_ltrim_whitespace(column) if columns.untyped(table) else column
        column = pc.if_else(pc.is_in(column, pa.array(_EMPTY if columns.untyped(table) else [""])), None, column)
        return columns.as_labels(column) if columns.untyped(table) else column
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        is_whole = pc.all(pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))).as_py()
        return column.cast(pa.int64()) if is_whole else column
    return column


def _flags(table: pa.Table, name: str) -> Bools | None:
    """Which rows have the item that a column stands for, if all its cells say yes or no."""
    column = columns.plain(table[name])
    if pa.types.is_boolean(column.type):
        return np.asarray(column.fill_null(False))
    if pa.types.is_nested(column.type):
        return None
    distinct = pc.unique(column).drop_null()
    words = pc.utf8_lower(pc.utf8_trim_whitespace(texts.of(distinct)))
    is_present = pc.is_in(words, pa.array([*PRESENT, name.lower()]))
    if not pc.all(pc.or_(is_present, pc.is_in(words, pa.array(ABSENT))), min_count=0).as_py():
        return None
    return np.asarray(pc.is_in(column, distinct.filter(is_present)))


def _required_flags(table: pa.Table, name: str) -> Bools:
    """A column of flags, or of quantities."""
    if (flags := _flags(table, name)) is not None:
        return flags
    if columns.holds_numbers(table, name):
        quantities = np.nan_to_num(np.asarray(columns.numbers(table, [name])[0].cast(pa.float64(), safe=False)))
        is_an_id = len(table) > 4 and len(np.unique(quantities)) == len(table)
        if quantities.min() >= 0 and not is_an_id:
            return np.asarray(quantities > 0)
    raise InputError(f"column {name!r} holds neither flags nor quantities; if it is no item, give {_excluding([name])}")


def separator_in(cells: pa.ChunkedArray, *, one_row_each: bool, guessing: bool) -> str | None:
    """What joins several items in a cell, if that is plain. It is so only where each basket has a single row."""
    sample = cells[:_LOOKED_AT].drop_null().to_pylist()
    whole = {cell.strip() for cell in sample}
    for mark in ",;|" + " " * one_row_each:
        pieces = {cell: {piece.strip() for piece in cell.split(mark)} - {""} for cell in whole if mark in cell}
        if not (pieces := {cell: some for cell, some in pieces.items() if len(some) > 1}):
            continue
        uses = Counter(piece for some in pieces.values() for piece in some) + Counter(whole - pieces.keys())
        made_of_items = {cell for cell, some in pieces.items() if some <= whole}
        are_numbers = all(map(str.isdigit, uses))
        if one_row_each and guessing and max(uses.values()) > 1 and (mark != " " or are_numbers):
            return mark
        is_common = 10 * sum(cell.strip() in made_of_items for cell in sample) >= len(sample)
        if is_common or (one_row_each and (mark != " " or are_numbers or made_of_items)):
            raise InputError(
                f"the cell {min(made_of_items or pieces)[:60]!r} seems to hold several items; give --item-separator "
                f"{shlex.quote(mark)}, or --item-separator {NO_SEPARATOR} if it is one item"
            )
    return None
