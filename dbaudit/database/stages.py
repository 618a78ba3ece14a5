"""A stage is one call's view of a private DuckDB that holds the macros.

Python runs every relational step there rather than on the caller's connection, so a failed step cannot abort the
caller's transaction, and nothing is left behind.
"""

import atexit
import ctypes
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from dbaudit.database import scripts
from dbaudit.database.failures import translated
from dbaudit.runtime import interrupts, threads

OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}

_LOCK = "private database"


class _Database:
    """Creating every macro takes a tenth of a second, so each is created when a query first needs it."""

    def __init__(self, workers: int) -> None:
        spill, owner = tempfile.mkdtemp(prefix="dbaudit-"), os.getpid()  # a folder that DuckDB makes is open to all
        atexit.register(lambda: shutil.rmtree(spill, ignore_errors=True) if os.getpid() == owner else None)
        settings: dict[str, Any] = {"python_enable_replacements": False, "temp_directory": spill, "threads": workers}
        self.con = duckdb.connect(config=OFFLINE | settings)
        self.con.execute(scripts.script([scripts.TABLES]))
        self._macros: set[str] = set()

    def provide(self, query: str | None) -> None:
        """Create the macros that a query needs or, with no query, all of them."""
        with threads.lock(_LOCK):
            if macros := scripts.missing(query, self._macros):
                self.con.execute("".join(macro.statement for macro in macros))
                self._macros |= {macro.name for macro in macros}


_databases: dict[int, _Database] = {}  # one for each number of threads, a database-wide setting


@threads.after_fork
def _abandon_databases() -> None:
    """Destroying a parent's database joins threads that the child lacks, which crashes it.

    So each gets a reference that is never given back, not even when Python exits.
    """
    while _databases:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_databases.popitem()[1]))


class Stage:
    """One call's private view of the database: the tables it is given shadow the empty ledger."""

    def __init__(self, database: _Database, cursor: duckdb.DuckDBPyConnection) -> None:
        self._database, self._cursor = database, cursor

    @property
    def con(self) -> duckdb.DuckDBPyConnection:
        """The connection itself, for SQL that the stage does not see. It has every macro, so `sql` starts sooner."""
        self._database.provide(None)
        return self._cursor

    def sql(self, query: str) -> duckdb.DuckDBPyRelation:
        """A query's rows, not yet fetched. A statement that has no rows is run at once."""
        self._database.provide(query)
        return self._cursor.sql(query)

    def put(self, **tables: pa.Table) -> None:
        for name, table in tables.items():
            self._cursor.register(name, table)

    def fetch(self, query: str) -> pa.Table:
        return self.sql(query).to_arrow_table()

    def one(self, query: str) -> dict[str, Any]:
        (row,) = self.fetch(query).to_pylist()
        return dict(row)

    def known_type(self, name: str) -> str:
        """A type that the ledger names, as SQL. One that only the owner's database defines becomes text."""
        try:
            return str(self._cursor.sqltype(name))
        except duckdb.Error:
            return "VARCHAR"

    def keep(self, name: str, query: str) -> pa.Table:
        """Run a query and make its result available to later ones."""
        table = self.fetch(query)
        self.put(**{name: table})
        return table


@contextmanager
def opened(**tables: pa.Table) -> Iterator[Stage]:
    with translated():
        with threads.lock(_LOCK):
            if (workers := threads.count()) not in _databases:
                _databases[workers] = _Database(workers)
            database = _databases[workers]
            cursor = database.con.cursor()
        with cursor, interrupts.relayed(cursor.interrupt):
            cursor.execute("SET enable_progress_bar = false")
            stage = Stage(database, cursor)
            stage.put(**tables)
            yield stage
