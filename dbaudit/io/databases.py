"""Tables in DuckDB and SQLite."""

import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow as pa

from dbaudit import macros
from dbaudit.errors import InputError

_Connection = duckdb.DuckDBPyConnection | sqlite3.Connection


def engine_of(path: Path) -> str | None:
    """Which engine wrote a file, by its first bytes: both use the extension .db."""
    with path.open("rb") as file:
        start = file.read(16)
    return "sqlite" if start == b"SQLite format 3\0" else "duckdb" if start[8:12] == b"DUCK" else None


def _tables(con: _Connection) -> list[tuple[str, ...]]:
    """Each table and view as the parts of its full name, temporary ones first."""
    if isinstance(con, sqlite3.Connection):
        query = "SELECT schema, name FROM pragma_table_list WHERE type <> 'shadow' ORDER BY schema <> 'temp'"
        return [tuple(row) for row in con.execute(query)]
    return con.execute(
        "SELECT table_catalog, table_schema, table_name FROM information_schema.tables"
        " ORDER BY table_catalog <> 'temp', table_catalog <> current_database(), table_schema <> current_schema()"
    ).fetchall()


def _find(con: _Connection, name: str) -> tuple[str, ...] | None:
    """Looking first matters: a failed query would abort the caller's transaction."""
    for parts in _tables(con):
        spellings = [parts[-1:], parts[-2:], parts, (parts[0], parts[-1])]
        if name.lower() in (".".join(spelling).lower() for spelling in spellings):
            return parts
    return None


def has_table(con: _Connection, name: str) -> bool:
    with macros.translated():
        return _find(con, name) is not None


def read_table(con: _Connection, name: str | None) -> pa.Table:
    """The named table or, with no name, the only one there is."""
    try:
        with macros.translated():
            own = [parts[-1] for parts in _tables(con) if not parts[-1].startswith(("dbaudit_", "sqlite_"))]
            name = own[0] if name is None and len(own) == 1 else name
            if name is None or (parts := _find(con, name)) is None:
                problem = f"there is no table {name!r}" if name else "name a table with --table or --answer-table"
                raise InputError(f"{problem}; the database has: {', '.join(own[:20]) or 'none'}")
            query = "SELECT * FROM " + ".".join(map(macros.quote, parts))
            if isinstance(con, duckdb.DuckDBPyConnection):
                return con.sql(query).to_arrow_table()
            return _from_sqlite(con.execute(query))
    except sqlite3.Error as error:
        raise InputError(f"cannot read the SQLite table: {error}") from error


def _from_sqlite(cursor: sqlite3.Cursor) -> pa.Table:
    cursor.row_factory = None
    rows, columns = cursor.fetchall(), {}
    for at, (name, *_) in enumerate(cursor.description):
        values = [row[at] for row in rows]
        try:
            columns[name] = pa.array(values)
        except pa.ArrowException:  # SQLite lets a column mix types; as text, it is refused only if it is mined
            columns[name] = pa.array([None if value is None else str(value) for value in values])
    return pa.table(columns)


def read_file(path: Path, table: str | None) -> pa.Table:
    if engine_of(path) == "sqlite":
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as lite:
            return read_table(lite, table)
    with macros.translated(str(path)):
        con = duckdb.connect(path, read_only=True, config=macros.OFFLINE | {"enable_external_access": False})
    with con:
        return read_table(con, table)
