"""Which of a source's columns identify a row, which are mined, and which are only carried into the result."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit.errors import InputError, NoRows
from dbaudit.io import columns as io_columns
from dbaudit.io import marks, selection, sources
from dbaudit.io.selection import Names, Rows, Selection

Features = Mapping[str, str] | Names  # names and their expressions, or texts such as "hour=hour(paid_at)"


@dataclass(frozen=True)
class Layout:
    """The columns of a result, in this order."""

    ids: list[str]
    columns: list[str]
    kept: list[str]

    @property
    def names(self) -> list[str]:
        return [*self.ids, *self.columns, *self.kept]


@dataclass(frozen=True)
class Wishes:
    """The user's options, before any table is seen."""

    ids: list[str]  # none, for row numbers
    named_id: bool
    columns: list[str] | None
    exclude: list[str]
    keep: list[str]
    features: dict[str, str]
    selection: Selection

    @classmethod
    def of(
        cls,
        id: Names | None = None,
        row_numbers: bool = False,
        columns: Names | None = None,
        exclude: Names | None = None,
        keep: Names | None = None,
        features: Features | None = None,
        **selecting: Any,
    ) -> "Wishes":
        if id and row_numbers:
            raise InputError("give --id or --row-numbers, not both")
        ids = [] if row_numbers else io_columns.listed(id or "id")
        chosen = None if columns is None else io_columns.listed(columns)
        others = io_columns.listed(exclude), io_columns.listed(keep)
        return cls(ids, bool(id), chosen, *others, _features(features), Selection(ids, **selecting))

    @property
    def stored(self) -> list[str]:
        """The columns to mine that are named, and are not features."""
        return [name for name in self.columns or () if name not in self.features]

    @property
    def needed(self) -> list[str] | None:
        return None if self.columns is None else [*self.ids, *self.stored, *self.keep, *self.exclude]

    def counts_rows(self, table: pa.Table) -> bool:
        """Whether rows go by their numbers, as those of a matrix do unless an id is named."""
        return not self.ids or (not self.named_id and marks.get(table, marks.NO_HEADER) == "memory")

    def resolve(self, table: pa.Table) -> Layout:
        """The names as `table`, which has the features' columns too, spells them."""
        advice = "" if self.named_id else " to identify rows; give --id or --row-numbers"
        ids = [io_columns.require(table, name, advice) for name in self.ids if not self.counts_rows(table)]
        kept = [io_columns.require(table, name) for name in self.keep]
        left_out = {io_columns.require(table, name, used=False) for name in self.exclude}
        if self.columns is None:  # a column called id, or a pandas index, is never mined unless it is named
            inputs = selection.named(table.column_names, list(self.features.values()))
            left_out |= {*ids, *kept, io_columns.find(table, "id") or "", *io_columns.index_names(table)}
            left_out |= {"__index_level_0__"}
            left_out |= {name for name in inputs if not io_columns.holds_numbers(table, name)}
        named = table.column_names if self.columns is None else self.columns
        wanted = [io_columns.require(table, name, used=False) for name in named]
        columns = [io_columns.require(table, name) for name in wanted if name not in left_out]
        columns += [name for name in self.features if name not in columns]
        if not columns:
            raise InputError("there is no column to mine")
        ids = ids or ["row"]
        layout = Layout(ids, columns, [name for name in dict.fromkeys(kept) if name not in (*ids, *columns)])
        if len({name.lower() for name in layout.names}) < len(layout.names):
            raise InputError(f"each mined column may be named once, and none may be the id column {ids[0]!r}")
        return layout


def _features(given: Features | None) -> dict[str, str]:
    if isinstance(given, Mapping):
        return dict(given)
    features = {}
    for text in io_columns.listed(given):
        if (
            not (parts := re.fullmatch(r"\s*([^=<>!()]*[^=<>!()\s])\s*=(.*\S.*)", text, re.DOTALL))
            or parts[1] in features
        ):
            raise InputError(f"--feature needs a new name and an expression, as in hour=hour(paid_at), not {text!r}")
        features[parts[1]] = parts[2]
    return features


def read(source: sources.Source, wishes: Wishes) -> tuple[Rows, Layout]:
    """A table with just the layout's columns, typed."""
    chosen, expressions = wishes.selection, list(wishes.features.values())
    expect = [*(wishes.ids or ["id"]), *wishes.stored, *wishes.exclude, *wishes.keep]
    rows = chosen.filtered(chosen.load(source, expect, wishes.needed, expressions))
    table = rows.table
    for name, values in zip(wishes.features, _evaluated(chosen, table, expressions), strict=True):
        table = table.drop_columns(io_columns.find(table, name) or []).append_column(name, values)
    layout = wishes.resolve(table)
    if not table.num_rows:
        raise NoRows("the table has no rows")

    plain = [name for name in layout.columns if name not in wishes.features]
    try:
        typed = dict(zip(plain, io_columns.numbers(table, plain, chosen.decimal), strict=True))
    except io_columns.NotNumbers as error:
        raise InputError(f"{error}; leave it out with --exclude {shlex.quote(error.column)}") from error
    if not wishes.counts_rows(table):
        typed |= {name: io_columns.labels(table, name) for name in layout.ids}
    else:
        typed["row"] = np.arange(1, table.num_rows + 1) if rows.lines is None else rows.lines
    typed |= {name: io_columns.carried(table[name]) for name in layout.kept if io_columns.untyped(table)}
    columns = {name: typed[name] if name in typed else io_columns.plain(table[name]) for name in layout.names}
    return Rows(pa.table(columns), rows.lines), layout


def _evaluated(chosen: Selection, table: pa.Table, expressions: Sequence[str]) -> list[pa.ChunkedArray]:
    return chosen.evaluate(table, expressions, "--feature") if expressions else []
