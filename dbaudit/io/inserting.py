"""Putting a result's rows into a DuckDB or SQLite table. Both would silently round a value to fit its column."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal

import duckdb
import pyarrow as pa

from dbaudit.database import queries
from dbaudit.errors import InputError
from dbaudit.io import columns, connections, databases, outputs, texts
from dbaudit.io.databases import Name, quoted

_NEW_ROWS = "dbaudit_new_rows"


def _misfit(table: Name, column: str, kind: str) -> InputError:
    return InputError(
        f"column {column!r} of the table {table[-1]!r} is {kind}, which cannot hold the new values exactly; "
        "change its type, or give another --output-table"
    )


class DuckDB:
    def __init__(self, con: duckdb.DuckDBPyConnection) -> None:
        self.con = con

    def create(self, table: Name, result: pa.Table) -> None:
        temporary = len(table) > 1 and table[0].lower() == "temp"
        with self._offered(result):
            self.con.execute(f"CREATE {'TEMP ' * temporary}TABLE {quoted(table)} AS FROM {_NEW_ROWS}")

    def replace(self, table: Name, old_rows: str, result: pa.Table) -> None:
        """Put the result in place of the rows of the clause `old_rows`, widening the columns that need it."""
        with self._offered(result):
            # All the types are settled first, because a caller's transaction cannot be partly rolled back.
            wider = {column: self._wider_type(table, column) for column in result.column_names}
            for column, kind in wider.items():
                if kind:
                    self.con.execute(f"ALTER TABLE {quoted(table)} ALTER {queries.quote(column)} TYPE {kind}")
            self.con.execute(f"DELETE {old_rows}")
            self.con.execute(f"INSERT INTO {quoted(table)} BY NAME FROM {_NEW_ROWS}")

    @contextmanager
    def _offered(self, result: pa.Table) -> Iterator[None]:
        self.con.register(_NEW_ROWS, result)
        try:
            yield
        finally:
            with suppress(duckdb.Error):  # the transaction has failed, and its rollback removes the view
                self.con.unregister(_NEW_ROWS)

    def _wider_type(self, table: Name, column: str) -> str | None:
        """A type that holds the column's old values and its new ones, or None if its own does."""
        old, new = (f"SELECT {queries.quote(column)} AS cell FROM {source}" for source in (quoted(table), _NEW_ROWS))
        old_type, new_type = self._type_of(old), self._type_of(new)
        if old_type == new_type or not self._any(new, "cell IS NOT NULL"):
            return None
        blank = not self._any(old, "cell IS NOT NULL")
        # Where there are rows and all are NULL, the type was a guess. An empty table was declared by its owner.
        if not (blank and self._any(old, "true")) and self._holds(old_type, new):
            return None
        if blank:
            return new_type
        with suppress(duckdb.BinderException):  # the two types have nothing in common
            common = self._type_of(f"{old} UNION ALL {new}")
            if self._holds(common, old) and self._holds(common, new):
                return common
        raise _misfit(table, column, old_type)

    def _type_of(self, cells: str) -> str:
        return str(self.con.sql(cells).types[0])

    def _any(self, cells: str, condition: str) -> bool:
        return bool(self.con.execute(f"SELECT 1 FROM ({cells}) WHERE {condition} LIMIT 1").fetchall())

    def _holds(self, kind: str, cells: str) -> bool:
        """Whether every cell comes back from that type as it was."""
        return not self._any(
            cells, f"TRY_CAST(TRY_CAST(cell AS {kind}) AS {self._type_of(cells)}) IS DISTINCT FROM cell"
        )


def _fits_a_real(number: str) -> bool:
    """Whether the nearest double is written as this same number. SQLite turns a whole double into an integer."""
    return abs(float(number)) < 2**53 and Decimal(repr(float(number))) == Decimal(number)


def _for_sqlite(column: pa.ChunkedArray) -> tuple[str, pa.ChunkedArray]:
    """The type to declare, and the cells. SQLite's numbers have 64 bits, so a column that needs more becomes text."""
    kind = column.type
    if pa.types.is_null(kind):
        return "", column  # a column with no type converts nothing that is appended later
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):
            return "NUMERIC" if pa.types.is_decimal(kind) else "INTEGER", column.cast(pa.int64())
        text = texts.of(column)
        if pa.types.is_decimal(kind) and all(map(_fits_a_real, text.drop_null().unique().to_pylist())):
            return "NUMERIC", text.cast(pa.float64())
        return "TEXT", text
    if pa.types.is_floating(kind):
        return "REAL", column
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return "BLOB", column
    if pa.types.is_nested(kind):
        return "TEXT", outputs.as_json(column)
    return "TEXT", texts.of(column)


class SQLite:
    def __init__(self, con: sqlite3.Connection) -> None:
        self.con = con

    def create(self, table: Name, result: pa.Table) -> None:
        kinds, cells = self._converted(result)
        definitions = (
            f"{queries.quote(column)} {kind}" for column, kind in zip(cells.column_names, kinds, strict=True)
        )
        self.con.execute(f"CREATE TABLE {quoted(table)} ({', '.join(definitions)})")
        databases.insert_rows(self.con, table, cells)

    def replace(self, table: Name, old_rows: str, result: pa.Table) -> None:
        """Put the result in place of the rows of the clause `old_rows`, which must select the new rows too.

        SQLite cannot change a column's type. So a column of another type is read back, and refused if it was altered.
        """
        kinds, cells = self._converted(result)
        declared = {column.lower(): kind for column, kind in databases.declared_types(self.con, table).items()}
        self.con.execute(f"DELETE {old_rows}")
        databases.insert_rows(self.con, table, cells)
        for column, kind in zip(cells.column_names, kinds, strict=True):
            if (theirs := declared[column.lower()]) != kind:
                stored = {
                    cell for (cell,) in connections.rows(self.con, f"SELECT +{queries.quote(column)} AS c {old_rows}")
                }
                spelt = set(map(str, stored))
                given = (cell for cell in cells[column].to_pylist() if cell == cell)  # NaN is always stored as NULL
                if any(cell not in stored and str(cell) not in spelt for cell in given):
                    raise _misfit(table, column, theirs)

    @staticmethod
    def _converted(result: pa.Table) -> tuple[tuple[str, ...], pa.Table]:
        kinds, cells = zip(*(_for_sqlite(columns.plain(column)) for column in result.columns), strict=True)
        return kinds, pa.table(list(cells), names=result.column_names)
