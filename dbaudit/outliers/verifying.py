"""`verify` for an outlier job: the steps of _dbaudit_audit_job, with kernels doing the recount."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.io import columns, untrusted
from dbaudit.ledger.tasks import Audit
from dbaudit.outliers import claims, counting, explaining, matrices, snapshots, tagging, verdicts
from dbaudit.report.audit import Report, Scene
from dbaudit.runtime.arrays import Ints


def verify(sent: snapshots.SentRows, audit: Audit) -> Report:
    job, plan, level = sent.job, sent.job.plan, "exact" if audit.repair else audit.level
    taken, sent_names, rows_sent = (
        verdicts.risk_of(level, audit.risk),
        plan.coordinates.names,
        plan.rows + len(sent.decoys),
    )
    given = untrusted.read(
        audit.answer, audit.answer_table, audit.con, ["tag"], verdicts.room(rows_sent, len(sent_names))
    )
    rows, label = claims.picked(given, ["tag", *sent_names], rows_sent, audit.answer_label)
    answer, decoys = _relevant(rows, sent_names), matrices.from_lists(sent.decoys["vals"], len(sent_names))
    with stages.opened(dbaudit_rows=sent.decoys, answer=answer, **job.tables()) as stage:
        stage.keep("planned", queries.call("_dbaudit_outlier_job", job.name))
        (test,) = stage.keep(
            "test", queries.call("_dbaudit_job_test", job.name, "planned", level, float(audit.risk))
        ).to_pylist()
        counter = sent.counter(plan.definition)
        stage.put(dbaudit_rows=sent.with_tags(answer[0]))
        returned = stage.keep("returned", queries.call("_dbaudit_returned_tags", job.name, "answer"))
        counted = _to_count(counter, returned, test)
        counting.recount(stage, counter, counted, decoys)
        stage.put(sent=sent.take(np.unique(np.concatenate([counted, _rows(returned), _rows(sent.decoys)]))))
        findings, borderline, evidence = verdicts.judge(stage)

    outliers, head = _rows(evidence.filter(pc.equal(evidence["code"], "outlier"))), snapshots.described(sent)
    result = tagging.result(job, sent.take(outliers), head)
    if audit.explain:
        values = counter.values(outliers)
        far = counter.far_counts(values)[:, 0] - counting.far_decoys(counter, decoys, values)
        result = explaining.explained(
            result, values, plan.rows - 1 - far, counter.medians(plan.rows), plan.columns.names
        )

    facts = {"rows": plan.rows, "d": plan.definition.d, "min_far": plan.definition.min_far} | plan.decoys.facts()
    facts |= {"returned": returned.num_rows, "not_audited": head["dropped"]}
    checked = [*answer.column_names, *filter(None, [label])]
    if returned["strict"].null_count or level == "decoys":  # It is then not all true or false, or it is trusted.
        checked = [name for name in checked if name != columns.find(given, "strict")]
    facts |= {"checked": checked, "ignored": [name for name in given.column_names if name not in checked]}
    report = verdicts.report(level, taken, facts, findings, borderline, job.name, result)
    marks = {"outlier": outliers} | verdicts.marks_of(evidence)
    scene = Scene.of(plan.columns.names, counting.plotted(counter, plan.rows, marks))
    disputed = () if level == "decoys" else verdicts.for_provider(findings, evidence, test["min_far"])
    return replace(report, scene=scene, disputed=disputed)


def _rows(table: pa.Table) -> Ints:
    return np.unique(np.asarray(table["row_number"].drop_null(), np.int64) - 1)


def _relevant(given: pa.Table, sent_names: list[str]) -> pa.Table:
    """The columns of an answer that say something about the job, the tag first."""
    tag = columns.require(given, "tag", " in the answer")
    values = [name for sent in sent_names if (name := columns.find(given, sent))]
    relevant = {
        name: columns.plain(given[name]) for name in filter(None, [tag, columns.find(given, "strict"), *values])
    }
    with suppress(InputError):  # what is no number stays text, and is then found to be altered
        relevant |= zip(values, columns.numbers(given, values), strict=True)
    for name in values:
        if pa.types.is_float32(relevant[name].type) or pa.types.is_boolean(relevant[name].type):
            relevant[name] = relevant[name].cast(pa.float64())
    return pa.table(relevant)


def _to_count(counter: counting.Counter, returned: pa.Table, test: dict[str, Any]) -> Ints:
    """A row that reaches min_far_strict is an outlier of the original too. So where that claim is tested and holds,
    recovery needs no count, which on a large table would cost more than the audit."""
    listed, strict = _rows(returned), _rows(returned.filter(returned["strict"]))
    unsure = np.setdiff1d(listed, strict)
    if test["level"] == "decoys":
        return unsure
    doubted = counter.short_of(strict, test["min_far_strict"], test["risk"])
    return np.unique(np.concatenate([unsure, doubted, counter.disputed(listed, test["risk"], listed_too=False)]))
