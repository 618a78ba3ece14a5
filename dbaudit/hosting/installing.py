"""Puts dbaudit into a database: stored for the stock shell, or with kernels for one connection."""

import os

import duckdb

from dbaudit.calls.public import public
from dbaudit.database import failures, scripts
from dbaudit.io.sources import Connection, PathLike
from dbaudit.ledger import store
from dbaudit.runtime import threads


@public()
def install(database: PathLike | Connection) -> None:
    """Store the macros, the ledger's tables and a secret key in a database, creating the file if need be.

    Whoever can read the database can read its jobs' secrets. Installing again updates the macros,
    migrates an older ledger, and keeps the jobs.
    """
    con, db = (None, database) if isinstance(database, str | os.PathLike) else (database, None)
    with store.opened(con, db, create=True) as ledger:
        ledger.install()


@public(con="A DuckDB or sqlite3 connection.")
def register(con: Connection) -> None:
    """Give this connection the macros, with Numba kernels doing their counting. They are not stored.

    The macros for jobs also need a ledger, which `install` makes; an older one is migrated.
    A SQLite connection gets functions instead, which read any format.
    """
    if not isinstance(con, duckdb.DuckDBPyConnection):
        from dbaudit.hosting import sqlite_functions

        sqlite_functions.register(con)
        return
    from dbaudit.database import udfs
    from dbaudit.itemsets import udfs as itemset_udfs
    from dbaudit.outliers import udfs as outlier_udfs
    from dbaudit.rules.hiding import udfs as rule_udfs

    with threads.lock(udfs.REGISTERING), failures.translated():
        (ledger := store.Ledger(con)).bring_up_to_date()
        with_ledger = scripts.WITH_LEDGER if ledger.exists() else ()
        con.execute(scripts.script([*scripts.STANDALONE, *with_ledger], temporary=True))
        udfs.attach(con, outlier_udfs.FUNCTIONS, "outliers/kernels")
        udfs.attach(con, itemset_udfs.FUNCTIONS, "itemsets/kernels")
        udfs.attach(con, rule_udfs.FUNCTIONS, "rules/hiding")
        if with_ledger:
            udfs.attach(con, itemset_udfs.WITH_LEDGER, "itemsets/exposure")
