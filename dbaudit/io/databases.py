"""Tables in DuckDB and SQLite."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from dbaudit import macros
from dbaudit.errors import InputError
from dbaudit.io.connections import Connection, connected, engine_of

MIXED = b"dbaudit.mixed"  # in a field's metadata: the types that its SQLite column mixes

Pick = Callable[[list[str]], list[str]]  # from a table's column names to those that are needed

_SQLITE_TYPES = {int: "integers", float: "reals", str: "text", bytes: "blobs"}


def _tables(con: Connection) -> list[tuple[str, ...]]:
    """Each table and view as the parts of its full name, temporary ones first."""
    if isinstance(con, sqlite3.Connection):
        query = "SELECT schema, name FROM pragma_table_list WHERE type <> 'shadow' ORDER BY schema <> 'temp'"
        cursor = con.execute(query)
        cursor.row_factory = None
        return cursor.fetchall()
    return con.execute(
        "SELECT table_catalog, table_schema, table_name FROM information_schema.tables"
        " ORDER BY table_catalog <> 'temp', table_catalog <> current_database(), table_schema <> current_schema()"
    ).fetchall()


def _find(con: Connection, name: str) -> tuple[str, ...] | None:
    """Looking first matters: a failed query would abort the caller's transaction."""
    for parts in _tables(con):
        spellings = [parts[-1:], parts[-2:], parts, (parts[0], parts[-1])]
        if name.lower() in (".".join(spelling).lower() for spelling in spellings):
            return parts
    return None


def has_table(con: Connection, name: str) -> bool:
    with macros.translated():
        return _find(con, name) is not None


def read_table(con: Connection, name: str | None, pick: Pick = list) -> pa.Table:
    """The named table or, with no name, the only one there is."""
    with macros.translated():
        own = [parts[-1] for parts in _tables(con) if not parts[-1].startswith(("dbaudit_", "sqlite_"))]
        name = own[0] if name is None and len(own) == 1 else name
        if name is None or (parts := _find(con, name)) is None:
            problem = f"there is no table {name!r}" if name else "name a table with --table or --answer-table"
            raise InputError(f"{problem}; the database has: {', '.join(own[:20]) or 'none'}")
        table = ".".join(map(macros.quote, parts))
        names = pick(_fetch(con, f"SELECT * FROM {table} LIMIT 0").column_names)
        return _fetch(con, f"SELECT {', '.join(map(macros.quote, names))} FROM {table}")


def _require_stored(con: Connection, name: str | None) -> None:
    """Refuse a file in which reading that table, or with no name any table, would run the file's own SQL."""
    if isinstance(con, sqlite3.Connection):
        computed = con.execute(
            "SELECT t.name FROM pragma_table_list t WHERE CASE WHEN t.type IN ('view', 'virtual') THEN true"
            " ELSE EXISTS (SELECT 1 FROM pragma_table_xinfo(t.name) WHERE hidden = 2) END"
        ).fetchall()
    else:
        computed = con.execute(
            "SELECT view_name FROM duckdb_views() WHERE NOT internal"
            " UNION SELECT table_name FROM duckdb_tables() WHERE sql LIKE '%GENERATED ALWAYS%'"
        ).fetchall()
    for (found,) in computed:
        if name is None or f".{name}".lower().endswith(f".{found}".lower()):
            raise InputError(f"{found!r} is a view or has computed columns, and an answer must be a plain table")


def read_foreign(path: Path, name: str | None) -> pa.Table:
    """A plain table of somebody else's file. A DuckDB one is only attached, so its macros shadow no function."""
    lite = engine_of(path) == "sqlite"
    with connected(path, read_only=True) if lite else duckdb.connect(config=macros.OFFLINE | {"threads": 1}) as con:
        with macros.translated():
            if not lite:
                con.execute(f"ATTACH {macros.literal(path)} AS answer (READ_ONLY); SET enable_external_access = false")
            _require_stored(con, name)
        return read_table(con, name)


def _fetch(con: Connection, query: str) -> pa.Table:
    if isinstance(con, sqlite3.Connection):
        return from_cursor(con.execute(query))
    return con.sql(query).to_arrow_table()


def select(con: Connection, query: str) -> pa.Table:
    """The result of a user's query, which may only read."""
    with macros.translated("--query"):
        if isinstance(con, sqlite3.Connection):
            return _fetch(con, f"SELECT * FROM ({query.rstrip().rstrip(';')}\n)")
        if [statement.type for statement in con.extract_statements(query)] != [duckdb.StatementType.SELECT]:
            raise InputError("--query must be a single SELECT")
        return _fetch(con, query)


def from_values(named: dict[str, list[Any]]) -> pa.Table:
    """SQLite lets a column mix types. Such a column is marked, to be refused if it is ever used."""
    fields, arrays = [], []
    for name, values in named.items():
        kinds = set(map(type, values)) - {type(None)}
        try:
            array = pa.array(values) if len(kinds) < 2 or kinds == {int, float} else None
        except pa.ArrowException:
            array = None
        mark = {MIXED: " and ".join(sorted(_SQLITE_TYPES[kind] for kind in kinds))} if array is None else None
        arrays.append(pa.nulls(len(values)) if array is None else array)
        fields.append(pa.field(name, arrays[-1].type, metadata=mark))
    return pa.table(arrays, schema=pa.schema(fields))


def from_cursor(cursor: sqlite3.Cursor) -> pa.Table:
    cursor.row_factory = None
    columns: list[list[Any]] = [[] for _ in cursor.description]
    while rows := cursor.fetchmany(500):  # few enough that the collector never has rows to scan
        for column, values in zip(columns, zip(*rows, strict=True), strict=True):
            column += values
    return from_values({name: column for (name, *_), column in zip(cursor.description, columns, strict=True)})


def insert_rows(con: sqlite3.Connection, name: str, table: pa.Table) -> None:
    names = ", ".join(map(macros.quote, table.column_names))
    statement = f"INSERT INTO {macros.quote(name)} ({names}) VALUES ({', '.join('?' * table.num_columns)})"
    for batch in table.to_batches(1 << 16):
        con.executemany(statement, zip(*(column.to_pylist() for column in batch.columns), strict=True))
