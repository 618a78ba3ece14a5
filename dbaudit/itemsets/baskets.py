"""The user's baskets, in any of their forms, as sets of item codes."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import threads
from dbaudit.arrays import Int32s, Ints
from dbaudit.errors import InputError, require_choice
from dbaudit.io import columns, files, lists, sources
from dbaudit.itemsets.kernels import sets
from dbaudit.itemsets.kernels.sets import Sets

_MOST_ENTRIES = 700_000_000  # the miner's tables are addressed with 32 bits


class Reading(TypedDict, total=False):
    """How to read a source of baskets."""

    basket: str | None  # long form: the column of basket ids
    item: str | None  # long form: the column of items. Or a list column
    format: str | None  # "fimi" or "baskets", for a text file with a basket a line
    blank_lines: str | None  # in such a file, "count" them as empty baskets or "skip" them
    table: str | None
    con: sources.Connection | None


@dataclass(frozen=True)
class Baskets:
    sets: Sets  # each item once
    names: pa.Array  # the item of each code, ascending
    supports: Ints  # how many baskets hold each

    @property
    def size(self) -> int:
        return self.sets.size


@dataclass(frozen=True)
class Form:
    """A source as it was given: `long`, a row an item; or a row a basket, as `lists`, `fimi` or `baskets`."""

    kind: str
    table: pa.Table
    item: str
    basket: str | None = None

    def entries(self) -> pa.ChunkedArray:
        """Every item, repeats included, in the source's order."""
        return self.table[self.item] if self.kind == "long" else pc.list_flatten(self.table[self.item])

    def owners(self) -> Int32s:
        """The number of each entry's basket."""
        if self.kind == "long":
            return encoded(self.table[self.basket])[1]
        return np.repeat(np.arange(self.table.num_rows, dtype=np.int32), pc.list_value_length(self.table[self.item]))


def encoded(values: pa.ChunkedArray | pa.Array) -> tuple[pa.Array, Int32s]:
    """The distinct values, and each value's place among them."""
    if pa.types.is_null(values.type):
        values = values.cast(pa.string())
    if pa.types.is_nested(values.type):
        raise InputError(f"items and basket ids must be plain values, not {values.type}")
    if isinstance(values.type, pa.BaseExtensionType):
        values = values.cast(values.type.storage_type)
    coded = pc.dictionary_encode(columns.plain(values))
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    return coded.dictionary, np.require(coded.indices.to_numpy(), np.int32, ["C", "W"])


def places_in(values: pa.ChunkedArray | pa.Array, names: pa.Array) -> Int32s | None:
    """Each value's place among the ascending `names`, or None if one is not there."""
    places = np.empty(len(values), np.int32)

    def fill(span: tuple[int, int]) -> bool:
        found = pc.index_in(values[slice(*span)], names)
        if not found.null_count:
            places[slice(*span)] = found.to_numpy()
        return not found.null_count

    return places if all(threads.run(fill, threads.spans(len(values), 1 << 19))) else None


def _lines(path: Path, kind: str, blank_lines: str | None) -> Form:
    parts = []
    for part in files.parts(path):
        with files.reading(part):
            content = files.text(part)
            if content.strip():
                parts.append(
                    lists.split_words(lists.lines_of(content)) if kind == "fimi" else lists.split_fields(content)
                )
    if not parts:
        raise InputError(f"{path} has no baskets")
    rows = pa.concat_arrays(parts)
    filled = pc.greater(pc.list_value_length(rows), 0)
    if blank_lines is not None:
        require_choice("--blank-lines", blank_lines, ("count", "skip"))
    elif kind == "baskets" and (line := pc.index(filled, False).as_py()) >= 0:
        raise InputError(
            f"{path}: line {line + 1} is blank, and an empty basket would lower every support; "
            "give --blank-lines skip or --blank-lines count"
        )
    return Form(kind, pa.table({"items": lists.typed(rows.filter(filled) if blank_lines == "skip" else rows)}), "items")


