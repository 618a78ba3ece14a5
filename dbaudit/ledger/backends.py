"""What differs between a ledger in DuckDB and one in SQLite."""

import sqlite3
from functools import cache

import duckdb
import pyarrow as pa

from dbaudit.constants import LEDGER_FORMAT
from dbaudit.database import queries, scripts, stages
from dbaudit.io import connections, databases
from dbaudit.ledger import migrations

_STORED = "database_name <> 'temp' AND in_search_path(database_name, schema_name)"


def exactly(text: str) -> str:
    """A text in SQL that equals only the very same characters, whatever the connection's collation."""
    return f'{queries.literal(text)} COLLATE "binary"'


class DuckDB:
    def __init__(self, con: duckdb.DuckDBPyConnection) -> None:
        self.con = con

    def read_only(self) -> bool:
        return connections.ledger_home(self.con)[1]

    def create_tables(self) -> None:
        self.con.execute(scripts.script([scripts.TABLES]))

    def store_macros(self) -> None:
        self.con.execute(scripts.script([*scripts.STANDALONE, *scripts.WITH_LEDGER]))

    def renew_macros(self) -> None:
        """Replace the macros that format 1 stored, if it stored any."""
        found = self.con.execute(f"SELECT function_name FROM duckdb_functions() WHERE {_STORED}").fetchall()
        stored = {name for (name,) in found}
        if "dbaudit_outliers" in stored:
            for name in stored & {f"dbaudit_{name}" for name in migrations.OLD_MACROS}:
                self.con.execute(f"DROP MACRO {self._home()}.{name}")
            self.store_macros()

    def show_as_migrated(self, jobs: pa.Table) -> None:
        """Hide the tables of a read-only ledger of format 1 behind temporary ones of today's format."""
        home = self._home()
        self.con.execute(f"CREATE TEMP TABLE dbaudit_jobs AS FROM {home}.dbaudit_jobs LIMIT 0")
        self.con.from_arrow(jobs).insert_into("dbaudit_jobs")
        views = {
            "dbaudit_rows": f"* RENAME ({migrations.ROW_NUMBER_WAS} AS row_number)",
            "dbaudit_ledger": f"{LEDGER_FORMAT} AS format, key",
        }
        for name, columns in views.items():
            self.con.execute(f"CREATE TEMP VIEW {name} AS SELECT {columns} FROM {home}.{name}")

    def _home(self) -> str:
        """The catalog and schema of the ledger."""
        query = "SELECT database_name, schema_name FROM duckdb_tables() WHERE table_name = 'dbaudit_ledger'"
        return databases.quoted(self.con.execute(f"{query} AND {_STORED}").fetchall()[0])

    def select(self, table: str, condition: str = "true") -> pa.Table:
        return migrations.upgraded_rows(self.con.sql(f"FROM {table} WHERE {condition}").to_arrow_table())

    def insert(self, name: str, table: pa.Table) -> None:
        self.con.from_arrow(table).insert_into(name)


@cache
def _layout() -> dict[str, list[tuple[str, str]]]:
    """The columns of sql/ledger/tables.sql, with their DuckDB types."""
    with stages.opened() as stage:
        query = "SELECT table_name, list((column_name, data_type) ORDER BY column_index) FROM duckdb_columns()"
        return dict(stage.sql(f"{query} WHERE table_name LIKE 'dbaudit%' GROUP BY ALL").fetchall())


def _stored_as(kind: str) -> tuple[str, str]:
    """A DuckDB type's stand-in, in SQLite and in DuckDB. Lists are JSON text, which keeps every bit of a double."""
    if kind in ("INTEGER", "BIGINT", "BOOLEAN"):
        return "INTEGER", "BIGINT"
    return ("BLOB", "BLOB") if kind == "BLOB" else ("TEXT", "VARCHAR")


class SQLite:
    def __init__(self, con: sqlite3.Connection) -> None:
        self.con = con

    def read_only(self) -> bool:
        try:
            with connections.transaction(self.con):
                self.con.execute("DELETE FROM dbaudit_verdicts WHERE false")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith("SQLITE_READONLY"):
                return True
            raise
        return False

    def create_tables(self) -> None:
        for name, columns in _layout().items():
            definitions = ", ".join(f'"{column}" {_stored_as(kind)[0]}' for column, kind in columns)
            self.con.execute(f"CREATE TABLE {name} ({definitions})")
            self.con.execute(
                f'CREATE {"UNIQUE " * (name == "dbaudit_jobs")}INDEX {name}_key ON {name} ("{columns[0][0]}")'
            )

    def store_macros(self) -> None:
        """SQLite has none: `register` gives it functions instead."""

    def renew_macros(self) -> None:
        """It has none to renew either."""

    def select(self, table: str, condition: str = "true") -> pa.Table:
        stored = databases.from_sqlite(self.con, f"SELECT * FROM {table} WHERE {condition} ORDER BY rowid")
        with stages.opened(stored=migrations.upgraded_rows(stored)) as stage:
            casts = (f'"{column}"::{kind} AS "{column}"' for column, kind in _layout()[table])
            return stage.fetch(f"SELECT {', '.join(casts)} FROM stored")

    def insert(self, name: str, table: pa.Table) -> None:
        with stages.opened(given=table) as stage:
            casts = (f'"{column}"::{_stored_as(kind)[1]} AS "{column}"' for column, kind in _layout()[name])
            databases.insert_rows(self.con, (name,), stage.fetch(f"SELECT {', '.join(casts)} FROM given"))


def of(con: duckdb.DuckDBPyConnection | sqlite3.Connection) -> DuckDB | SQLite:
    return SQLite(con) if isinstance(con, sqlite3.Connection) else DuckDB(con)
