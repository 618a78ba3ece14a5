"""`verify` for an outlier job: the steps of _dbaudit_audit_job, with kernels doing the recount."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import queries
from dbaudit.errors import InputError
from dbaudit.io import columns
from dbaudit.ledger.job import Job
from dbaudit.outliers import claims, counting, explaining, matrices, outsourcing, snapshots, tagging, verdicts
from dbaudit.outliers.kernels.index import Index
from dbaudit.report.audit import Report, Scene
from dbaudit.runtime.arrays import Ints


def verify(
    job: Job, snapshot: snapshots.SentRows, given: pa.Table, label: str | None, level: str, risk: float, explain: bool
) -> Report:
    taken, spec = verdicts.risk_of(level, risk, ("decoys", "sampled", "exact")), job.spec
    decoys = matrices.from_lists(snapshot.decoys["vals"], len(spec["columns"]))
    with job.staged(dbaudit_rows=snapshot.decoys) as stage:
        (test,) = stage.keep("test", queries.call("_dbaudit_job_test", job.name, level, float(risk))).to_pylist()
        sent_names = stage.one(f"SELECT _dbaudit_sent_names({queries.literal(spec['columns'])}) AS n")["n"]
        rows, label = claims.picked(given, ["tag", *sent_names], spec["sent"], label)
        answer = _relevant(rows, sent_names)
        counter = snapshot.counter(test["d"], test["min_far"])
        stage.put(answer=answer, dbaudit_rows=snapshot.with_tags(answer[0]))
        returned = stage.keep("returned", queries.call("_dbaudit_returned_tags", job.name, "answer"))
        counted = _to_count(counter, returned, test)
        concerned = np.concatenate([counted, _rows(returned), _rows(snapshot.decoys)])
        stage.put(counts=counting.recount(counter, counted, decoys), sent=snapshot.take(np.unique(concerned)))
        findings, borderline, evidence = verdicts.judge(stage)

    outliers, head = _rows(evidence.filter(pc.equal(evidence["code"], "outlier"))), snapshots.described(snapshot)
    result = tagging.result(job, snapshot.take(outliers), head)
    if explain:
        values = counter.values(outliers)
        far = counter.far_counts(values)[:, 0] - (
            Index(decoys, counter.d, 1).far_counts(values)[:, 0] if len(decoys) else 0
        )
        result = explaining.explained(
            result, values, spec["rows"] - 1 - far, counter.medians(spec["rows"]), spec["columns"]
        )

    summary = outsourcing.summary(job)
    kept = ("rows", "d", "min_far", "far_decoys", "near_decoys", "tolerance", "decoy_confidence")
    facts = {name: summary[name] for name in kept} | {"returned": returned.num_rows, "not_audited": head["dropped"]}
    checked = [*answer.column_names, *filter(None, [label])]
    if returned["strict"].null_count or level == "decoys":  # It is then not all true or false, or it is trusted.
        checked = [name for name in checked if name != columns.find(given, "strict")]
    facts |= {"checked": checked, "ignored": [name for name in given.column_names if name not in checked]}
    report = verdicts.report(level, taken, facts, findings, borderline, job.name, result)
    marks = {"outlier": outliers} | verdicts.marks_of(evidence)
    scene = Scene.of(spec["columns"], counting.plotted(counter, spec["rows"], marks))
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