def _require_filled(column: pa.ChunkedArray, name: str) -> None:
    gaps = pc.is_null(column, nan_is_null=True) if column.null_count or pa.types.is_floating(column.type) else None
    if gaps is not None and (at := pc.index(gaps, True).as_py()) >= 0:
        raise InputError(f"column {name!r} is NULL in row {at + 1}; remove or fill it")


def read_form(
    source: sources.Source,
    basket: str | None = None,
    item: str | None = None,
    format: str | None = None,
    blank_lines: str | None = None,
    table: str | None = None,
    con: sources.Connection | None = None,
) -> Form:
    path = sources.path_of(source, con)
    if format is not None:
        require_choice("--format", format, ("baskets", "fimi"))
        if path is None:
            raise InputError("--format is for text files")
    if path and (format or files.extension(files.parts(path)[0]) == ".dat"):
        return _lines(path, format or "fimi", blank_lines)

    advice = "; name the columns with --basket and --item, or give --format baskets for one basket a line"
    try:
        data = sources.read(source, table, con, [item or "item", item or "items"])
    except InputError as error:
        if path and not (basket or item) and ("header" in str(error)):
            raise InputError(f"{error}. If the file has one basket a line, give --format baskets") from error
        raise
    item = columns.require(data, item or columns.find(data, "item", "items") or "item", advice)
    if not data.num_rows:
        raise InputError("the source has no baskets")
    text, own = columns.untyped(data), columns.find(data, basket or "basket")
    if lists.is_list(data[item].type) or (
        columns.is_text(data[item].type)
        and str(data[item][0].as_py()).lstrip().startswith("[")
        and (own is None or item.lower() == "items")
    ):
        column = lists.typed(lists.parse_cells(data[item])) if columns.is_text(data[item].type) else data[item]
        form = Form(
            "lists", data.set_column(data.column_names.index(item), item, column).replace_schema_metadata(), item, own
        )
        _require_filled(form.table[item], item)
        if form.entries().null_count:
            row = pc.list_parent_indices(form.table[item])[pc.index(pc.is_null(form.entries()), True).as_py()]
            raise InputError(f"the list {item!r} in row {row.as_py() + 1} holds a NULL item; remove or fill it")
        return form

    own = columns.require(data, basket or "basket", advice)
    if own == item:
        raise InputError("--basket and --item must be different columns")
    items = columns.as_labels(pc.utf8_ltrim_whitespace(data[item])) if text else columns.plain(data[item])
    for name, column in ((own, columns.labels(data, own)), (item, items)):
        _require_filled(column, name)
        data = data.set_column(data.column_names.index(name), name, column)
    return Form("long", data.replace_schema_metadata(), item, own)


def encode(form: Form) -> Baskets:
    distinct, places = encoded(form.entries())
    if len(places) > _MOST_ENTRIES:
        raise InputError(f"the source has {len(places):,} items in all, and the limit is {_MOST_ENTRIES:,}")
    if form.kind == "long":
        raw = sets.grouped(form.owners(), places, 0)
    else:
        raw = Sets(sets.starts_of(pc.list_value_length(form.table[form.item]).to_numpy()), places)
    order = pc.sort_indices(distinct).to_numpy()
    tidied, supports = sets.tidy(raw, np.argsort(order).astype(np.int32), len(distinct))
    return Baskets(tidied, distinct.take(order), supports)


def of_lists(column: pa.Array | pa.ChunkedArray) -> Baskets:
    return encode(Form("lists", pa.table({"items": column}), "items"))


def read(source: sources.Source, reading: Reading) -> Baskets:
    return encode(read_form(source, **reading))


def as_lists(coded: Sets, names: pa.Array | None = None) -> pa.ListArray:
    """Sets as an Arrow list column, of codes or of their names."""
    return pa.ListArray.from_arrays(
        coded.starts.astype(np.int32), coded.items if names is None else names.take(coded.items)
    )
