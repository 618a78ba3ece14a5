"""Where a result goes: a file, or a table in a DuckDB or SQLite database."""

import os
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import failures, queries, stages
from dbaudit.errors import InputError
from dbaudit.io import columns, connections, databases, inserting, outputs
from dbaudit.io.sources import Connection

_DATABASES = (".duckdb", ".db", *connections.SQLITE_EXTENSIONS)
_PORTABLE = {"storage_compatibility_version": "v1.4.0"}  # whoever gets a result may have an older DuckDB


@dataclass(frozen=True)
class Target:
    path: Path
    table: str
    force: bool
    job: str | None = None  # if the result is added to the table, under this name
    new_by: list[str] | None = None  # the id columns, if rows that other jobs have added are left out

    @property
    def is_database(self) -> bool:
        return self.path.suffix.lower() in _DATABASES

    def checked(self, inputs: Iterable[Path], more_formats: tuple[str, ...] = ()) -> "Target":
        """Refuse before any work is done. In a database, only the one table is ever replaced."""
        if not self.is_database:
            if self.job is not None:
                raise InputError("--append adds to a table, so --output must name a DuckDB or SQLite file")
            formats = tuple(dict.fromkeys((*more_formats, *outputs.FORMATS, *_DATABASES)))
            outputs.require_writable(self.path, self.force, inputs, formats)
        elif self.path.exists() and self.job is None:
            with connections.connected(self.path, read_only=True) as con:
                if databases.has_table(con, self.table) and any(outputs.same(self.path, other) for other in inputs):
                    raise InputError(
                        f"{self.path} is an input and has a table {self.table!r}; give another --output-table"
                    )
                _require_free(con, self.table, self.force)
        outputs.require_parent(self.path)
        return self

    def write(self, result: pa.Table) -> int | None:
        """How many rows were written. It is None if the job's rows were there already."""
        if not self.is_database:
            outputs.write(result, self.path)
            return len(result)
        if not self.path.exists():
            with outputs.aside(self.path) as draft:
                with connections.drafted(draft, _PORTABLE) as con:
                    write_table(result, con, self.table, self.force, self.job, self.new_by)
                ours = draft.stat()
            if os.path.samestat(ours, self.path.stat()):  # or else another writer has made the file meanwhile
                return len(result)
        with connections.connected(self.path) as con:
            return write_table(result, con, self.table, self.force, self.job, self.new_by)


def _require_free(con: Connection, name: str, force: bool) -> tuple[databases.Name, bool]:
    """As `databases.resolve`, for a table that may be written."""
    table, exists = databases.resolve(con, name)
    if table[-1].lower().startswith("dbaudit_"):
        raise InputError("table names that start with dbaudit_ are the ledger's; give another --output-table")
    if exists and not force:
        raise InputError(f"the table {name!r} already exists; give another --output-table, or add --force")
    return table, exists


def _drop(con: Connection, table: databases.Name) -> databases.Name:
    """Drop the table that the engine finds by this name, and return its full name, for another to take its place."""
    before = databases.tables(con)
    con.execute(f"DROP TABLE {databases.quoted(table)}")
    return next(iter(set(before) - set(databases.tables(con))), table)


def write_table(
    result: pa.Table, con: Connection, name: str, force: bool, job: str | None, new_by: list[str] | None = None
) -> int | None:
    if new_by == ["row"]:
        raise InputError("--only-new needs ids, since a row's number names another row each night; give --id")
    if job is not None:
        if columns.find(result, "job"):
            raise InputError("--append adds a column 'job', and the result has one")
        result = result.add_column(0, "job", pa.repeat(job, result.num_rows))
    writer = inserting.SQLite(con) if isinstance(con, sqlite3.Connection) else inserting.DuckDB(con)
    with failures.translated(), connections.transaction(con):
        table, exists = _require_free(con, name, force or job is not None)
        if job is None or not exists:
            writer.create(_drop(con, table) if exists else table, result)
            return len(result)
        held = [column.lower() for column in databases.column_names(con, table)]
        needed = [column.lower() for column in result.column_names]
        is_explained = needed[-2:] == ["deviant_column", "score"]  # Earlier nights may have had no score.
        if sorted(held[: len(needed) - is_explained]) != sorted(needed[: len(needed) - is_explained]):
            raise InputError(f"the table {name!r} must start with the columns {', '.join(result.column_names)}")
        jobs_rows = f'FROM {databases.quoted(table)} WHERE job = {queries.literal(job)} COLLATE "binary"'
        if not force and con.execute(f"SELECT 1 {jobs_rows} LIMIT 1").fetchall():
            return None
        if new_by:
            ids = [columns.require(result, name) for name in new_by]
            others = f'FROM {databases.quoted(table)} WHERE job <> {queries.literal(job)} COLLATE "binary"'
            result = _unseen(
                result, databases.select(con, f"SELECT {', '.join(map(queries.quote, ids))} {others}"), ids
            )
        if is_explained and "score" not in held:
            con.execute(f"ALTER TABLE {databases.quoted(table)} ADD COLUMN score DOUBLE")
        writer.replace(table, jobs_rows, result)
        return len(result)


def _unseen(result: pa.Table, earlier: pa.Table, ids: list[str]) -> pa.Table:
    """The rows whose ids are not among the earlier ones, which may have been stored in another type."""
    places = [str(at) for at in range(len(ids))]
    now = result.select(ids).rename_columns(places)
    spelt = ", ".join(f'_dbaudit_value_text(t."{at}", alike."{at}")' for at in places)
    with stages.opened(now=now, earlier=earlier.rename_columns(places), alike=now[:1]) as stage:
        ours, theirs = (
            stage.fetch(f"SELECT [{spelt}]::VARCHAR FROM {name} t, alike")[0] for name in ("now", "earlier")
        )
    return result.filter(pc.invert(pc.is_in(ours, theirs.combine_chunks())))
