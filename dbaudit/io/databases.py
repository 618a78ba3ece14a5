"""Tables in DuckDB and SQLite."""

import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from dbaudit import macros, threads
from dbaudit.errors import InputError, UnfinishedError

MIXED = b"dbaudit.mixed"  # in a field's metadata: the types that its SQLite column mixes
PATIENCE = 30.0  # seconds to wait for a file that another process holds
SQLITE_EXTENSIONS = (".sqlite", ".sqlite3")

Pick = Callable[[list[str]], list[str]]  # from a table's column names to those that are needed

_SQLITE_TYPES = {int: "integers", float: "reals", str: "text", bytes: "blobs"}
_Connection = duckdb.DuckDBPyConnection | sqlite3.Connection


def engine_of(path: Path) -> str | None:
    """Which engine wrote a file, by its first bytes: both use the extension .db."""
    if path.is_dir():
        return None
    with path.open("rb") as file:
        start = file.read(16)
    return "sqlite" if start == b"SQLite format 3\0" else "duckdb" if start[8:12] == b"DUCK" else None


def _tables(con: _Connection) -> list[tuple[str, ...]]:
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


def read_table(con: _Connection, name: str | None, pick: Pick = list) -> pa.Table:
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


def _require_stored(con: _Connection, name: str | None) -> None:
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


def _fetch(con: _Connection, query: str) -> pa.Table:
    if isinstance(con, sqlite3.Connection):
        return from_cursor(con.execute(query))
    return con.sql(query).to_arrow_table()


def select(con: _Connection, query: str) -> pa.Table:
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


def in_transaction(con: _Connection) -> bool:
    """Whether the caller has a transaction open. In DuckDB, trying BEGIN would abort it."""
    if isinstance(con, sqlite3.Connection):
        return con.in_transaction
    first, second = (con.execute("SELECT txid_current()").fetchall() for _ in range(2))
    return first == second


@contextmanager
def transaction(con: _Connection) -> Iterator[None]:
    """All or nothing: within the caller's transaction if there is one, else in one of our own."""
    lite = isinstance(con, sqlite3.Connection)
    if not in_transaction(con):  # SQLite waits for another writer only if the lock is asked for at the start
        begin, commit, rollback = ["BEGIN IMMEDIATE" if lite else "BEGIN"], ["COMMIT"], ["ROLLBACK"]
    elif lite:
        begin, commit, rollback = ["SAVEPOINT dbaudit"], ["RELEASE dbaudit"], ["ROLLBACK TO dbaudit", "RELEASE dbaudit"]
    else:
        begin, commit, rollback = [], [], []
    for statement in begin:
        con.execute(statement)
    try:
        yield
    except BaseException:
        with suppress(sqlite3.Error):  # a full disk has rolled back already
            for statement in rollback:
                con.execute(statement)
        raise
    for statement in commit:
        con.execute(statement)


def _when_free(path: Path, read_only: bool, config: dict[str, Any]) -> duckdb.DuckDBPyConnection:
    """DuckDB lets one process write to a file, and does not wait for its turn."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return duckdb.connect(path, read_only=read_only, config=config)
        except duckdb.IOException as error:
            if "lock" not in str(error).lower():
                raise
            if time.monotonic() > deadline:
                holder = "".join(f" (PID {pid})" for pid in re.findall(r"PID (\d+)", str(error)))
                raise UnfinishedError(f"{path} is in use by another process{holder}; waited {PATIENCE:g} s") from error
            time.sleep(0.05)


@contextmanager
def connected(path: Path, *, read_only: bool = False) -> Iterator[_Connection]:
    """A database file, new or not. A new one is SQLite if its extension says so."""
    engine = (
        ("sqlite" if path.suffix.lower() in SQLITE_EXTENSIONS else "duckdb") if not path.exists() else engine_of(path)
    )
    if engine is None:  # DuckDB would open a CSV as a database in memory
        raise InputError(f"{path} is not a DuckDB or SQLite database")
    mode = "ro" if read_only or (path.exists() and not os.access(path, os.W_OK)) else "rwc"
    con: _Connection
    with macros.translated(str(path)):
        if engine == "sqlite":
            con = sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True, timeout=PATIENCE)
        else:  # the views of a file that is only read must not reach other files
            config = macros.OFFLINE | {"enable_external_access": False} if read_only else {}
            con = _when_free(path, mode == "ro", config)
            con.execute("SET enable_progress_bar = false")
            if not threads.unlimited():
                con.execute(f"SET threads = {threads.count()}")
    with closing(con), macros.translated():
        yield con
