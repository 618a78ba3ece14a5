"""The two steps that every kind of job shares: the provider answers it, and the owner verifies the answer."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pyarrow as pa

from dbaudit import calls, rules, thresholds
from dbaudit.errors import InputError, require_choice
from dbaudit.io import untrusted
from dbaudit.io.sources import Connection, Source
from dbaudit.itemsets import answering as itemset_answering
from dbaudit.itemsets import labels
from dbaudit.itemsets import snapshots as itemset_snapshots
from dbaudit.itemsets import verifying as itemset_verifying
from dbaudit.ledger import job_folder, store
from dbaudit.outliers import answering as outlier_answering
from dbaudit.outliers import snapshots as outlier_snapshots
from dbaudit.outliers import verdicts
from dbaudit.outliers import verifying as outlier_verifying
from dbaudit.report.audit import Report


@calls.public
def answer(folder: str | os.PathLike[str], **running: Unpack[calls.Running]) -> pa.Table:
    """Mine a job folder as its request asks, and return the table to send back."""
    request, sent = job_folder.read(Path(folder))
    require_choice("the task in request.json", str(request.get("task"))[:40], ("outliers", "itemsets"))
    return (outlier_answering if request["task"] == "outliers" else itemset_answering).answer(request, sent)


@calls.public
def verify(
    job: str,
    answer: Source,
    *,
    con: Connection | None = None,
    db: str | os.PathLike[str] | None = None,
    answer_table: str | None = None,
    answer_label: str | None = None,
    source: Source = None,
    repair: bool = False,
    level: str = "sampled",
    risk: float = 1e-9,
    explain: bool = False,
    min_confidence: thresholds.Share | None = None,
    support_as: str | None = None,
    record: bool = True,
    **running: Unpack[calls.Running],
) -> Report:
    """Audit a provider's answer and, if `record`, keep the verdict. The report's `result` is the owner's result.

    A wrong answer raises AnswerRejected, whose report has no result unless `repair` asks for the corrected one.
    `level`, `risk` and `explain` are for outliers; itemsets are always checked exactly, and `min_confidence` makes
    them rules. A job that keeps no snapshot reads its source again, from where it was unless `source` is given.
    """
    require_choice("--level", level, ("decoys", "sampled", "exact"))
    with store.opened(con, db) as ledger:
        planned = ledger.job(job)
        if (explain and planned.task == "itemsets") or (min_confidence is not None and planned.task == "outliers"):
            option = "--explain is for outlier" if planned.task == "itemsets" else "--min-confidence is for itemset"
            raise InputError(f"{option} jobs, and {job!r} is an {planned.task[:-1]} job")
        tables = ledger.tables(planned)

    if planned.task == "outliers":
        planned = outlier_snapshots.with_totals(planned, tables)
        room = verdicts.room(planned.spec["sent"], len(planned.spec["columns"]))
        given = untrusted.read(answer, answer_table, con, ["tag"], room)
        rows = outlier_snapshots.restore(planned, tables, source, con)
        report = outlier_verifying.verify(
            planned, rows, given, answer_label, "exact" if repair else level, risk, explain
        )
    else:
        planned = itemset_snapshots.with_totals(planned, tables)
        held = itemset_snapshots.restore(planned, tables, source, con)
        report = itemset_verifying.verify(planned, held, (answer, answer_table, con), support_as)
        if (result := report.result) is not None:
            result = result if min_confidence is None else rules.from_itemsets(result, min_confidence=min_confidence)
            report = replace(report, result=labels.added(result, itemset_verifying.labels_of(planned, held.items)))
    if record:
        with store.opened(con, db) as ledger:
            ledger.record(planned, report)
    return report.or_raise(keep_result=repair)
