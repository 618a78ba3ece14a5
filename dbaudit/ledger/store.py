"""The ledger: the only code that reads or writes its tables."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from dbaudit.constants import LEDGER_FORMAT
from dbaudit.database import failures, queries, stages
from dbaudit.errors import InputError
from dbaudit.io import connections, databases, outputs
from dbaudit.io.sources import Connection, PathLike
from dbaudit.ledger import backends, migrations
from dbaudit.ledger.job import Job, fresh_ledger
from dbaudit.ledger.spec import InFiles, Pruned
from dbaudit.ledger.tasks import Tables
from dbaudit.report.audit import Report

DEFAULT = "audits.duckdb"

_SNAPSHOTS = ("dbaudit_rows", "dbaudit_items", "dbaudit_baskets")


class Ledger:
    def __init__(self, con: Connection) -> None:
        self._con, self._engine = con, backends.of(con)

    def exists(self) -> bool:
        return self._format() is not None

    def _format(self) -> int | None:
        if not databases.has_table(self._con, "dbaudit_ledger"):
            return None
        found = max(self._engine.select("dbaudit_ledger")["format"].to_pylist(), default=LEDGER_FORMAT)
        if found > LEDGER_FORMAT:
            raise InputError("this ledger comes from a newer dbaudit; upgrade to open it")
        return int(found)

    def bring_up_to_date(self) -> None:
        """For the macros, which read today's format alone. A read-only ledger is shown to them through views."""
        if self._format() in (None, LEDGER_FORMAT):
            return
        if self._engine.read_only() and isinstance(self._engine, backends.DuckDB):
            self._engine.show_as_migrated(self._jobs())
            return
        with connections.transaction(self._con):
            self._prepare()

    def in_transaction(self) -> bool:
        return connections.in_transaction(self._con)

    def install(self) -> None:
        with connections.transaction(self._con):
            self._prepare()
            self._engine.store_macros()

    def find(self, name: str) -> Job[Any] | None:
        found = self._jobs(f"name = {backends.exactly(name)}").to_pylist() if self.exists() else []
        return Job.of(found[0]) if found else None

    def _jobs(self, condition: str = "true") -> pa.Table:
        jobs = self._engine.select("dbaudit_jobs", condition)
        return migrations.upgraded_jobs(jobs) if self._format() == 1 else jobs

    def require_free(self, name: str) -> None:
        if self.find(name):
            raise InputError(
                f"the job name {name!r} is in use; choose another, add --if-exists reuse, or run: dbaudit jobs drop"
            )

    def add(self, job: Job[Any], snapshot: Tables) -> None:
        with connections.transaction(self._con):
            self._prepare()
            self.require_free(job.name)
            for name, table in {"dbaudit_jobs": job.row, **snapshot}.items():
                self._engine.insert(name, table)

    def job(self, name: str) -> Job[Any]:
        if not (job := self.find(name)):
            raise InputError(f"there is no job named {name!r} in this ledger; `dbaudit jobs` lists those there are")
        return job

    def tables(self, job: Job[Any]) -> Tables:
        """The job's part of the snapshot tables."""
        job.require_held()
        return {name: self._select(name, "job", job.name) for name in _SNAPSHOTS}

    def record(self, job: Job[Any], report: Report) -> None:
        """Keep a verdict, unless the ledger is open only for reading, or the job was dropped meanwhile."""
        if not self._engine.read_only() and (now := self.find(job.name)) and now.id == job.id:
            totals = json.dumps({finding.code: finding.count for finding in report.findings})
            checked = datetime.now(UTC).replace(tzinfo=None)
            row = {
                "job": report.job,
                "checked": checked,
                "verdict": report.verdict,
                "level": report.level,
                "findings": totals,
            }
            with connections.transaction(self._con):
                self._engine.insert("dbaudit_verdicts", pa.Table.from_pylist([row]))

    def verdicts(self, name: str) -> list[dict[str, Any]]:
        rows = self._select("dbaudit_verdicts", "job", name).drop_columns("job").sort_by("checked").to_pylist()
        return [
            row | {"checked": row["checked"].isoformat(" ", "seconds"), "findings": json.loads(row["findings"])}
            for row in rows
        ]

    def overview(self, query: str = "FROM dbaudit_job_list()") -> pa.Table:
        """A query over the jobs and their verdicts."""
        if not self.exists():
            raise InputError("this database holds no ledger; name the right one with --db")
        tables = {name: self._engine.select(name) for name in ("dbaudit_jobs", "dbaudit_verdicts")}
        with stages.opened(**tables) as stage:
            return stage.fetch(query)

    def prune(self, job: Job[Any]) -> None:
        with self._removing(job):
            self._prepare()
            self._delete(job, *_SNAPSHOTS)
            self._respecify(job.with_spec(storage=Pruned()).row)

    def drop(self, job: Job[Any]) -> None:
        with self._removing(job):
            self._delete(job, *_SNAPSHOTS, "dbaudit_verdicts")
            self._con.execute(f"DELETE FROM dbaudit_jobs WHERE name = {backends.exactly(job.name)}")

    @contextmanager
    def _removing(self, job: Job[Any]) -> Iterator[None]:
        """A transaction, after which any Parquet snapshot goes too."""
        files = Path(job.spec.storage.folder) if isinstance(job.spec.storage, InFiles) else None
        if files and self.in_transaction():
            raise InputError(f"commit first: a rollback could not bring the files of job {job.name!r} back")
        with connections.transaction(self._con):
            yield
        if files and files.exists():
            shutil.rmtree(files)

    def _delete(self, job: Job[Any], *tables: str) -> None:
        for table in tables:
            self._con.execute(f"DELETE FROM {table} WHERE job = {backends.exactly(job.name)}")

    def _respecify(self, jobs: pa.Table) -> None:
        for row in jobs.to_pylist():
            spec, name = queries.literal(row["spec"]), backends.exactly(row["name"])
            self._con.execute(f"UPDATE dbaudit_jobs SET spec = {spec} WHERE name = {name}")

    def _prepare(self) -> None:
        """Make the ledger, or migrate it. The caller's transaction makes that all or nothing."""
        connections.guard_log(self._con)
        if (found := self._format()) is None:
            self._engine.create_tables()
            self._engine.insert("dbaudit_ledger", fresh_ledger())
        elif found == 1:
            self._respecify(self._jobs())
            self._con.execute(f'ALTER TABLE dbaudit_rows RENAME COLUMN {migrations.ROW_NUMBER_WAS} TO "row_number"')
            self._con.execute(f"UPDATE dbaudit_ledger SET format = {LEDGER_FORMAT}")
            self._engine.renew_macros()

    def _select(self, table: str, column: str, value: str) -> pa.Table:
        return self._engine.select(table, f"{column} = {backends.exactly(value)}")


def locate(con: Connection | None, db: PathLike | None) -> Path | None:
    """The ledger's file, or None if the ledger is in the caller's connection."""
    return None if con is not None and db is None else Path(db or DEFAULT)


@contextmanager
def opened(
    con: Connection | None, db: PathLike | None, *, create: bool = False, tidy: bool = False
) -> Iterator[Ledger]:
    """The ledger in the file `db`, else in the borrowed connection `con`, else in the default file.

    Closing a DuckDB file writes its tables again, to fill their row groups. That is worth it only to `tidy` deletions.
    """
    path = locate(con, db)
    if path is None:
        assert con is not None
        with failures.translated():
            yield Ledger(con)
        return
    if not path.exists():
        if not create:
            raise InputError(f"there is no ledger at {path}, so no job; name the right file with --db")
        # The file is made in a private folder, so it is never readable by others.
        with outputs.aside(path, private=True) as draft, connections.drafted(draft) as new:
            Ledger(new).install()
    with connections.connected(path, settings={} if tidy else {"max_vacuum_tasks": 0}) as own:
        yield Ledger(own)
