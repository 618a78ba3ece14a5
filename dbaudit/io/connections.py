"""Opening DuckDB and SQLite files, and changing them all or nothing."""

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

from dbaudit import interrupts, macros, threads
from dbaudit.errors import InputError, UnfinishedError

Connection = duckdb.DuckDBPyConnection | sqlite3.Connection

PATIENCE = 30.0  # seconds to wait for a file that another process holds
SQLITE_EXTENSIONS = (".sqlite", ".sqlite3")


def engine_of(path: Path) -> str | None:
    """Which engine wrote a file, by its first bytes: both use the extension .db."""
    if path.is_dir():
        return None
    with path.open("rb") as file:
        start = file.read(16)
    return "sqlite" if start == b"SQLite format 3\0" else "duckdb" if start[8:12] == b"DUCK" else None


def interruptible(con: Connection | None) -> AbstractContextManager[None]:
    """Inside this block, Ctrl-C stops a DuckDB connection's query, and any kernel that it runs, on every thread."""
    return interrupts.relayed(con.interrupt) if isinstance(con, duckdb.DuckDBPyConnection) else nullcontext()


def in_transaction(con: Connection) -> bool:
    """Whether the caller has a transaction open. In DuckDB, trying BEGIN would abort it."""
    if isinstance(con, sqlite3.Connection):
        return con.in_transaction
    first, second = (con.execute("SELECT txid_current()").fetchall() for _ in range(2))
    return first == second


@contextmanager
def transaction(con: Connection) -> Iterator[None]:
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
def connected(path: Path, *, read_only: bool = False) -> Iterator[Connection]:
    """A database file, new or not. A new one is SQLite if its extension says so."""
    engine = (
        ("sqlite" if path.suffix.lower() in SQLITE_EXTENSIONS else "duckdb") if not path.exists() else engine_of(path)
    )
    if engine is None:  # DuckDB would open a CSV as a database in memory
        raise InputError(f"{path} is not a DuckDB or SQLite database")
    mode = "ro" if read_only or (path.exists() and not os.access(path, os.W_OK)) else "rwc"
    con: Connection
    with macros.translated(str(path)):
        if engine == "sqlite":
            con = sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True, timeout=PATIENCE)
            con.set_progress_handler(lambda: None, 1_000_000)  # Python sees Ctrl-C only while it runs
        else:  # the views of a file that is only read must not reach other files
            config = macros.OFFLINE | {"enable_external_access": False} if read_only else {}
            con = _when_free(path, mode == "ro", config)
            con.execute("SET enable_progress_bar = false")
            if not threads.unlimited():
                con.execute(f"SET threads = {threads.count()}")
    with closing(con), macros.translated(), interruptible(con):
        yield con


@contextmanager
def drafted(path: Path) -> Iterator[Connection]:
    """A new database that is to be moved, and so must end as one file.

    If DuckDB cannot write its log into the file on closing, as on a full disk, it says nothing.
    """
    with connected(path) as con:
        yield con
        if isinstance(con, duckdb.DuckDBPyConnection):
            con.execute("CHECKPOINT")


def guard_log(con: Connection) -> None:
    """Before secrets are written. DuckDB would make its log by the umask, however private the database is."""
    if isinstance(con, duckdb.DuckDBPyConnection):
        query = "SELECT path FROM duckdb_databases() WHERE database_name = current_database() AND NOT readonly"
        for (path,) in con.execute(f"{query} AND path IS NOT NULL").fetchall():
            with suppress(OSError):  # the log of a shared database may be another user's
                mode, log = stat.S_IMODE(Path(path).stat().st_mode), Path(f"{path}.wal")
                log.touch(mode)
                log.chmod(mode)
