"""`verify` for an outlier job: the steps of _dbaudit_audit_job, with kernels doing the recount."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.io import columns, texts, untrusted
from dbaudit.ledger.tasks import Audit
from dbaudit.outliers import claims, comparing, counting, explaining, matrices, scores, snapshots, tagging, verdicts
from dbaudit.outliers.cases import Answer, Case, Faults
from dbaudit.outliers.definitions import Radius, Top
from dbaudit.outliers.plans import OutlierPlan
from dbaudit.report.audit import Report, Scene
from dbaudit.runtime.arrays import Ints


def verify(sent: snapshots.SentRows, audit: Audit) -> Report:
    plan = sent.job.plan
    room = verdicts.room(sent.job.spec.rows_sent or plan.rows, len(plan.coordinates.names))
    given = untrusted.read(audit.answer, audit.answer_table, audit.con, ["tag"], room)
    if plan.radius:
        return _by_counting(sent, plan.radius, given, audit)
    if audit.level == "decoys":
        raise InputError(
            f"job {sent.job.name!r} has no decoys, as no job with --top, --by or --reference has; leave out --level"
        )
    return _by_comparing(sent, given, audit)


def _by_comparing(sent: snapshots.SentRows, given: pa.Table, audit: Audit) -> Report:
    job, plan, space = sent.job, sent.job.plan, sent.space()
    tag, names = columns.require(given, "tag", " in the answer"), plan.coordinates.names
    score = scores.column_of(given, names) if isinstance(plan.definition, Top) else None
    picked, label = claims.labelled(given, [tag, *names, score or tag], plan.rows, audit.answer_label)
    if picked is not None and score is None:
        given, picked = given.filter(picked), None
    rows = sent.places(given[tag])
    spelt = pc.utf8_lower(pc.utf8_trim_whitespace(texts.of(columns.plain(given[tag]))))
    answer = Answer(rows, spelt, picked, scores.read(given, score) if score else None)

    extent = pa.Table.from_pylist([plan.coordinates.as_dict()]).select(["low", "high", "whole", "is_float32"])
    case = Case(
        space,
        plan.definition,
        "euclidean",
        extent,
        lambda some: sent.take(some).select(["row_number", "id", "tag"]),
        job.id[:8],
    )
    relevant = _relevant(given, names).drop_columns(columns.find(given, "strict") or [])
    outcome, head = comparing.judge(case, answer, _altered(sent, relevant)), snapshots.described(sent)
    result = tagging.result(job, sent.take(outcome.outliers), head).take(np.argsort(np.argsort(outcome.outliers)))
    if outcome.ranking:
        result = explaining.extended(
            result, explaining.of_ranking(space, outcome.ranking, plan.metric, plan.owners, audit.explain)
        )
    elif audit.explain and isinstance(plan.definition, Radius):
        result = explaining.extended(
            result, explaining.in_space(space, outcome.outliers, plan.definition, plan.metric, plan.owners)
        )
    facts = _facts(plan, head) | comparing.facts_of(case, outcome, bool(plan.group_column))
    facts |= verdicts.columns_seen(given, list(filter(None, [*relevant.column_names, score, label])))
    report = verdicts.report("exact", 0.0, facts, outcome.findings, outcome.borderline, job.name, result)
    disputed = verdicts.for_provider(outcome.findings, outcome.evidence, 0)
    return replace(report, scene=comparing.scene_of(case, outcome, plan.owners), disputed=disputed)


def _facts(plan: OutlierPlan, head: dict[str, Any]) -> dict[str, Any]:
    """What the report of any outlier job says of its table."""
    ids = {"not_audited": head["dropped"], "id_columns": head["ids"]}
    return {"rows": plan.rows} | ids | {"is_float32": plan.coordinates.is_float32}


def _altered(sent: snapshots.SentRows, answer: pa.Table) -> Faults:
    """The rows that came back with other values, if the answer has any values beside its tags."""
    if answer.num_columns == 1:
        return {}
    with stages.opened(dbaudit_rows=sent.with_tags(answer[0]), answer=answer, **sent.job.tables()) as stage:
        returned = queries.call("_dbaudit_returned_tags", sent.job.name, "answer")
        found = stage.fetch(f"SELECT row_number - 1, min(altered) {returned} WHERE altered IS NOT NULL GROUP BY 1")
    return {"altered_values": list(zip(*found.to_pydict().values(), strict=True))}


def _by_counting(sent: snapshots.SentRows, radius: Radius, given: pa.Table, audit: Audit) -> Report:
    job, plan, level = sent.job, sent.job.plan, "exact" if audit.repair else audit.level
    taken, sent_names, rows_sent = (
        verdicts.risk_of(level, audit.risk),
        plan.coordinates.names,
        plan.rows + len(sent.decoys),
    )
    rows, label = claims.picked(given, ["tag", *sent_names], rows_sent, audit.answer_label)
    answer, decoys = _relevant(rows, sent_names), matrices.from_lists(sent.decoys["vals"], len(sent_names))
    with stages.opened(dbaudit_rows=sent.decoys, answer=answer, **job.tables()) as stage:
        stage.keep("planned", queries.call("_dbaudit_outlier_job", job.name))
        (test,) = stage.keep(
            "test", queries.call("_dbaudit_job_test", job.name, "planned", level, float(audit.risk))
        ).to_pylist()
        counter = sent.counter(radius)
        stage.put(dbaudit_rows=sent.with_tags(answer[0]))
        returned = stage.keep("returned", queries.call("_dbaudit_returned_tags", job.name, "answer"))
        counted = _to_count(counter, returned, test)
        counting.recount(stage, counter, counted, decoys)
        stage.put(sent=sent.take(np.unique(np.concatenate([counted, _rows(returned), _rows(sent.decoys)]))))
        findings, borderline, evidence = verdicts.judge(stage)

    outliers, head = _rows(evidence.filter(pc.equal(evidence["code"], "outlier"))), snapshots.described(sent)
    result = tagging.result(job, sent.take(outliers), head)
    if audit.explain:
        result = explaining.extended(
            result, explaining.by_counting(counter, outliers, plan.rows, plan.metric, plan.owners)
        )

    facts = _facts(plan, head) | {"d": radius.facts()["d"], "min_far": radius.min_far} | plan.decoys.facts()
    facts["returned"] = returned.num_rows
    checked = [*answer.column_names, *filter(None, [label])]
    if returned["strict"].null_count or level == "decoys":  # It is then not all true or false, or it is trusted.
        checked = [name for name in checked if name != columns.find(given, "strict")]
    facts |= verdicts.columns_seen(given, checked)
    report = verdicts.report(level, taken, facts, findings, borderline, job.name, result)
    marks = {"outlier": outliers} | verdicts.marks_of(evidence)
    scene = Scene.of(sent_names, counting.plotted(counter.values, plan.rows, marks))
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
