"""Opening DuckDB and SQLite files, and changing them all or nothing.

A database that the caller has open is only borrowed: it keeps its locks, its settings and its transaction.
"""

import os
import re
import sqlite3
import stat
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import duckdb

from dbaudit.database import failures, queries, stages
from dbaudit.errors import InputError, UnfinishedError
from dbaudit.io import descriptors
from dbaudit.runtime import interrupts, threads

Connection = duckdb.DuckDBPyConnection | sqlite3.Connection

PATIENCE = 30.0  # seconds to wait for a file that another process holds
SQLITE_EXTENSIONS = (".sqlite", ".sqlite3")

_LOCKED = ("Could not set lock on file", "File is already open in")  # DuckDB's words under POSIX, and under Windows


def engine_of(path: Path) -> str | None:
    """Which engine wrote a file, by its first bytes: both use the extension .db."""
    if path.is_dir():
        return None
    with descriptors.opened(path) as file:
        start = file.read(16)
    return "sqlite" if start == b"SQLite format 3\0" else "duckdb" if start[8:12] == b"DUCK" else None


def interruptible(con: Connection | None) -> AbstractContextManager[None]:
    """Inside this block, Ctrl-C stops a DuckDB connection's query, and any kernel that it runs, on every thread."""
    return interrupts.relayed(con.interrupt) if isinstance(con, duckdb.DuckDBPyConnection) else nullcontext()


def rows(con: Connection, query: str, *values: object) -> list[tuple[Any, ...]]:
    """A query's rows as plain tuples with text as str, whatever factories the caller has given its connection."""
    if not isinstance(con, sqlite3.Connection):
        return con.execute(query, values).fetchall()
    with plain_cursor(con) as cursor:
        return cursor.execute(query, values).fetchall()


@contextmanager
def plain_cursor(con: sqlite3.Connection) -> Iterator[sqlite3.Cursor]:
    """Only a connection has a `text_factory`, so the caller's is set aside for the block."""
    with threads.lock(con), closing(con.cursor()) as cursor:
        theirs, cursor.row_factory = con.text_factory, None
        try:
            con.text_factory = str
            yield cursor
        finally:
            con.text_factory = theirs


def schemas(con: sqlite3.Connection) -> list[str]:
    """The names of a SQLite connection's databases: main, temp once it is used, and any that are attached."""
    return [name for _, name, _ in rows(con, "PRAGMA database_list")]


def _always_in_transaction(con: Connection) -> bool:
    """With `autocommit=False`, sqlite3 begins a transaction as soon as one ends."""
    return getattr(con, "autocommit", None) is False


class _Stepped(Exception):
    """Ends a backup after its first step, and carries that step's status."""


def _has_pending_writes(con: sqlite3.Connection, schema: str) -> bool:
    """sqlite3 has no call that tells, but SQLite will not back up a database that its connection is writing to."""

    def stop(status: int, *_: int) -> None:
        raise _Stepped(status)

    rows(con, f"SELECT 1 FROM {queries.quote(schema)}.sqlite_master LIMIT 1")  # another's lock fails here, not below
    with closing(sqlite3.connect(":memory:")) as nowhere:
        try:
            con.backup(nowhere, pages=1, progress=stop, name=schema)
        except _Stepped as step:
            return step.args[0] not in (sqlite3.SQLITE_OK, sqlite3.SQLITE_DONE)
    return True


def in_transaction(con: Connection) -> bool:
    """Whether the caller has a transaction that it may yet roll back. In DuckDB, trying BEGIN would abort it."""
    if not isinstance(con, sqlite3.Connection):
        first, second = (con.execute("SELECT txid_current()").fetchall() for _ in range(2))
        return first == second
    if con.in_transaction and _always_in_transaction(con):
        return any(_has_pending_writes(con, schema) for schema in schemas(con))
    return con.in_transaction


@contextmanager
def _between_transactions(con: Connection) -> Iterator[None]:
    """End the empty transaction that sqlite3 keeps open, if it does, and begin another afterwards."""
    if not (isinstance(con, sqlite3.Connection) and con.in_transaction):
        yield
        return
    con.execute("COMMIT")
    try:
        yield
    finally:
        con.execute("BEGIN")


@contextmanager
def _bracketed(con: Connection, begin: str, commit: str, *rollback: str) -> Iterator[None]:
    con.execute(begin)
    try:
        yield
        con.execute(commit)  # if a reader blocks this, SQLite leaves the transaction open
    except BaseException:
        with suppress(sqlite3.Error, duckdb.TransactionException):  # some failures have rolled back already
            for statement in rollback:
                con.execute(statement)
        raise


@contextmanager
def transaction(con: Connection) -> Iterator[None]:
    """All or nothing: within the caller's transaction if there is one, else in one of our own.

    What the block has checked stays true until it ends. SQLite sees to that if its lock is asked for at the start.
    DuckDB lets writers overlap, and does not tell which cursors share a database, so all of ours take turns.
    """
    lite = isinstance(con, sqlite3.Connection)
    with threads.lock(con if lite else "writing to DuckDB"):
        if not in_transaction(con):
            begin = "BEGIN IMMEDIATE" if lite else "BEGIN"
            with _between_transactions(con), _bracketed(con, begin, "COMMIT", "ROLLBACK"):
                yield
        elif lite:
            with _bracketed(con, "SAVEPOINT dbaudit", "RELEASE dbaudit", "ROLLBACK TO dbaudit", "RELEASE dbaudit"):
                yield
        else:
            yield


