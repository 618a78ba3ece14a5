"""`verify` for an outlier job: the steps of dbaudit_audit_job, with kernels doing the recount."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import macros
from dbaudit.errors import InputError
from dbaudit.io import columns, sources
from dbaudit.ledger import store
from dbaudit.outliers import counting, outsourcing, points, proofs
from dbaudit.outliers.kernels import sampling
from dbaudit.outliers.kernels.index import Index
from dbaudit.report.audit import Report, Scene


def verify(ledger: store.Ledger, job: store.Job, given: pa.Table, level: str, risk: float) -> Report:
    taken = proofs.risk_of(level, risk, ("decoys", "sampled", "exact"))
    tables = ledger.tables(job)
    sent = tables["dbaudit_rows"]
    if not np.array_equal(sent["nonce"].to_numpy(), np.arange(1, sent.num_rows + 1)):
        sent = sent.sort_by("nonce")

    with macros.stage(**tables, sent=sent) as stage:
        (test,) = stage.keep("test", macros.call("dbaudit_job_test", job.name, level, float(risk))).to_pylist()
        stage.put(answer=_relevant(given, stage.one(macros.call("dbaudit_request", job.name))["columns"]))
        returned = stage.keep("returned", macros.call("dbaudit_returned_tags", job.name, "answer"))
        index = Index(points.from_lists(sent["vals"]), test["d"], test["min_far"])
        stage.put(counts=_recount(index, sent, returned, test))
        findings, borderline, evidence = proofs.judge(stage)
        outliers = np.sort(evidence.filter(pc.equal(evidence["code"], "outlier"))["nonce"].to_numpy())
        result = _result(stage, job, sent.take(outliers - 1), json.loads(sent["id_column"][0].as_py()))
        summary = outsourcing.summary(stage, job)
    kept = ("rows", "d", "min_far", "far_decoys", "near_decoys", "tolerance", "decoy_confidence")
    facts = {name: summary[name] for name in kept} | {"returned": returned.num_rows}
    report = proofs.report(level, taken, facts, findings, borderline, job.name, result)
    scene = Scene.of(
        job.spec["columns"],
        index.points[: facts["rows"]],
        {"outlier": outliers - 1} | proofs.marks_of(evidence),
    )
    disputed = () if level == "decoys" else proofs.for_provider(findings, evidence, test["min_far"])
    return replace(report, scene=scene, disputed=disputed)


def read_answer(answer: sources.Source, table: str | None, con: sources.Connection | None) -> pa.Table:
    return sources.read(answer, table, con, ["tag"])


def _relevant(given: pa.Table, sent_names: list[str]) -> pa.Table:
    """The columns of an answer that say something about the job."""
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


def _recount(index: Index, sent: pa.Table, returned: pa.Table, test: dict[str, Any]) -> pa.Table:
    if test["level"] == "decoys":
        returned = returned.filter(pc.invert(returned["strict"].fill_null(False)))
    counted = np.zeros(sent.num_rows, np.bool_)
    counted[returned["nonce"].drop_null().to_numpy() - 1] = True
    if test["level"] != "decoys":
        counted[sampling.disputed(index, counted, test["risk"], ~counted)] = True
    return counting.recount(index, np.flatnonzero(counted), np.asarray(pc.not_equal(sent["kind"], "real")))


def _result(stage: macros.Stage, job: store.Job, rows: pa.Table, id_column: dict[str, str]) -> pa.Table:
    """The rows with the source's own names and types."""
    spec, id_type = job.spec, stage.known_type(id_column["type"])
    spread = stage.one(
        f"SELECT dbaudit_spread({macros.literal(spec['columns'])}, {macros.literal(spec['types'])}) AS sql"
    )
    stage.put(outliers=rows)
    return stage.fetch(f"SELECT id::{id_type} AS {macros.quote(id_column['name'])}, {spread['sql']} FROM outliers")
