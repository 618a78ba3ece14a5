"""The user's baskets in the form they were given: selected, typed and checked."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.arrays import Bools, Int32s
from dbaudit.errors import InputError, NoRows, require_choice
from dbaudit.io import columns, files, lists, sources
from dbaudit.io.selection import Names, Rows, Selecting, Selection
from dbaudit.itemsets.coding import encoded

_ADVICE = "; name the columns with --basket and --item, or give --format baskets for one basket a line"


class Reading(Selecting, total=False):
    """How to read a source of baskets."""

    basket: Names | None  # long form: the column or columns that identify a basket
    item: str | None  # long form: the column of items. Or a list column
    label: str | None  # long form: a column that names the items
    ignore_items: Sequence[Any] | str | None
    format: str | None  # "fimi" or "baskets", for a text file with a basket a line
    blank_lines: str | None  # in such a file, "count" them as empty baskets or "skip" them


@dataclass(frozen=True)
class Form:
    """`long`, a row an item; or a row a basket, as `lists`, `fimi` or `baskets`."""

    kind: str
    table: pa.Table
    item: str
    basket: Sequence[str] = ()
    label: str | None = None
    ignored: Sequence[str] = ()
    untyped: bool = False  # whether its other columns are still the text that was read
    context: pa.Table | None = None  # more columns of the same rows, typed for expressions

    def entries(self) -> pa.ChunkedArray:
        """Every item, repeats included, in the source's order."""
        return self.table[self.item] if self.kind == "long" else pc.list_flatten(self.table[self.item])

    def lengths(self) -> Any:
        return pc.list_value_length(self.table[self.item]).to_numpy()

    @cached_property
    def owners(self) -> Int32s:
        """The number of each entry's basket. Baskets are numbered as they first appear."""
        if self.kind != "long":
            return np.repeat(np.arange(self.table.num_rows, dtype=np.int32), self.lengths())
        numbers = encoded(self.table[self.basket[0]])[1]
        for name in self.basket[1:]:
            numbers = encoded(pa.array(numbers.astype(np.int64) << 32 | encoded(self.table[name])[1]))[1]
        return numbers

    def ids(self) -> pa.Table:
        """Each basket's id columns or, with none, its number from 1."""
        if not self.basket:
            return pa.table({"basket": np.arange(1, self.table.num_rows + 1)})
        ids = self.table.select(self.basket)
        return ids.filter(np.diff(np.maximum.accumulate(self.owners), prepend=-1) > 0) if self.kind == "long" else ids

    def only(self, kept: Bools) -> "Form":
        """With just these entries."""
        if self.kind == "long":
            context = None if self.context is None else self.context.filter(kept)
            return replace(self, table=self.table.filter(kept), context=context)
        lengths, kind = np.bincount(self.owners[kept], minlength=self.table.num_rows), self.table[self.item].type
        large = pa.types.is_large_list(kind) and self.kind == "lists"
        column = lists.with_items(lengths, self.entries().filter(kept)).cast(
            kind if large else pa.list_(kind.value_type)
        )
        return replace(self, table=columns.replaced(self.table, self.item, column))

    def holds(self, condition: str, option: str) -> Bools:
        """For each row, whether it meets one of the conditions that the form was read with."""
        assert self.context is not None
        context = self.context
        if self.item in context.column_names:
            context = columns.replaced(context, self.item, self.table[self.item])
        return Selection(()).holds(context, condition, option)


def is_ignored(items: pa.Array, ignored: Sequence[str]) -> Bools:
    """For distinct items, whether each is named. Tonight's data may well lack one, so that is only a warning."""
    if not ignored:
        return np.zeros(len(items), np.bool_)
    spellings, named = pc.utf8_trim_whitespace(items.cast(pa.string())), pa.array([name.strip() for name in ignored])
    if absent := named.filter(pc.invert(pc.is_in(named, spellings))).to_pylist():
        logging.getLogger("dbaudit").warning("--ignore-items names %s, which no basket has", repr(absent)[1:-1])
    return np.asarray(pc.is_in(spellings, named))


def mention_lookalikes(items: pa.Array) -> None:
    """Distinct items that differ only by case or outer spaces may be one that was mistyped, or two product codes."""
    if columns.is_text(items.type):
        keys = pc.utf8_lower(pc.utf8_trim_whitespace(items))
        if len(pc.unique(keys)) < len(keys):
            alike = items.filter(pc.equal(keys, pc.value_counts(keys).sort("descending", by="counts")[0]["values"]))
            logging.getLogger("dbaudit").warning(
                "%.80r and %.80r differ only by case or spaces, and count apart; `itemsets profile` finds such items",
                *alike[:2].to_pylist(),
            )


