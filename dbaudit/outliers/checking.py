"""`outliers check`: audit anybody's list of ids."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.calls.public import public
from dbaudit.choices import CheckLevel, DecimalMark, Engine, Metric, Nulls, Scale
from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.io import columns as io_columns
from dbaudit.io import files, sources, untrusted
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.outliers import (
    comparing,
    coordinates,
    counting,
    definitions,
    identities,
    listing,
    metrics,
    point_sources,
    scores,
    verdicts,
)
from dbaudit.outliers.cases import Case
from dbaudit.outliers.definitions import Radius, Top
from dbaudit.outliers.layout import Features, PointChoices
from dbaudit.outliers.sides import Reference
from dbaudit.outliers.spaces import Searchable
from dbaudit.report.audit import Finding, Report, Scene
from dbaudit.runtime import engines
from dbaudit.runtime.arrays import Ints
from dbaudit.thresholds import Share

_NAMED = "SELECT row_number, id::VARCHAR AS id, NULL::VARCHAR AS tag FROM points"


@public("outliers check")
def check(
    source: Source,
    answer: Source,
    *,
    d: float | None = None,
    p: Share | None = None,
    neighbours: int | None = None,
    top: int | str | None = None,
    level: CheckLevel = "sampled",
    risk: float = 1e-9,
    answer_table: str | None = None,
    answer_label: str | None = None,
    id: Names | None = None,
    row_numbers: bool = False,
    columns: Names | None = None,
    exclude: Names | None = None,
    features: Features | None = None,
    keep: Names | None = None,
    scale: Scale = "none",
    nulls: Nulls = "error",
    metric: Metric = "euclidean",
    categories: Names | None = None,
    by: Names | None = None,
    reference: Source = None,
    reference_table: str | None = None,
    reference_where: str | None = None,
    con: Connection | None = None,
    table: str | None = None,
    query: str | None = None,
    where: str | None = None,
    decimal: DecimalMark | None = None,
    no_header: bool | None = None,
    threads: int | None = None,
    engine: Engine | None = None,
    master: str | None = None,
    config: PathLike | None = None,
) -> Report:
    """Audit `answer` as the outliers of `source`. Raises AnswerRejected if it is wrong.

    The answer is a list of ids, a table with the id column, or a label for every row. With `top`, it may have scores,
    for its top rows or for every row. With `top`, `by` or `reference`, the audit is exact at any level.
    """
    choices, others = PointChoices.of(locals()), Reference.of(locals())
    definition, taken = definitions.of(d, p, neighbours, top, metric), verdicts.risk_of(level, risk)
    data = point_sources.read(source, choices, con, others, definition)
    room = verdicts.room(data.size, len(data.layout.names) + len(data.owners) * bool(data.layout.vectors))
    given = untrusted.read(answer, answer_table, con, data.layout.ids, room)
    path = sources.path_of(source, con)
    is_trimmed = bool(path and files.has_lines(files.parts(path)[0]))
    facts: dict[str, Any] = {
        "rows": data.size,
        "is_float32": data.is_float32,
        "not_audited": identities.id_list(data.dropped),
    }
    if point_sources.is_plain(definition, data):
        listed, checked = listing.outliers(data, given, answer_label, is_trimmed)
        facts |= verdicts.columns_seen(given, checked)
        return _by_counting(data, definition.on(data.size), metric, listed, level, taken, facts).or_raise()

    def unscaled() -> Searchable:
        return point_sources.read(source, choices.but(scale="none"), con, others, definition).space

    case = Case(
        data.space,
        definition,
        metric,
        _extent(data, metric),
        partial(_named, data),
        None,
        unscaled if scale != "none" else None,
        data.is_float32,
    )
    lines, checked = listing.lines(data, given, answer_label, is_trimmed, with_scores=isinstance(definition, Top))
    outcome = comparing.judge(case, lines)
    if any(finding.code == "wrong_score" for finding in outcome.findings) and _is_a_source_column(
        scores.column_of(given, data.layout.names), source, choices, con
    ):
        lines, checked = listing.lines(data, given, answer_label, is_trimmed, with_scores=False)
        outcome = comparing.judge(case, lines)
    if outcome.findings and data.layout.ids == ["row"]:
        _require_counting_from_one(data, lines.names, lambda rows: np.array_equal(rows, np.sort(outcome.outliers)))
    facts |= comparing.facts_of(case, outcome, bool(data.layout.by)) | verdicts.columns_seen(given, checked)
    report = verdicts.report("exact", 0.0, facts, outcome.findings, outcome.borderline)
    return replace(report, scene=comparing.scene_of(case, outcome, data.owners)).or_raise()


def _by_counting(
    data: point_sources.PointSource,
    radius: Radius,
    metric: Metric,
    listed: pa.ChunkedArray,
    level: str,
    risk: float,
    facts: dict[str, Any],
) -> Report:
    counter, claimed = data.counter(radius), data.find(listed)
    wrong = counter.disputed(claimed, risk, listed_too=True)
    facts = facts | {"returned": len(listed), "d": radius.facts()["d"], "min_far": radius.min_far}
    if len(wrong) and data.layout.ids == ["row"]:
        _require_counting_from_one(data, listed, lambda rows: not len(counter.disputed(rows, risk, listed_too=True)))
    findings: tuple[Finding, ...] = ()
    borderline: list[dict[str, Any]] = []
    marked = {"outlier": claimed}
    if len(wrong) or len(claimed) < len(listed):
        d, least, chance = map(
            queries.literal, (radius.d, metrics.least_rounding(metric, data.is_float32, np.array([radius.d]))[0], risk)
        )
        test = f"{d}, {radius.min_far}, 0, e.whole, _dbaudit_is_coarse(e, {d}), {least}, NULL, '{level}', {chance}"
        with stages.opened(extent=_extent(data, metric), listed=pa.table({"id": listed})) as stage:
            stage.put(points=_numbered(data, np.union1d(claimed, wrong)))
            stage.keep("returned", queries.call("_dbaudit_returned_ids", "points", "listed"))
            stage.keep("sent", f"SELECT *, 'real' AS kind FROM ({_NAMED})")
            stage.keep("test", f"SELECT unnest(_dbaudit_outlier_test({test})) FROM extent e")
            counting.recount(stage, counter, wrong, np.empty((0, 0)))
            findings, borderline, evidence = verdicts.judge(stage)
        marked |= verdicts.marks_of(evidence)
    scene = Scene.of(coordinates.names_of(data.owners), counting.plotted(counter.values, data.size, marked))
    return replace(verdicts.report(level, risk, facts, findings, borderline), scene=scene)


def _is_a_source_column(name: str | None, source: Source, choices: PointChoices, con: Connection | None) -> bool:
    """An answer may return whole rows, with a column of the source's own that is called score or distance."""
    if name is None or engines.on_spark(source):
        return False
    return io_columns.find(choices.selection(con).load(source, choices.ids, None), name) is not None


def _extent(data: point_sources.PointSource, metric: Metric) -> pa.Table:
    return data.ranges().append_column("is_float32", [[metrics.sums_in_float32(metric, data.is_float32)]])


def _named(data: point_sources.PointSource, rows: Ints) -> pa.Table:
    with stages.opened(points=_numbered(data, rows)) as stage:
        return stage.fetch(_NAMED)


def _numbered(data: point_sources.PointSource, rows: Ints) -> pa.Table:
    return pa.table({"row_number": rows + 1, "id": data.keys(rows)})


def _require_counting_from_one(
    data: point_sources.PointSource, listed: pa.ChunkedArray, are_right: Callable[[Ints], bool]
) -> None:
    """NumPy and pandas count rows from 0, which is a misunderstanding and no wrong answer."""
    listed = io_columns.as_labels(listed) if io_columns.is_text(listed.type) else listed
    if len(listed) and pa.types.is_integer(listed.type) and (pc.max(pc.abs(listed)).as_py() or 0) < 2**62:
        shifted = data.find(pc.add(listed.cast(pa.int64()), 1))
        if len(shifted) == len(listed) and are_right(shifted):
            raise InputError("the answer seems to count rows from 0, and dbaudit counts them from 1; add 1 to each")
