"""The two steps that every kind of job shares: the provider answers it, and the owner verifies the answer."""

from pathlib import Path

import pyarrow as pa

from dbaudit.calls.keywords import MOVED_SOURCE
from dbaudit.calls.public import public
from dbaudit.choices import Engine, Level, Unit
from dbaudit.errors import InputError
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.jobs import tasks
from dbaudit.ledger import job_folder, store
from dbaudit.ledger.tasks import Audit
from dbaudit.report.audit import Report
from dbaudit.thresholds import Share


@public("answer")
def answer(
    folder: PathLike,
    *,
    threads: int | None = None,
    engine: Engine | None = None,
    master: str | None = None,
    config: PathLike | None = None,
) -> pa.Table:
    """Mine a job folder as its request asks, and return the table to send back."""
    fields = job_folder.request_in(Path(folder))
    task = tasks.named(fields.get("task"))
    request = job_folder.as_request(fields, task.request_type)
    return task.answer(request, job_folder.data_in(Path(folder)))


@public("verify", source=MOVED_SOURCE)
def verify(
    job: str,
    answer: Source,
    *,
    con: Connection | None = None,
    db: PathLike | None = None,
    answer_table: str | None = None,
    answer_label: str | None = None,
    source: Source = None,
    repair: bool = False,
    level: Level = "sampled",
    risk: float = 1e-9,
    explain: bool = False,
    min_confidence: Share | None = None,
    support_as: Unit | None = None,
    record: bool = True,
    threads: int | None = None,
    engine: Engine | None = None,
    master: str | None = None,
    config: PathLike | None = None,
) -> Report:
    """Audit a provider's answer and, if `record`, keep the verdict. The report's `result` is the owner's result.

    A wrong answer raises AnswerRejected, whose report has no result unless `repair` asks for the corrected one.
    `level`, `risk` and `explain` are for outliers; itemsets are always checked exactly, and `min_confidence` makes
    them rules. A job that keeps no snapshot reads its source again, from where it was unless `source` is given.
    """
    audit = Audit(answer, answer_table, answer_label, con, repair, level, risk, explain, min_confidence, support_as)
    with store.opened(con, db) as ledger:
        task, planned = tasks.of(ledger.job(job))
        _require_own_options(audit, job, task.name)
        tables = ledger.tables(planned)
    sent = task.restore(planned, tables, source, con)
    del tables  # The audit frees the snapshot's memory as it goes.
    report = task.verify(sent, audit)
    if record:
        with store.opened(con, db) as ledger:
            ledger.record(planned, report)
    return report.or_raise(keep_result=repair)


def _require_own_options(audit: Audit, job: str, task: str) -> None:
    for other in tasks.TASKS:
        for name in other.own_options if other.name != task else ():
            if (value := getattr(audit, name)) is not None and value is not False:
                option = "--" + name.replace("_", "-")
                raise InputError(f"{option} is for {other.name[:-1]} jobs, and {job!r} is an {task[:-1]} job")
