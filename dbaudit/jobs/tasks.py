"""The kinds of job. Nothing else in the job layer asks which kind a job is."""

from dataclasses import replace
from typing import Any

from dbaudit import rules
from dbaudit.errors import InputError
from dbaudit.itemsets import answering as itemset_answering
from dbaudit.itemsets import labels
from dbaudit.itemsets import plans as itemset_plans
from dbaudit.itemsets import snapshots as itemset_snapshots
from dbaudit.itemsets import verifying as itemset_verifying
from dbaudit.ledger.job import Job
from dbaudit.ledger.tasks import Audit, Task
from dbaudit.outliers import answering as outlier_answering
from dbaudit.outliers import plans as outlier_plans
from dbaudit.outliers import snapshots as outlier_snapshots
from dbaudit.outliers import verifying as outlier_verifying
from dbaudit.report.audit import Report


def _verify_itemsets(sent: itemset_snapshots.SentBaskets, audit: Audit) -> Report:
    """The result may be asked for as rules, and has the items' labels either way."""
    report = itemset_verifying.verify(sent, audit)
    if (result := report.result) is None:
        return report
    if audit.min_confidence is not None:
        result = rules.from_itemsets(result, min_confidence=audit.min_confidence)
    return replace(report, result=labels.added(result, itemset_verifying.labels_of(sent)))


TASKS: list[Task[Any]] = [
    Task(
        name="outliers",
        plan_type=outlier_plans.OutlierPlan,
        request_type=outlier_plans.OutlierRequest,
        own_options=("explain", "answer_label"),
        with_totals=outlier_snapshots.with_totals,
        summary=outlier_plans.summary,
        restore=outlier_snapshots.restore,
        answer=outlier_answering.answer,
        verify=outlier_verifying.verify,
    ),
    Task(
        name="itemsets",
        plan_type=itemset_plans.ItemsetPlan,
        request_type=itemset_plans.ItemsetRequest,
        own_options=("min_confidence",),
        with_totals=itemset_snapshots.with_totals,
        summary=itemset_plans.summary,
        restore=itemset_snapshots.restore,
        answer=itemset_answering.answer,
        verify=_verify_itemsets,
    ),
]


def named(name: object) -> Task[Any]:
    for task in TASKS:
        if task.name == name:
            return task
    known = " or ".join(task.name for task in TASKS)
    raise InputError(f"the task must be {known}, not {str(name)[:40]!r}; a newer dbaudit may be needed")


def of(job: Job[Any]) -> tuple[Task[Any], Job[Any]]:
    """A job's task, and the job with its plan read as that task declares it."""
    task = named(job.task)
    return task, job.typed(task.plan_type)
