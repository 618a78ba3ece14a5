"""The jobs in a ledger: list, show, export, prune and drop them."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa

from dbaudit.calls.keywords import MOVED_SOURCE
from dbaudit.calls.public import public
from dbaudit.choices import Engine
from dbaudit.database import queries
from dbaudit.errors import InputError
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.jobs import tasks
from dbaudit.ledger import job_folder, store
from dbaudit.ledger.job import Job
from dbaudit.ledger.spec import Pruned
from dbaudit.report.summary import JobSummary, Summary

_PENDING = "FROM dbaudit_job_list() WHERE status <> 'accepted'"
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Pruning(Summary):
    """The names of the old jobs."""

    pruned: list[str]
    waiting: list[str]  # for a proved answer


@public("jobs")
def overview(
    *, pending: bool = False, con: Connection | None = None, db: PathLike | None = None, config: PathLike | None = None
) -> pa.Table:
    """A row a job: its name, task, time of creation, and status (pending, accepted or rejected).

    `pending` keeps those that still wait for an answer that is proved right. Passing at level decoys is no proof.
    """
    with store.opened(con, db) as ledger:
        return ledger.overview(_PENDING) if pending else ledger.overview()


def _with_totals(ledger: store.Ledger, name: str) -> Job[Any]:
    task, job = tasks.of(ledger.job(name))
    return job if job.spec.rows_sent is not None else task.with_totals(job, ledger.tables(job))


@public("jobs show")
def show(
    name: str, *, con: Connection | None = None, db: PathLike | None = None, config: PathLike | None = None
) -> JobSummary:
    """A job's plan and past verdicts. No secret is among them."""
    with store.opened(con, db) as ledger:
        job = _with_totals(ledger, name)
        summary = tasks.named(job.task).summary(job)
        summary["verdicts"] = ledger.verdicts(name)
        return summary


@public("jobs export", source=MOVED_SOURCE)
def export(
    name: str,
    output: PathLike,
    *,
    source: Source = None,
    con: Connection | None = None,
    db: PathLike | None = None,
    threads: int | None = None,
    engine: Engine | None = None,
    master: str | None = None,
    config: PathLike | None = None,
) -> None:
    """Write a committed job's folder for the provider, or write it again."""
    job_folder.require_free(Path(output))
    with store.opened(con, db) as ledger:
        if ledger.in_transaction():
            raise InputError("commit first: a folder is released only for a job that the ledger is sure to keep")
        task, job = tasks.of(ledger.job(name))
        tables = ledger.tables(job)
    with job_folder.aside(Path(output)) as folder:
        job_folder.write(task.restore(job, tables, source, con), folder)


@public("jobs prune", force="Prune the jobs that have no proved answer too.")
def prune(
    older_than: str | timedelta,
    *,
    force: bool = False,
    con: Connection | None = None,
    db: PathLike | None = None,
    config: PathLike | None = None,
) -> Pruning:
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
        due = [name for name in old if not isinstance(ledger.job(name).spec.storage, Pruned)]
        pruned = [name for name in due if name in ready]
        for name in pruned:
            ledger.prune(_with_totals(ledger, name))
    return Pruning(pruned=pruned, waiting=[name for name in due if name not in ready])


@public("jobs drop", force="Drop the job although it has no proved answer.")
def drop(
    name: str,
    *,
    force: bool = False,
    con: Connection | None = None,
    db: PathLike | None = None,
    config: PathLike | None = None,
) -> None:
    """Delete a job. One with no proved answer needs `force`, since its answer can never be verified afterwards."""
    with store.opened(con, db, tidy=True) as ledger:
        job = ledger.job(name)
        if not force and job.name in ledger.overview(_PENDING)["name"].to_pylist():
            raise InputError(
                f"job {name!r} has no accepted answer (passing at level decoys does not count) "
                "and could never be verified again; add --force"
            )
        ledger.drop(job)
