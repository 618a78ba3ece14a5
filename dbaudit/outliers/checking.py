"""`outliers check`: audit anybody's list of ids."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from dbaudit import calls, macros, thresholds
from dbaudit.arrays import Ints
from dbaudit.io import columns, sources, untrusted
from dbaudit.outliers import clouds, counting, identities, points, proofs
from dbaudit.outliers.goals import Goal
from dbaudit.report.audit import Finding, Report, Scene


@calls.public
def check(
    source: sources.Source,
    answer: sources.Source,
    *,
    d: float,
    p: thresholds.Share | None = None,
    neighbours: int | None = None,
    level: str = "sampled",
    risk: float = 1e-9,
    answer_table: str | None = None,
    **reading: Unpack[points.Reading],
) -> Report:
    """Audit `answer`, any table with the id column, as the outliers of `source`. Raises AnswerRejected if wrong."""
    goal, taken = Goal.of(d, p, neighbours), proofs.risk_of(level, risk, ("sampled", "exact"))
    cloud = clouds.read(source, reading)
    room = proofs.room(cloud.size, len(cloud.layout.names))
    listed = _listed(cloud, untrusted.read(answer, answer_table, reading.get("con"), cloud.layout.ids, room))

    counter = cloud.counter(goal.d, goal.min_far(cloud.size))
    claimed = cloud.find(listed)
    wrong = counter.disputed(claimed, taken, listed_too=True)
    facts: dict[str, Any] = {"rows": cloud.size, "returned": len(listed), "d": goal.d, "min_far": counter.min_far}
    facts["not_audited"] = identities.id_list(cloud.dropped)
    findings: tuple[Finding, ...] = ()
    borderline: list[dict[str, Any]] = []
    marks = {"outlier": claimed}
    if len(wrong) or len(claimed) < len(listed):
        test = (goal.d, counter.min_far, 0, cloud.is_whole(), None, level, float(risk))
        with macros.stage(counts=counting.recount(counter, wrong), listed=pa.table({"id": listed})) as stage:
            stage.put(points=_numbered(cloud, np.union1d(claimed, wrong)))
            stage.keep("returned", macros.call("dbaudit_returned_ids", "points", "listed"))
            stage.keep("sent", "SELECT nonce, 'real' AS kind, id::VARCHAR AS id, NULL::VARCHAR AS tag FROM points")
            stage.keep("test", f"SELECT unnest(dbaudit_outlier_test({', '.join(map(macros.literal, test))}))")
            findings, borderline, evidence = proofs.judge(stage)
        marks |= proofs.marks_of(evidence)
    scene = Scene.of(cloud.varying, counting.plotted(counter, cloud.size, marks))
    return replace(proofs.report(level, taken, facts, findings, borderline), scene=scene).or_raise()


def _numbered(cloud: clouds.Cloud, rows: Ints) -> pa.Table:
    ids = cloud.take(rows).select(cloud.layout.ids)
    return pa.table({"nonce": rows + 1, "id": identities.joined(ids, ids.schema)})


def _listed(cloud: clouds.Cloud, given: pa.Table) -> pa.ChunkedArray:
    """The answer's ids, less those of rows that are not audited."""
    own, parts = cloud.dropped.schema, {}
    for field in own:
        parts[field.name] = columns.labels(given, columns.require(given, field.name, " in the answer"))
        if pa.types.is_temporal(field.type):  # each tool spells a time in its own way
            with suppress(pa.ArrowException):
                parts[field.name] = parts[field.name].cast(field.type)
    listed = identities.joined(pa.table(parts), own)
    if cloud.dropped.num_rows:
        with macros.stage(
            listed=pa.table({"id": listed}), dropped=pa.table({"id": identities.joined(cloud.dropped, own)})
        ) as stage:
            return stage.fetch(macros.call("dbaudit_audited_ids", "listed", "dropped"))[0]
    return listed
