"""The user's baskets in the form they were given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.choices import BlankLines, Format
from dbaudit.io import columns, lists
from dbaudit.io.selection import RowChoices, Selection
from dbaudit.itemsets import spellings
from dbaudit.itemsets.coding import encoded
from dbaudit.itemsets.layouts import Layout
from dbaudit.runtime.arrays import Bools, Int32s

Items = Sequence[str | int] | str | int


class BasketChoices(RowChoices, frozen=True):
    """How to read a source of baskets. calls/keywords.py says what each choice means."""

    basket: list[str] = msgspec.field(default_factory=list, name="basket_columns")
    item: str | None = msgspec.field(default=None, name="item_column")
    label: str | None = msgspec.field(default=None, name="label_column")
    ignore_items: list[str] = msgspec.field(default_factory=list, name="ignored_items")
    exclude: list[str] = msgspec.field(default_factory=list, name="excluded_columns")
    item_separator: str | None = msgspec.field(default=None, name="mark_between_items")
    format: Format | None = msgspec.field(default=None, name="layout")
    blank_lines: BlankLines | None = msgspec.field(default=None, name="blank_line_rule")


@dataclass(frozen=True)
class Form:
    """`long`, a row an item; or a row a basket, as `lists`, `fimi` or `baskets`."""

    kind: str
    table: pa.Table
    item: str
    basket: Sequence[str] = ()
    label: str | None = None
    ignored: Sequence[str] = ()
    composes: bool = True  # whether the Unicode forms of a text are one item
    untyped: bool = False  # whether its other columns are still the text that was read
    context: pa.Table | None = None  # more columns of the same rows, typed for expressions
    layout: Layout | None = None  # how the source held the items, if not as lists
    source_rows: pa.Array | None = None  # the source's row for each of these, if a row was split into its items

    @property
    def may_be_empty(self) -> bool:
        """Whether a basket with no item would still be seen in a file of this form."""
        return self.kind == "lists" and (self.layout is None or self.layout.format == "one-hot" or bool(self.basket))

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


def heeded(form: Form, names: pa.Array) -> Bools:
    """For each entry, whether its item is among the `names`, as an ignored one is not."""
    if not form.ignored:
        return np.ones(len(form.owners), np.bool_)
    distinct, places = encoded(form.entries())
    return np.asarray(spellings.codes_of(distinct, names)[places] >= 0)
