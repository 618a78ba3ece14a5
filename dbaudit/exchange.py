"""The two steps that every kind of job shares: the provider answers it, and the owner verifies the answer."""

import os
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from dbaudit import rules, thresholds
from dbaudit.errors import InputError, require_choice
from dbaudit.io.sources import Connection, Source
from dbaudit.itemsets import answering as itemset_answering
from dbaudit.itemsets import verifying as itemset_verifying
from dbaudit.ledger import folders, store
from dbaudit.outliers import answering as outlier_answering
from dbaudit.outliers import verifying as outlier_verifying
from dbaudit.report.audit import Report


def answer(folder: str | os.PathLike[str]) -> pa.Table:
    """Mine a job folder as its request asks, and return the table to send back."""
    request, sent = folders.read(Path(folder))
    require_choice("the task in request.json", str(request.get("task"))[:40], ("outliers", "itemsets"))
    return (outlier_answering if request["task"] == "outliers" else itemset_answering).answer(request, sent)


def verify(
    job: str,
    answer: Source,
    *,
    con: Connection | None = None,
    db: str | os.PathLike[str] | None = None,
    answer_table: str | None = None,
    repair: bool = False,
    level: str = "sampled",
    risk: float = 1e-9,
    min_confidence: thresholds.Share | None = None,
    support_as: str | None = None,
    record: bool = True,
) -> Report:
    """Audit a provider's answer and, if `record`, keep the verdict. The report's `result` is the owner's result.

    A wrong answer raises AnswerRejected, whose report has no result unless `repair` asks for the corrected one.
    `level` and `risk` are for outliers; itemsets are always checked exactly, and `min_confidence` makes them rules.
    """
    require_choice("--level", level, ("decoys", "sampled", "exact"))
    with store.opened(con, db) as ledger:
        planned, given = ledger.job(job), ledger.own(answer, answer_table, con)
        if planned.task == "itemsets":
            report = itemset_verifying.verify(ledger, planned, given, support_as)
        elif min_confidence is None:
            listed = outlier_verifying.read_answer(*given)
            report = outlier_verifying.verify(ledger, planned, listed, "exact" if repair else level, risk)
        else:
            raise InputError(f"--min-confidence is for itemset jobs, and {job!r} is an outlier job")
        if min_confidence is not None and report.result is not None:
            report = replace(report, result=rules.from_itemsets(report.result, min_confidence=min_confidence))
        if record:
            ledger.record(report)
    return report.or_raise(keep_result=repair)
