"""The jobs in a ledger: list, show, export and drop them."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from dbaudit import macros
from dbaudit.errors import InputError
from dbaudit.io.sources import Connection
from dbaudit.itemsets import outsourcing as itemset_outsourcing
from dbaudit.ledger import folders, store
from dbaudit.outliers import outsourcing as outlier_outsourcing

PathLike = str | os.PathLike[str]

_SUMMARIES = {"outliers": outlier_outsourcing.summary, "itemsets": itemset_outsourcing.summary}
_OUTBOXES = {"outliers": outlier_outsourcing.outbox, "itemsets": itemset_outsourcing.outbox}


def overview(*, con: Connection | None = None, db: PathLike | None = None) -> pa.Table:
    """A row a job: its name, task, time of creation, and status (pending, accepted or rejected)."""
    with store.opened(con, db) as ledger:
        return ledger.overview()


def show(name: str, *, con: Connection | None = None, db: PathLike | None = None) -> dict[str, Any]:
    """A job's plan and past verdicts. No secret is among them."""
    with store.opened(con, db) as ledger:
        job = ledger.job(name)
        with macros.stage(**ledger.tables(job)) as stage:
            return _SUMMARIES[job.task](stage, job) | {"verdicts": ledger.verdicts(name)}


def export(name: str, output: PathLike, *, con: Connection | None = None, db: PathLike | None = None) -> None:
    """Write a committed job's folder for the provider, or write it again."""
    with store.opened(con, db) as ledger:
        if ledger.in_transaction():
            raise InputError("commit first: a folder is released only for a job that the ledger is sure to keep")
        job = ledger.job(name)
        with macros.stage(**ledger.tables(job)) as stage, folders.aside(Path(output)) as folder:
            folders.write(stage, job, _OUTBOXES[job.task](job), folder)


def drop(name: str, *, force: bool = False, con: Connection | None = None, db: PathLike | None = None) -> None:
    """Delete a job. One with no accepted answer needs `force`, since its answer can never be verified afterwards."""
    with store.opened(con, db) as ledger:
        ledger.job(name)
        if not force and all(past["verdict"] != "accepted" for past in ledger.verdicts(name)):
            raise InputError(f"job {name!r} has no accepted answer and could never be verified again; add --force")
        ledger.drop(name)
