"""Tables in DuckDB and SQLite.

DuckDB's functions are called by their full names here, because a macro in somebody else's file could shadow them.
"""

import re
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from dbaudit.database import failures, queries, stages
from dbaudit.errors import InputError
from dbaudit.io import connections, descriptors, marks
from dbaudit.io.connections import Connection, rows

MIXED = b"dbaudit.mixed"  # in a field's metadata: the types that its SQLite column mixes

Pick = Callable[[list[str]], list[str]]  # from a table's column names to those that are needed
Name = tuple[str, ...]  # a table's name, after its database and schema where those are given

_SQLITE_TYPES = {int: "integers", float: "reals", str: "text", bytes: "blobs"}
_SHADOW = "_(config|content|data|docsize|idx|node|parent|rowid|segdir|segments|stat)"  # of a SQLite virtual table


def quoted(name: Name) -> str:
    return ".".join(map(queries.quote, name))


def tables(con: Connection) -> list[Name]:
    """The full name of each table and view."""
    if not isinstance(con, sqlite3.Connection):
        found = rows(
            con,
            "SELECT database_name, schema_name, table_name, internal FROM system.main.duckdb_tables() UNION ALL"
            " SELECT database_name, schema_name, view_name, internal FROM system.main.duckdb_views()",
        )
        return [tuple(name) for *name, internal in found if not internal]
    names: list[Name] = []
    for schema in connections.schemas(con):
        master = f"{queries.quote(schema)}.sqlite_master"
        found = rows(
            con, f"SELECT +name, type = 'table' AND NOT rootpage FROM {master} WHERE type IN ('table', 'view')"
        )
        shadows = "|".join(re.escape(name) + _SHADOW for name, virtual in found if virtual)
        names += [(schema, name) for name, _ in found if not re.fullmatch(shadows, name)]
    return names


def _readings(con: Connection, name: str) -> list[Name]:
    """What a name may mean, likeliest first. A dot divides it only after the name of a database or schema."""
    places: set[Name] = set()
    if "." in name and isinstance(con, sqlite3.Connection):
        places = {(schema,) for schema in ("temp", *connections.schemas(con))}
    elif "." in name:
        for database, schema in rows(con, "SELECT database_name, schema_name FROM system.main.duckdb_schemas()"):
            places |= {(database, schema), (database,), (schema,)}
    starts = {place: ".".join(place) + "." for place in sorted(places, key=lambda place: (-len(place), place))}
    divided = [
        (*place, name[len(start) :]) for place, start in starts.items() if name.lower().startswith(start.lower())
    ]
    return [*divided, (name,)]


def declared_types(con: sqlite3.Connection, name: Name) -> dict[str, str]:
    """The columns of a SQLite table, or none if there is no such table."""
    schema = "".join(f"{queries.quote(part)}." for part in name[:-1])
    found = rows(con, f"PRAGMA {schema}table_xinfo({queries.quote(name[-1])})")
    return {column: kind for _, column, kind, *_, hidden in found if hidden != 1}


def _exists(con: Connection, name: Name) -> bool:
    """The engine looks the name up, as it would in a query.

    A failed query would abort the caller's DuckDB transaction, so this one is bound and never run. Unlike a FROM
    clause, the function does not fall back on a file or a Python variable of that name.
    """
    if not name[-1] or "\0" in name[-1]:
        return False
    if isinstance(con, sqlite3.Connection):
        return bool(declared_types(con, name))
    try:
        con.sql(f"FROM system.main.pragma_table_info({queries.literal(quoted(name))})")
    except duckdb.CatalogException:
        return False
    return True


def resolve(con: Connection, name: str) -> tuple[Name, bool]:
    """A name as SQL should spell it, and whether there is such a table or view."""
    readings = _readings(con, name)
    found = next((reading for reading in readings if _exists(con, reading)), None)
    return found or readings[0], found is not None


def has_table(con: Connection, name: str) -> bool:
    with failures.translated():
        return resolve(con, name)[1]


def _chosen(con: Connection, name: str | None) -> Name:
    if name is not None:
        spelling, exists = resolve(con, name)
        if exists:
            return spelling
    own = [each for each in tables(con) if not each[-1].startswith(("dbaudit_", "sqlite_"))]
    if name is None and len(own) == 1:
        return own[0]
    listed = [each[-1] if _exists(con, each[-1:]) else ".".join(each) for each in own[:20]]
    problem = f"there is no table {name!r}" if name else "name a table with --table or --answer-table"
    raise InputError(f"{problem}; the database has: {', '.join(listed) or 'none'}")


