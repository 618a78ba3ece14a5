"""Which of a source's columns identify a row, which are mined, and which are only carried into the result."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.choices import Metric, Nulls, Scale
from dbaudit.errors import InputError, NoRows
from dbaudit.io import columns as io_columns
from dbaudit.io import gaps, lookalikes, marks, selection, sources
from dbaudit.io.selection import Names, RowChoices, Rows, Selection
from dbaudit.outliers import vectors

Features = Mapping[str, str] | Names  # names and their expressions, or texts such as "hour=hour(paid_at)"


@dataclass(frozen=True)
class Layout:
    """The columns of a result, in this order."""

    ids: list[str]
    columns: list[str]
    kept: list[str]  # starts with the categories and the columns that make the groups
    vectors: list[str] = field(default_factory=list)  # lists of numbers, which are mined and are not in a result
    categories: list[str] = field(default_factory=list)
    by: list[str] = field(default_factory=list)

    @property
    def numeric(self) -> list[str]:
        return [*self.columns, *self.vectors]

    @property
    def names(self) -> list[str]:
        return [*self.ids, *self.columns, *self.kept]


class PointChoices(RowChoices, frozen=True):
    """How to read a source of points, before any table is seen. calls/keywords.py says what each choice means."""

    id: list[str] = msgspec.field(default_factory=list, name="id_columns")
    row_numbers: bool = msgspec.field(default=False, name="rows_are_numbered")
    columns: list[str] | None = msgspec.field(default=None, name="mined_columns")
    exclude: list[str] = msgspec.field(default_factory=list, name="excluded_columns")
    keep: list[str] = msgspec.field(default_factory=list, name="carried_columns")
    features: dict[str, str] = msgspec.field(default_factory=dict, name="expressions")
    scale: Scale = msgspec.field(default="none", name="scaling_method")
    nulls: Nulls = msgspec.field(default="error", name="gap_rule")
    metric: Metric = msgspec.field(default="euclidean", name="distance_measure")
    categories: list[str] = msgspec.field(default_factory=list, name="category_columns")
    by: list[str] = msgspec.field(default_factory=list, name="group_columns")

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        if keywords.get("id") is not None and keywords.get("row_numbers"):
            raise InputError("give --id or --row-numbers, not both")
        metric = keywords.get("metric", "euclidean")
        if metric != "euclidean" and keywords.get("categories"):
            raise InputError(f"--categories adds to a Euclidean distance, so it does not go with the metric {metric}")
        if metric == "haversine" and keywords.get("scale", "none") != "none":
            raise InputError("haversine measures kilometres on the Earth, so it takes no --scale")
        return super().of({**keywords, "features": _features(keywords.get("features"))})

    @property
    def ids(self) -> list[str]:
        """The id columns, of which there are none for row numbers."""
        return [] if self.row_numbers else self.id or ["id"]

    def selection(self, con: sources.Connection | None = None) -> Selection:
        return Selection.of(self, [*self.ids, *self.categories, *self.by], con)

    @property
    def stored(self) -> list[str]:
        """The columns to mine that are named, and are not features."""
        return [name for name in self.columns or () if name not in self.features]

    @property
    def labels(self) -> list[str]:
        """The stored columns whose values are only compared, and are not taken as numbers."""
        return [name for name in (*self.categories, *self.by) if name not in self.features]

    @property
    def needed(self) -> list[str] | None:
        return None if self.columns is None else [*self.ids, *self.stored, *self.keep, *self.exclude, *self.labels]

    def counts_rows(self, table: pa.Table) -> bool:
        """Whether rows go by their numbers, as those of a matrix do unless an id is named."""
        return not self.ids or (not self.id and marks.get(table, marks.NO_HEADER) == "memory")

    def resolve(self, table: pa.Table) -> Layout:
        """The names as `table`, which has the features' columns too, spells them."""
        advice = "" if self.id else " to identify rows; give --id or --row-numbers"
        ids = [io_columns.require(table, name, advice) for name in self.ids if not self.counts_rows(table)]
        categories, by, kept = (
            [io_columns.require(table, name) for name in names] for names in (self.categories, self.by, self.keep)
        )
        kept = [*categories, *by, *kept]
        left_out = {io_columns.require(table, name, used=False) for name in self.exclude} | {*categories, *by}
        if self.columns is None:  # a column called id, or a pandas index, is never mined unless it is named
            inputs = selection.named(table.column_names, list(self.features.values()))
            left_out |= {*ids, *kept, io_columns.find(table, "id") or "", *io_columns.index_names(table)}
            left_out |= {name for name in inputs if not io_columns.holds_numbers(table, name)}
        named = table.column_names if self.columns is None else self.columns
        wanted = [io_columns.require(table, name, used=False) for name in named]
        columns = [io_columns.require(table, name) for name in wanted if name not in left_out]
        columns += [name for name in self.features if name not in (*columns, *categories, *by)]
        if not columns and not categories:
            raise InputError("there is no column to mine")
        ids = ids or ["row"]
        lists = [name for name in columns if vectors.holds_them(table[name])]
        kept = [name for name in dict.fromkeys(kept) if name not in (*ids, *columns)]
        layout = Layout(ids, [name for name in columns if name not in lists], kept, lists, categories, by)
        if self.metric == "haversine" and (len(columns) != 2 or lists):
            raise InputError(
                f"haversine needs two columns, the latitude and then the longitude, not {', '.join(columns[:9])}; "
                "name them with --columns"
            )
        if len({name.lower() for name in (*layout.names, *lists)}) < len(layout.names) + len(lists):
            raise InputError(f"each mined column may be named once, and none may be the id column {ids[0]!r}")
        return layout


