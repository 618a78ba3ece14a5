"""Where a result goes: a file, or a table in a DuckDB or SQLite database."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from dbaudit import macros
from dbaudit.errors import InputError
from dbaudit.io import columns, connections, databases, outputs
from dbaudit.io.sources import Connection

_DATABASES = (".duckdb", ".db", *connections.SQLITE_EXTENSIONS)


@dataclass(frozen=True)
class Target:
    path: Path
    table: str
    force: bool
    job: str | None = None  # if the result is added to the table, under this name

    @property
    def is_database(self) -> bool:
        return self.path.suffix.lower() in _DATABASES

    def checked(self, inputs: Iterable[Path], more_formats: tuple[str, ...] = ()) -> "Target":
        """Refuse before any work is done. In a database, only the one table is ever replaced."""
        if not self.is_database:
            if self.job is not None:
                raise InputError("--append adds to a table, so -o must name a DuckDB or SQLite file")
            formats = tuple(dict.fromkeys((*more_formats, *outputs.FORMATS, *_DATABASES)))
            outputs.require_writable(self.path, self.force, inputs, formats)
        elif self.path.exists() and self.job is None:
            with connections.connected(self.path, read_only=True) as con:
                if databases.has_table(con, self.table) and any(outputs.same(self.path, other) for other in inputs):
                    raise InputError(
                        f"{self.path} is an input and has a table {self.table!r}; give another --output-table"
                    )
                _require_free(con, self.table, self.force)
        outputs.require_parent(self.path)
        return self

    def write(self, result: pa.Table) -> bool:
        """Whether anything was written: a job's result is appended only once."""
        if not self.is_database:
            outputs.write(result, self.path)
            return True
        if self.path.exists():
            with connections.connected(self.path) as con:
                return _write_table(result, con, self.table, self.force, self.job)
        with outputs.aside(self.path, replace=True) as draft, connections.drafted(draft) as con:
            return _write_table(result, con, self.table, self.force, self.job)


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


def _write_table(result: pa.Table, con: Connection, name: str, force: bool, job: str | None) -> bool:
    table = macros.quote(name)
    if job is not None:
        if columns.find(result, "job"):
            raise InputError("--append adds a column 'job', and the result has one")
        result = result.add_column(0, "job", pa.repeat(job, result.num_rows))
    with macros.translated(), connections.transaction(con):
        _require_free(con, name, force or job is not None)
        if job is None or not databases.has_table(con, name):
            con.execute(f"DROP TABLE IF EXISTS {table}")
            _insert(result, con, name, create=True)
            return True
        own = [column for column, *_ in con.execute(f"SELECT * FROM {table} LIMIT 0").description or ()]
        if sorted(column.lower() for column in own[: result.num_columns]) != sorted(
            map(str.lower, result.column_names)
        ):
            raise InputError(f"the table {name!r} must start with the columns {', '.join(result.column_names)}")
        mine = f"FROM {table} WHERE job = {macros.literal(job)}"
        if not force and con.execute(f"SELECT 1 {mine} LIMIT 1").fetchall():
            return False
        con.execute(f"DELETE {mine}")
        _insert(result, con, name, create=False)
        return True


def _insert(result: pa.Table, con: Connection, name: str, create: bool) -> None:
    table = macros.quote(name)
    if isinstance(con, duckdb.DuckDBPyConnection):
        con.register("dbaudit result", result)
        start = f"CREATE TABLE {table} AS" if create else f"INSERT INTO {table} BY NAME"
        con.execute(f'{start} FROM "dbaudit result"')
        con.unregister("dbaudit result")
        return
    kinds, cells = zip(*(_for_sqlite(columns.plain(column)) for column in result.columns), strict=True)
    if create:
        definitions = (
            f"{macros.quote(column)} {kind}" for column, kind in zip(result.column_names, kinds, strict=True)
        )
        con.execute(f"CREATE TABLE {table} ({', '.join(definitions)})")
    databases.insert_rows(con, name, pa.table(list(cells), names=result.column_names))


def save(
    result: pa.Table,
    output: str | os.PathLike[str] | Connection,
    table: str = "result",
    *,
    force: bool = False,
    job: str | None = None,
) -> bool:
    """Write a result to a file, or as `table` to a database file or connection. SQLite gets lists as JSON.

    With `job`, the rows are appended under that name, unless the table has some already: then this returns False.
    """
    if isinstance(output, str | os.PathLike):
        return Target(Path(output), table, force, job).checked(()).write(result)
    return _write_table(result, output, table, force, job)