def column_names(con: Connection, name: Name) -> list[str]:
    if isinstance(con, sqlite3.Connection):
        return list(declared_types(con, name))
    return list(con.sql(f"FROM {quoted(name)} LIMIT 0").to_arrow_table().column_names)


def read_table(con: Connection, name: str | None, pick: Pick = list) -> pa.Table:
    """The named table or, with no name, the only one there is."""
    with failures.translated():
        table = _chosen(con, name)
        names = pick(column_names(con, table))
        query = f"SELECT {', '.join(map(queries.quote, names))} FROM {quoted(table)}"
        if not isinstance(con, sqlite3.Connection):
            return con.sql(query).to_arrow_table()
        # pandas' to_sql writes a frame's row names as the column `index`, and gives that an index of this name.
        index = queries.literal(f"ix_{table[-1]}_index")
        has_row_names = "index" in names and rows(con, f"SELECT 1 FROM sqlite_master WHERE name = {index}")
        return marks.with_index(from_sqlite(con, query, names), ["index"] if has_row_names else [])


def _require_stored(con: Connection, name: str | None) -> None:
    """Refuse a file in which reading that table, or with no name any table, would run the file's own SQL."""
    if isinstance(con, sqlite3.Connection):
        found = rows(
            con,
            "SELECT t.name FROM sqlite_master t WHERE CASE WHEN lower(t.type) IN ('index', 'trigger') THEN false"
            " WHEN t.sql NOT LIKE 'CREATE TABLE %' THEN true"
            " ELSE EXISTS (SELECT 1 FROM pragma_table_xinfo(t.name) WHERE hidden = 2) END",
        )
        computed = [table for (table,) in found]
    else:
        views = rows(con, "SELECT view_name, internal FROM system.main.duckdb_views()")
        stored = rows(con, "SELECT table_name, sql FROM system.main.duckdb_tables()")
        computed = [view for view, internal in views if not internal]
        computed += [table for table, sql in stored if "GENERATED ALWAYS" in sql]
    for table in computed:
        if name is None or f".{name}".lower().endswith(f".{table}".lower()):
            raise InputError(f"{table!r} is a view or has computed columns, and an answer must be a plain table")


def read_foreign(path: Path, name: str | None) -> pa.Table:
    """A plain table of somebody else's file. A DuckDB one is attached, unless this process has it open already."""
    attach = connections.engine_of(path) == "duckdb" and not descriptors.is_held(path)
    config = stages.OFFLINE | {"threads": 1}
    with duckdb.connect(config=config) if attach else connections.connected(path, read_only=True) as con:
        with failures.translated():
            if attach:
                con.execute(f"ATTACH {queries.literal(path)} AS answer (READ_ONLY); SET enable_external_access = false")
                con.execute("USE answer.main")
            _require_stored(con, name)
        return read_table(con, name)


def select(con: Connection, query: str) -> pa.Table:
    """The result of a user's query, which may only read."""
    with failures.translated("--query"):
        if isinstance(con, sqlite3.Connection):
            return from_sqlite(con, query.rstrip().rstrip(";"))
        if [statement.type for statement in con.extract_statements(query)] != [duckdb.StatementType.SELECT]:
            raise InputError("--query must be a single SELECT")
        return con.sql(query).to_arrow_table()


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


def from_sqlite(con: sqlite3.Connection, query: str, names: list[str] | None = None) -> pa.Table:
    """A query's values as they are stored.

    With `detect_types`, sqlite3 converts a column by its declared type or its name. `+c0` has neither.
    """
    with connections.plain_cursor(con) as cursor:
        names = names or [name for name, *_ in cursor.execute(f"SELECT * FROM ({query}\n) LIMIT 0").description]
        aliases = [f"c{at}" for at in range(len(names))]
        cursor.execute(
            f"WITH dbaudit_query({', '.join(aliases)}) AS ({query}\n) SELECT +{', +'.join(aliases)} FROM dbaudit_query"
        )
        columns: list[list[Any]] = [[] for _ in names]
        while batch := cursor.fetchmany(500):  # few enough that the collector never has rows to scan
            for column, values in zip(columns, zip(*batch, strict=True), strict=True):
                column += values
    return from_values(dict(zip(names, columns, strict=True)))


def insert_rows(con: sqlite3.Connection, name: Name, table: pa.Table) -> None:
    names = ", ".join(map(queries.quote, table.column_names))
    statement = f"INSERT INTO {quoted(name)} ({names}) VALUES ({', '.join('?' * table.num_columns)})"
    for batch in table.to_batches(1 << 16):
        con.executemany(statement, zip(*(column.to_pylist() for column in batch.columns), strict=True))