def _features(given: Features | None) -> dict[str, str]:
    if isinstance(given, Mapping):
        return {str(name): str(text) for name, text in given.items()}
    features = {}
    for text in io_columns.listed(given):
        if (
            not (parts := re.fullmatch(r"\s*([^=<>!()]*[^=<>!()\s])\s*=(.*\S.*)", text, re.DOTALL))
            or parts[1] in features
        ):
            raise InputError(f"--feature needs a new name and an expression, as in hour=hour(paid_at), not {text!r}")
        features[parts[1]] = parts[2]
    return features


def read(source: sources.Source, choices: PointChoices, con: sources.Connection | None = None) -> tuple[Rows, Layout]:
    """A table with just the layout's columns, typed."""
    chosen, expressions = choices.selection(con), list(choices.features.values())
    expect = [*(choices.ids or ["id"]), *choices.stored, *choices.exclude, *choices.keep, *choices.labels]
    if not (expect[1:] or choices.id or choices.columns or choices.where or choices.query or expressions):
        source = vectors.if_wide_matrix(source)
    table = chosen.load(source, expect, choices.needed, expressions)
    rows = chosen.filtered(gaps.restored(table) if choices.counts_rows(table) else table)
    table = rows.table
    for name, values in zip(choices.features, _evaluated(chosen, table, expressions), strict=True):
        table = table.drop_columns(io_columns.find(table, name) or []).append_column(name, values)
    layout = choices.resolve(table)
    if not table.num_rows:
        raise NoRows("the table has no rows")

    plain = [name for name in layout.columns if name not in choices.features]
    try:
        typed = dict(zip(plain, io_columns.numbers(table, plain, chosen.decimal), strict=True))
    except io_columns.NotNumbers as error:
        raise InputError(f"{error}; leave it out with --exclude {shlex.quote(error.column)}") from error
    if not choices.counts_rows(table):
        typed |= {name: io_columns.labels(table, name) for name in layout.ids}
    else:
        typed["row"] = np.arange(1, table.num_rows + 1) if rows.lines is None else rows.lines
    typed |= {name: io_columns.carried(table[name]) for name in layout.kept if io_columns.untyped(table)}
    typed |= {
        name: _as_labels(table, name) for name in (*layout.categories, *layout.by) if name not in choices.features
    }
    typed |= {name: vectors.as_lists(table[name], name) for name in layout.vectors}
    columns = {
        name: typed[name] if name in typed else io_columns.plain(table[name])
        for name in (*layout.names, *layout.vectors)
    }
    return Rows(pa.table(columns), rows.lines), layout


def _as_labels(table: pa.Table, name: str) -> pa.ChunkedArray:
    """A column of categories or groups. The Unicode forms of a text are one value, as they are one item."""
    column = io_columns.labels(table, name)
    if not io_columns.is_text(column.type):
        return column
    values = lookalikes.composed(distinct := pc.unique(column))
    lookalikes.mention(pc.unique(values).drop_null(), f"a feature such as lower({name}) would merge them")
    return column if values is distinct else pc.take(values, pc.index_in(column, distinct))


def _evaluated(chosen: Selection, table: pa.Table, expressions: Sequence[str]) -> list[pa.ChunkedArray]:
    return chosen.evaluate(table, expressions, "--feature") if expressions else []
