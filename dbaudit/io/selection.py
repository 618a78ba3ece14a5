"""Which rows of a source count, and what the user's expressions make of them. Every command reads through this."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, get_args, get_origin

import duckdb
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.choices import DecimalMark
from dbaudit.database import failures, queries, stages
from dbaudit.errors import InputError, NoRows
from dbaudit.io import columns, connections, databases, encodings, files, marks, sources, zones
from dbaudit.records import Record
from dbaudit.runtime.arrays import Bools, Ints

Names = Sequence[str] | str

_LINE = "dbaudit line"
_NOTHING = "dbaudit nothing"  # A table with no column would lose its number of rows.
_TIMES = {
    r"^\d{4}-\d\d-\d\d$": "DATE",
    r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?$": "TIMESTAMP",
    r"^\d\d:\d\d:\d\d$": "TIME",
}


class RowChoices(Record, frozen=True):
    """How to get at a source's rows. A job with no snapshot stores them, under names that no keyword can change."""

    table: str | None = msgspec.field(default=None, name="table_name")
    query: str | None = msgspec.field(default=None, name="select_statement")
    where: str | None = msgspec.field(default=None, name="row_condition")
    decimal: DecimalMark | None = msgspec.field(default=None, name="decimal_mark")
    no_header: bool | None = msgspec.field(default=None, name="first_row_is_data")
    as_in_format_1: bool = False  # Those jobs saw times in the machine's zone, and kept Unicode forms apart.

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """From the keywords of a public function, where a list of names may also be a single name."""
        chosen: dict[str, Any] = {}
        for field in msgspec.structs.fields(cls):
            if (value := keywords.get(field.name)) is not None:
                is_a_list = any(get_origin(kind) is list for kind in (field.type, *get_args(field.type)))
                chosen[field.name] = columns.listed(value) if is_a_list else value
        return cls(**chosen)


@dataclass(frozen=True)
class Rows:
    """A table, with each row's number in the source if some were left out."""

    table: pa.Table
    lines: Ints | None = None

    def line(self, row: int) -> int:
        return row + 1 if self.lines is None else int(self.lines[row])

    def only(self, kept: Bools) -> "Rows":
        return Rows(self.table.filter(kept), np.flatnonzero(kept) + 1 if self.lines is None else self.lines[kept])


