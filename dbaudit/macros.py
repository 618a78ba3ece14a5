"""Loads the SQL in sql/, and runs it in a private DuckDB.

Python runs every relational step here rather than on the caller's connection, so a failed step cannot abort the
caller's transaction, and nothing is left behind.
"""

import atexit
import ctypes
import hashlib
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from dbaudit import interrupts, threads
from dbaudit.errors import InputError, UnfinishedError

# Files in the order they load. DuckDB binds a macro when it is created, so those that name the ledger's tables
# can exist only where the ledger does.
STANDALONE = (
    *("basics", "keys"),
    *("points", "features", "outlier_counts", "outliers", "outlier_findings", "outlier_checks"),
    *("baskets", "labels", "itemset_counts", "profile", "itemsets", "itemset_findings", "itemset_checks", "catalogue"),
)
WITH_LEDGER = (
    "jobs",
    "outlier_jobs",
    "decoys",
    "outlier_audits",
    "itemset_jobs",
    "masking",
    "itemset_audits",
    "requests",
)

OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}

_PACKAGE = Path(__file__).parent
_FOLDER = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"  # a wheel, or a checkout
_databases: dict[int, duckdb.DuckDBPyConnection] = {}  # one for each number of threads, a database-wide setting

# DuckDB has one type, IOException, for a full disk and for these faults of the input.
_BAD_FILE = (
    "is not a valid DuckDB database file",
    "Could not read enough bytes from file",
    "Corrupt database file",
    "Trying to read a database file with version number",
    "No files found that match the pattern",
)


def script(names: Sequence[str], *, temporary: bool = False) -> str:
    text = "\n".join((_FOLDER / f"{name}.sql").read_text(encoding="utf-8") for name in names)
    return text.replace("CREATE OR REPLACE MACRO", "CREATE OR REPLACE TEMP MACRO") if temporary else text


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """A value as SQL text. Macros that build queries need constants, which bound parameters are not."""
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, float):
        return f"'{float(value)!r}'::DOUBLE"
    if value is None or isinstance(value, int):
        return "NULL" if value is None else str(value)
    return "'" + str(value).replace("'", "''") + "'"


def call(macro: str, *args: object, **named: object) -> str:
    """The query that runs a table macro."""
    arguments = [*map(literal, args), *(f"{quote(name)} := {literal(value)}" for name, value in named.items())]
    return f"FROM {macro}({', '.join(arguments)})"


def says(error: BaseException, phrases: Sequence[str]) -> bool:
    """Whether this is an IOException of DuckDB's with one of the phrases outside the path that it quotes."""
    wording = re.sub(r'(?s)".*"', "", str(error))
    return isinstance(error, duckdb.IOException) and any(phrase in wording for phrase in phrases)


@contextmanager
def translated(subject: str = "") -> Iterator[None]:
    """Turn an engine's errors into dbaudit's, one line long and without the SQL."""
    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        line = re.sub(r"^[\w ]+ Error: (dbaudit: )?", "", str(error).partition("\n")[0])
        # DuckDB keeps only the name of what a Python function raised.
        if raised := re.match(r"""[^"']*Python exception occurred while executing the UDF.*?: (\w+)(: |:?$)""", line):
            if raised[1] == "KeyboardInterrupt":
                raise KeyboardInterrupt from None
            line = line[raised.end() :]
        unfinished = isinstance(error, duckdb.OperationalError | duckdb.InternalError | duckdb.FatalException)
        damaged = isinstance(error, duckdb.SerializationException) or says(error, _BAD_FILE)
        kind = UnfinishedError if unfinished and not damaged else InputError
        raise kind(f"{subject}: {line}" if subject else line) from error
    except RuntimeError as error:  # which is how DuckDB reports Ctrl-C during a query
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        if code == "SQLITE_INTERRUPT":
            raise KeyboardInterrupt from None
        unfinished = code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN"))
        raise (UnfinishedError if unfinished else InputError)(f"{subject or 'SQLite'}: {error}") from error


def _new_database(workers: int) -> duckdb.DuckDBPyConnection:
    spill, owner = tempfile.mkdtemp(prefix="dbaudit-"), os.getpid()  # a folder that DuckDB makes is open to all
    atexit.register(lambda: shutil.rmtree(spill, ignore_errors=True) if os.getpid() == owner else None)
    settings: dict[str, Any] = {"python_enable_replacements": False, "temp_directory": spill, "threads": workers}
    con = duckdb.connect(config=OFFLINE | settings)
    con.execute(script(["ledger", *STANDALONE, *WITH_LEDGER]))
    return con


@threads.after_fork
def _abandon_databases() -> None:
    """Destroying a parent's database joins threads that the child lacks, which crashes it.

    So each gets a reference that is never given back, not even when Python exits.
    """
    while _databases:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_databases.popitem()[1]))


class Stage:
    """One call's private view of the database: the tables it is given shadow the empty ledger."""

    def __init__(self, con: duckdb.DuckDBPyConnection) -> None:
        self.con = con

    def put(self, **tables: pa.Table) -> None:
        for name, table in tables.items():
            self.con.register(name, table)

    def fetch(self, query: str) -> pa.Table:
        return self.con.sql(query).to_arrow_table()

    def one(self, query: str) -> dict[str, Any]:
        (row,) = self.fetch(query).to_pylist()
        return dict(row)

    def known_type(self, name: str) -> str:
        """A type that the ledger names, as SQL. One that only the owner's database defines becomes text."""
        try:
            return str(self.con.sqltype(name))
        except duckdb.Error:
            return "VARCHAR"

    def keep(self, name: str, query: str) -> pa.Table:
        """Run a query and make its result available to later ones."""
        table = self.fetch(query)
        self.put(**{name: table})
        return table


@contextmanager
def stage(**tables: pa.Table) -> Iterator[Stage]:
    with translated():
        with threads.lock("private database"):
            if (workers := threads.count()) not in _databases:
                _databases[workers] = _new_database(workers)
            cursor = _databases[workers].cursor()
        with cursor, interrupts.relayed(cursor.interrupt):
            cursor.execute("SET enable_progress_bar = false")
            opened = Stage(cursor)
            opened.put(**tables)
            yield opened


def sums(table: pa.Table) -> list[int]:
    """What tells a table from any other, whatever the order of its rows. The sums of its parts add up."""
    with stage(given=table) as opened:
        return [int(part) for part in opened.one(call("dbaudit_digest", "given")).values()]


def digest_of(tables: list[list[int]]) -> str:
    """The `sums` of some tables, as one short text."""
    return hashlib.sha256(str(tables).encode()).hexdigest()
