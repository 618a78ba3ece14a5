"""Where a result goes: a file, or a table in a DuckDB or SQLite database."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from dbaudit import macros
from dbaudit.errors import InputError
from dbaudit.io import columns, databases, outputs
from dbaudit.io.sources import Connection

_DATABASES = (".duckdb", ".db", *databases.SQLITE_EXTENSIONS)


@dataclass(frozen=True)
class Target:
    path: Path
    table: str
    force: bool

    @property
    def is_database(self) -> bool:
        return self.path.suffix.lower() in _DATABASES

    def checked(self, inputs: Iterable[Path], more_formats: tuple[str, ...] = ()) -> "Target":
        """Refuse before any work is done. In a database, only the one table is ever replaced."""
        if not self.is_database:
            formats = tuple(dict.fromkeys((*more_formats, *outputs.FORMATS, *_DATABASES)))
            outputs.require_writable(self.path, self.force, inputs, formats)
        elif self.path.exists():
            with databases.connected(self.path, read_only=True) as con:
                if databases.has_table(con, self.table) and any(outputs.same(self.path, other) for other in inputs):
                    raise InputError(
                        f"{self.path} is an input and has a table {self.table!r}; give another --output-table"
                    )
                _require_free(con, self.table, self.force)
        outputs.require_parent(self.path)
        return self

    def write(self, result: pa.Table) -> None:
        if not self.is_database:
            outputs.write(result, self.path)
        elif self.path.exists():
            with databases.connected(self.path) as con:
                _write_table(result, con, self.table, self.force)
        else:
            with outputs.aside(self.path, replace=True) as draft, databases.connected(draft) as con:
                _write_table(result, con, self.table, self.force)


def _require_free(con: Connection, name: str, force: bool) -> None:
    if name.lower().startswith("dbaudit_"):
        raise InputError("table names that start with dbaudit_ are the ledger's; give another --output-table")
    if not force and databases.has_table(con, name):
        raise InputError(f"the table {name!r} already exists; give another --output-table, or add --force")


def _for_sqlite(column: pa.ChunkedArray) -> tuple[str, pa.ChunkedArray]:
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return "INTEGER", column
    if pa.types.is_floating(kind):
        return "REAL", column
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return "BLOB", column
    if pa.types.is_nested(kind):
        return "TEXT", outputs.as_json(column)
    return "NUMERIC" if pa.types.is_decimal(kind) else "TEXT", column.cast(pa.string())


def _write_table(result: pa.Table, con: Connection, name: str, force: bool) -> None:
    with macros.translated(), databases.transaction(con):
        _require_free(con, name, force)
        con.execute(f"DROP TABLE IF EXISTS {macros.quote(name)}")
        if isinstance(con, duckdb.DuckDBPyConnection):
            con.from_arrow(result).create(macros.quote(name))
            return
        kinds, cells = zip(*(_for_sqlite(columns.plain(column)) for column in result.columns), strict=True)
        definitions = (
            f"{macros.quote(column)} {kind}" for column, kind in zip(result.column_names, kinds, strict=True)
        )
        con.execute(f"CREATE TABLE {macros.quote(name)} ({', '.join(definitions)})")
        databases.insert_rows(con, name, pa.table(list(cells), names=result.column_names))


def save(
    result: pa.Table, output: str | os.PathLike[str] | Connection, table: str = "result", *, force: bool = False
) -> None:
    """Write a result to a file, or as `table` to a database file or connection. SQLite gets lists as JSON."""
    if isinstance(output, str | os.PathLike):
        Target(Path(output), table, force).checked(()).write(result)
    else:
        _write_table(result, output, table, force)
