"""The two steps that every kind of job shares: the provider answers it, and the owner verifies the answer."""

import os
from pathlib import Path

import pyarrow as pa

from dbaudit.io.sources import Connection, Source
from dbaudit.ledger import folders, store
from dbaudit.outliers import answering, verifying
from dbaudit.report.audit import Report


def answer(folder: str | os.PathLike[str]) -> pa.Table:
    """Mine a job folder as its request asks, and return the table to send back."""
    return answering.answer(*folders.read(Path(folder)))


def verify(
    job: str,
    answer: Source,
    *,
    con: Connection | None = None,
    db: str | os.PathLike[str] | None = None,
    answer_table: str | None = None,
    level: str = "sampled",
    risk: float = 1e-9,
    repair: bool = False,
) -> Report:
    """Audit a provider's answer and record the verdict. The report's `result` is the owner's result.

    A wrong answer raises AnswerRejected, whose report has no result unless `repair` asks for the corrected one.
    """
    with store.opened(con, db) as ledger:
        planned = ledger.job(job)
        given = verifying.read_answer(*ledger.own(answer, answer_table, con))
        report = verifying.verify(ledger, planned, given, "exact" if repair else level, risk)
        ledger.record(report)
    return report.or_raise(keep_result=repair)