def is_locked(error: BaseException) -> bool:
    """Whether an engine's error means that another process holds the file."""
    return failures.says(error, _LOCKED) or getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def turn_at(path: Path) -> AbstractContextManager[object]:
    """Our threads use a DuckDB file one at a time, since each opens it with the settings that its own work needs."""
    return threads.lock(path.resolve())


def _own_or_shared(path: Path, read_only: bool, config: dict[str, Any]) -> duckdb.DuckDBPyConnection:
    """A process has one instance of a DuckDB file, which only a connection with the same settings can join.

    So `config` applies to an instance of our own, and can never change the caller's.
    """
    if descriptors.is_inherited(path):
        raise InputError(f"{path} was open when this process was forked; close it first, or start processes by spawn")
    ways = [] if descriptors.is_held(path) else [(read_only, config)]
    try:
        for way_read_only, way_config in [*ways, (False, {}), (True, {})]:
            with suppress(duckdb.ConnectionException):  # the instance has other settings
                return duckdb.connect(path, read_only=way_read_only, config=way_config)
    except duckdb.ResourceInUseException:
        # The file is attached to another database. DuckDB opened and closed it before it saw that.
        descriptors.lock_again(path)
    raise InputError(
        f"this program has {path} attached, or open with settings of its own, so it cannot be opened again; "
        "give that connection as con= (to save, as the output) and the table's name in place of the path"
    )


def _when_free(path: Path, read_only: bool, config: dict[str, Any]) -> duckdb.DuckDBPyConnection:
    """DuckDB lets one process write to a file, and does not wait for its turn."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            with descriptors.steady():
                return _own_or_shared(path, read_only, config)
        except duckdb.IOException as error:
            if not is_locked(error):
                raise
            if time.monotonic() > deadline:
                holder = "".join(re.findall(r" \(PID \d+\)", str(error))[-1:])
                raise UnfinishedError(f"{path} is in use by another process{holder}; waited {PATIENCE:g} s") from error
            time.sleep(0.05)


@contextmanager
def connected(path: Path, *, read_only: bool = False, settings: dict[str, Any] | None = None) -> Iterator[Connection]:
    """A database file, new or not. A new one is SQLite if its extension says so.

    `settings` are for DuckDB, and are left out if the caller has the file open.
    """
    engine = (
        ("sqlite" if path.suffix.lower() in SQLITE_EXTENSIONS else "duckdb") if not path.exists() else engine_of(path)
    )
    if engine is None:  # DuckDB would open a CSV as a database in memory
        raise InputError(f"{path} is not a DuckDB or SQLite database")
    mode = "ro" if read_only or (path.exists() and not os.access(path, os.W_OK)) else "rwc"
    con: Connection
    with turn_at(path) if engine == "duckdb" else nullcontext():
        with failures.translated(str(path)):
            if engine == "sqlite":
                with descriptors.steady():
                    con = sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True, timeout=PATIENCE)
                con.set_progress_handler(lambda: None, 1_000_000)  # Python sees Ctrl-C only while it runs
            else:  # the views of a file that is only read must not reach other files
                config = stages.OFFLINE | {"enable_external_access": False} if read_only else {}
                config |= {} if threads.unlimited() else {"threads": threads.count()}
                con = _when_free(path, mode == "ro", config | (settings or {}))
                con.execute("SET enable_progress_bar = false")
        with closing(con), failures.translated(), interruptible(con):
            yield con


@contextmanager
def drafted(path: Path, settings: dict[str, Any] | None = None) -> Iterator[Connection]:
    """A new database that is to be moved, and so must end as one file.

    If DuckDB cannot write its log into the file on closing, as on a full disk, it says nothing.
    """
    with connected(path, settings=settings) as con:
        yield con
        if isinstance(con, duckdb.DuckDBPyConnection):
            con.execute("CHECKPOINT")


def ledger_home(con: duckdb.DuckDBPyConnection) -> tuple[str | None, bool]:
    """The file of the database that has the ledger or would get it, and whether that is open only for reading."""
    ((path, read_only),) = con.execute(
        "SELECT path, readonly FROM duckdb_databases() ORDER BY database_name NOT IN ("
        " SELECT database_name FROM duckdb_tables()"
        " WHERE table_name = 'dbaudit_ledger' AND in_search_path(database_name, schema_name)"
        ") ASC, database_name <> current_database() ASC LIMIT 1"
    ).fetchall()
    return path, read_only


def guard_log(con: Connection) -> None:
    """Before secrets are written. DuckDB would make its log by the umask, however private the database is."""
    if isinstance(con, duckdb.DuckDBPyConnection):
        path, read_only = ledger_home(con)
        if path and not read_only:
            with suppress(OSError):  # the log of a shared database may be another user's
                mode, log = stat.S_IMODE(Path(path).stat().st_mode), Path(f"{path}.wal")
                log.touch(mode)
                log.chmod(mode)