@dataclass(frozen=True)
class Selection:
    """`labels` are the columns of ids and items, whose spelling no typing may change."""

    labels: Sequence[str]
    table: str | None = None
    con: sources.Connection | None = None
    query: str | None = None
    where: str | None = None
    decimal: str | None = None
    no_header: bool | None = None
    has_zone: bool = True

    @classmethod
    def of(cls, choices: RowChoices, labels: Sequence[str], con: sources.Connection | None = None) -> "Selection":
        return cls(
            labels,
            choices.table,
            con,
            choices.query,
            choices.where,
            choices.decimal,
            choices.no_header,
            not choices.as_in_format_1,
        )

    def load(
        self,
        source: sources.Source,
        expect: Sequence[str],
        needed: Sequence[str] | None,
        expressions: Sequence[str] = (),
    ) -> pa.Table:
        """The source, or the result of the query, before `where`.

        If all the columns `needed` are there, those that neither they nor an expression name may be skipped.
        """
        path = sources.path_of(source, self.con)
        if self.query and source is None and self.con is not None:
            return self._zoned(encodings.workable(databases.select(self.con, self.query)), source)
        if self.query and path and not self.table and connections.engine_of(files.parts(path)[0]):
            with connections.connected(path, read_only=True) as con:
                return self._zoned(encodings.workable(databases.select(con, self.query)), source)

        pick = partial(self.pick, needed=needed, expressions=expressions)
        table = sources.read(source, self.table, self.con, () if self.query else expect, pick, self.no_header)
        return self.queried(self._zoned(table, source) if self.query or self.where or expressions else table)

    def _zoned(self, table: pa.Table, source: sources.Source) -> pa.Table:
        return zones.marked(table, source, self.con) if self.has_zone else table

    def pick(self, names: list[str], needed: Sequence[str] | None, expressions: Sequence[str]) -> list[str]:
        """Of a source's columns, those to read."""
        wanted, present = ({name.strip().lower() for name in some} for some in (needed or (), names))
        if needed is None or self.query or not wanted <= present or len(present) < len(names):
            return names
        wanted |= {name.lower() for name in self.labels}
        used = named(names, [self.where or "", *expressions])
        return [name for name in names if name.strip().lower() in wanted or name in used] or names

    def queried(self, table: pa.Table) -> pa.Table:
        if not self.query:
            return table
        with stages.opened(source=self.typed(table, [self.query])) as stage:
            zones.apply(stage, table)
            return marks.put(databases.select(stage.con, self.query), marks.ZONE, marks.get(table, marks.ZONE))

    def filtered(self, table: pa.Table) -> Rows:
        if not self.where:
            return Rows(table)
        rows = Rows(table).only(self.holds(table, self.where, "--where"))
        if not rows.table.num_rows:
            raise NoRows(f"--where keeps none of the {table.num_rows:,} rows")
        return rows

    def holds(self, table: pa.Table, condition: str, option: str) -> Bools:
        (truth,) = self.evaluate(table, [condition], option)
        if not (pa.types.is_boolean(truth.type) or pa.types.is_integer(truth.type)):
            raise InputError(f"{option} must be true or false for each row, and it gives {truth.type}")
        return np.asarray(truth.cast(pa.bool_()).fill_null(False))

    def evaluate(self, table: pa.Table, expressions: Sequence[str], option: str) -> list[pa.ChunkedArray]:
        """DuckDB expressions, for each row. Windows and subqueries over `source` are allowed."""
        numbered = self.typed(table, expressions).append_column(_LINE, [np.arange(table.num_rows)])
        with stages.opened(source=numbered) as stage, _explained(numbered), failures.translated(option):
            zones.apply(stage, table)
            parsed = [duckdb.SQLExpression(text).alias(f"dbaudit {at}") for at, text in enumerate(expressions)]
            values = (
                stage.con.view("source").select(duckdb.SQLExpression(queries.quote(_LINE)), *parsed).to_arrow_table()
            )
        order = values[0].to_numpy()
        if values.shape != (table.num_rows, len(expressions) + 1):
            raise InputError(f"{option} must give one value for each row")
        return list((values if np.all(order[1:] > order[:-1]) else values.take(np.argsort(order))).columns[1:])

    def typed(self, table: pa.Table, expressions: Sequence[str]) -> pa.Table:
        """The columns that the expressions may use. Those read from text get the type that all their cells fit."""
        names = named(table.column_names, expressions) or table.column_names[: self.query in expressions]
        if not self.query or self.query not in expressions:
            for name in names:
                columns.require(table, name)
        if not columns.untyped(table):
            return table.select(names)
        labels = {columns.find(table, name) for name in self.labels}
        numeric = [name for name in names if name not in labels and columns.looks_numeric(table[name])]
        typed = dict(zip(numeric, columns.numbers(table, numeric, self.decimal), strict=True))
        for name in set(names) - set(numeric):
            typed[name] = _as_times(columns.labels(table, name) if name in labels else table[name])
        found = pa.table({name: typed[name] for name in names} or {_NOTHING: pa.nulls(len(table))})
        return marks.put(found, marks.ZONE, marks.get(table, marks.ZONE))


@contextmanager
def _explained(table: pa.Table) -> Iterator[None]:
    """DuckDB says that something is text, but not which column, nor which cell made it so."""
    try:
        yield
    except InputError as error:
        causes = []
        for name in table.column_names if "VARCHAR" in str(error) else ():
            if columns.is_text(table[name].type):
                row = pc.index(pc.match_substring_regex(columns.with_gaps(table[name]), r"^-?[\d.,]+$"), False).as_py()
                causes += [f"{name!r} has {table[name][row].as_py()[:40]!r} in row {row + 1}"] if row >= 0 else []
        if not causes:
            raise
        advice = "Dates are read only if written like 2026-03-02; strptime reads others"
        raise InputError(f"{str(error).rstrip('.')}. Text: {', '.join(causes[:3])}. {advice}") from error


def named(names: list[str], expressions: Sequence[str]) -> list[str]:
    """The columns that some SQL may refer to."""
    text = "\n".join(expressions).lower()
    if re.search(r"(select|distinct|[,.])\s*\*|\bcolumns\s*\(|^\s*from\b", text):
        return names
    return [name for name in names if re.search(rf"(?<!\w){re.escape(queries.quote(name)[1:-1].lower())}(?!\w)", text)]


def _as_times(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """ISO dates and times as such, and any other column as it is."""
    if not columns.is_text(column.type):
        return column
    cells = columns.with_gaps(column)
    for pattern, kind in _TIMES.items():
        if all(pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in (cells.drop_null()[:1], cells)):
            with stages.opened(cells=pa.table({"cell": cells})) as stage:
                times = stage.fetch(f"SELECT TRY_CAST(cell AS {kind}) FROM cells")[0]
            return times if times.null_count == cells.null_count else column
    return column