def heeded(form: Form, names: pa.Array) -> Bools:
    """For each entry, whether its item is among the `names`, as an ignored one is not."""
    if not form.ignored:
        return np.ones(len(form.owners), np.bool_)
    return np.asarray(pc.is_in(columns.plain(form.entries()), names))


def read(source: sources.Source, reading: Reading, keep: Sequence[str] = (), conditions: Sequence[str] = ()) -> Form:
    """The form has the columns `keep` too, and can tell which rows meet the `conditions`."""
    chosen, item = selection_of(reading), reading.get("item")
    path, kind = sources.path_of(source, chosen.con), reading.get("format")
    if kind is not None:
        require_choice("--format", kind, ("baskets", "fimi"))
        if path is None:
            raise InputError("--format is for text files")
    if path and (kind := kind or ("fimi" if files.extension(files.parts(path)[0]) == ".dat" else None)):
        rows, reading = chosen.narrow(_lines(path, kind, reading.get("blank_lines"))), reading | {"item": "items"}
    else:
        try:
            rows = chosen.read(source, [item or "item", item or "items"], [*needed_by(reading), *keep], conditions)
        except InputError as error:
            if path and not (reading.get("basket") or item) and "header" in str(error):
                raise InputError(f"{error}. If the file has one basket a line, give --format baskets") from error
            raise
    form = of_rows(rows, reading)
    context = chosen.typed(rows.table, conditions).append_column("dbaudit row", [pa.nulls(len(rows.table))])
    form = replace(form, untyped=columns.untyped(rows.table))
    return replace(form, kind=kind or form.kind, ignored=ignored_by(reading), context=context if conditions else None)


def selection_of(reading: Reading) -> Selection:
    return Selection.of([*columns.listed(reading.get("basket") or "basket"), reading.get("item") or "item"], reading)


def needed_by(reading: Reading) -> list[str]:
    return [*selection_of(reading).labels, *columns.listed(reading.get("label"))]


def ignored_by(reading: Reading) -> list[str]:
    return [str(name) for name in columns.listed(reading.get("ignore_items"))]


def _lines(path: Path, kind: str, blank_lines: str | None) -> pa.Table:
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
    return pa.table({"items": lists.typed(rows.filter(filled) if blank_lines == "skip" else rows)})


def _require_filled(rows: Rows, column: pa.ChunkedArray, name: str) -> None:
    gaps = pc.is_null(column, nan_is_null=True) if column.null_count or pa.types.is_floating(column.type) else None
    if gaps is not None and (at := pc.index(gaps, True).as_py()) >= 0:
        raise InputError(f"column {name!r} is NULL in row {rows.line(at)}; fill it, or leave it out with --where")


def of_rows(rows: Rows, reading: Reading) -> Form:
    data, basket, item, label = (
        rows.table,
        columns.listed(reading.get("basket")),
        reading.get("item"),
        reading.get("label"),
    )
    item = columns.require(data, item or columns.find(data, "item", "items") or "item", _ADVICE)
    if not data.num_rows:
        raise NoRows("the source has no baskets")
    found = [name for given in basket or ["basket"] if (name := columns.find(data, given))]
    listed = columns.is_text(data[item].type) and str(data[item][0].as_py()).lstrip().startswith("[")
    if lists.is_list(data[item].type) or (listed and (not found or item.lower() == "items")):
        if columns.find(data, "count") and columns.find(data, "support"):
            raise InputError("the source has items, count and support, as itemsets do; for rules, give --from-itemsets")
        if label:
            raise InputError("--label needs a table with a row for each item")
        column = lists.typed(lists.parse_cells(data[item])) if listed else data[item]
        form = Form("lists", columns.replaced(data, item, column).replace_schema_metadata(), item, found)
        _require_filled(rows, form.table[item], item)
        if form.entries().null_count:
            line = rows.line(form.owners[pc.index(pc.is_null(form.entries()), True).as_py()].item())
            raise InputError(f"the list {item!r} in row {line} holds a NULL item; remove or fill it")
        return form

    ids = [columns.require(data, name, _ADVICE) for name in basket or ["basket"]]
    if len({*ids, item}) <= len(ids):
        raise InputError("--basket and --item must be different columns")
    items = (
        columns.as_labels(pc.utf8_ltrim_whitespace(data[item])) if columns.untyped(data) else columns.plain(data[item])
    )
    for name, column in ({name: columns.labels(data, name) for name in ids} | {item: items}).items():
        _require_filled(rows, column, name)
        data = columns.replaced(data, name, column)
    return Form("long", data.replace_schema_metadata(), item, ids, label and columns.require(data, label))
