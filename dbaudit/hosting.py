"""Puts dbaudit into a DuckDB database: stored for the stock shell, or with kernels for one connection."""

import os
import threading

import duckdb
import duckdb.func

from dbaudit import macros
from dbaudit.io.sources import Connection
from dbaudit.ledger import store

_registering = threading.Lock()


def install(database: str | os.PathLike[str] | Connection) -> None:
    """Store the macros, the ledger's tables and a secret key in a DuckDB database, creating the file if need be.

    Whoever can read the database can read its jobs' secrets. Installing again updates the macros and keeps the rest.
    """
    con, db = (None, database) if isinstance(database, str | os.PathLike) else (database, None)
    with store.opened(con, db, create=True) as ledger:
        ledger.install()


def register(con: duckdb.DuckDBPyConnection) -> None:
    """Give this connection the macros, with Numba kernels doing their counting. Nothing is stored.

    The macros for jobs also need a ledger, which `install` makes.
    """
    from dbaudit.outliers.udfs import FUNCTIONS

    with _registering, macros.translated():
        known = {name for (name,) in con.execute("SELECT function_name FROM duckdb_functions()").fetchall()}
        for name, (function, parameters, result) in FUNCTIONS.items():
            if name not in known:  # functions are database-wide, and cannot be created twice
                con.create_function(name, function, [*parameters], result, type=duckdb.func.ARROW, side_effects=True)
        with_ledger = macros.WITH_LEDGER if store.Ledger(con).exists() else ()
        con.execute(macros.script([*macros.STANDALONE, *with_ledger, "kernels"], temporary=True))
