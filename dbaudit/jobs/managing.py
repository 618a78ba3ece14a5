"""The jobs in a ledger: list, show, export, prune and drop them."""

import os
import re
from datetime import timedelta
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from dbaudit import calls
from dbaudit.database import queries
from dbaudit.errors import InputError
from dbaudit.io.sources import Connection, Source
from dbaudit.itemsets import outsourcing as itemset_outsourcing
from dbaudit.itemsets import snapshots as itemset_snapshots
from dbaudit.ledger import job_folder, store
from dbaudit.ledger.job import Job
from dbaudit.outliers import outsourcing as outlier_outsourcing
from dbaudit.outliers import snapshots as outlier_snapshots

PathLike = str | os.PathLike[str]

_SUMMARIES = {"outliers": outlier_outsourcing.summary, "itemsets": itemset_outsourcing.summary}
_SNAPSHOTS = {"outliers": outlier_snapshots, "itemsets": itemset_snapshots}
_PENDING = "FROM dbaudit_job_list() WHERE status <> 'accepted'"
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def overview(*, pending: bool = False, con: Connection | None = None, db: PathLike | None = None) -> pa.Table:
    """A row a job: its name, task, time of creation, and status (pending, accepted or rejected).

    `pending` keeps those that still wait for an answer that is proved right. Passing at level decoys is no proof.
    """
    with store.opened(con, db) as ledger:
        return ledger.overview(_PENDING) if pending else ledger.overview()


def _with_totals(ledger: store.Ledger, job: Job) -> Job:
    return job if job.has_totals else _SNAPSHOTS[job.task].with_totals(job, ledger.tables(job))


def show(name: str, *, con: Connection | None = None, db: PathLike | None = None) -> dict[str, Any]:
    """A job's plan and past verdicts. No secret is among them."""
    with store.opened(con, db) as ledger:
        job = _with_totals(ledger, ledger.job(name))
        return _SUMMARIES[job.task](job) | {"verdicts": ledger.verdicts(name)}


@calls.public
def export(
    name: str,
    output: PathLike,
    *,
    source: Source = None,
    con: Connection | None = None,
    db: PathLike | None = None,
    **running: Unpack[calls.Running],
) -> None:
    """Write a committed job's folder for the provider, or write it again. `source` is as in `verify`."""
    job_folder.require_free(Path(output))
    with store.opened(con, db) as ledger:
        if ledger.in_transaction():
            raise InputError("commit first: a folder is released only for a job that the ledger is sure to keep")
        tables = ledger.tables(job := ledger.job(name))
    job = _SNAPSHOTS[job.task].with_totals(job, tables)
    with job_folder.aside(Path(output)) as folder:
        job_folder.write(job, _SNAPSHOTS[job.task].restore(job, tables, source, con), folder)


def prune(
    older_than: str | timedelta, *, force: bool = False, con: Connection | None = None, db: PathLike | None = None
) -> dict[str, list[str]]:
    """Drop the snapshots of old jobs, keep their plans and verdicts, and name the jobs `pruned` and `waiting`.

    A job with no proved answer waits, unless `force` is given, since it could never be verified afterwards.
    """
    if isinstance(older_than, str):
        if not (parts := re.fullmatch(r"\s*(\d{1,5})\s*([mhdw])\s*", older_than.lower())):
            raise InputError(f"--older-than must be like 90m, 12h, 30d or 4w, not {older_than!r}")
        older_than = timedelta(**{_UNITS[parts[2]]: int(parts[1])})
    age = f"{older_than.total_seconds():.0f} seconds"
    with store.opened(con, db, tidy=True) as ledger:
        old, ready = (
            ledger.overview(queries.call("dbaudit_old_jobs", age, each))[0].to_pylist() for each in (True, force)
        )
        due = [job for job in map(ledger.job, old) if not job.pruned]
        for job in due:
            if job.name in ready:
                ledger.prune(_with_totals(ledger, job))
    return {
        "pruned": [job.name for job in due if job.name in ready],
        "waiting": [job.name for job in due if job.name not in ready],
    }


def drop(name: str, *, force: bool = False, con: Connection | None = None, db: PathLike | None = None) -> None:
    """Delete a job. One with no proved answer needs `force`, since its answer can never be verified afterwards."""
    with store.opened(con, db, tidy=True) as ledger:
        job = ledger.job(name)
        if not force and job.name in ledger.overview(_PENDING)["name"].to_pylist():
            raise InputError(
                f"job {name!r} has no accepted answer (passing at level decoys does not count) "
                "and could never be verified again; add --force"
            )
        ledger.drop(job)
