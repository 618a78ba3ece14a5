"""`outliers check`: audit anybody's list of ids."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import calls, thresholds
from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.io import columns, files, marks, sources, texts, untrusted
from dbaudit.outliers import claims, counting, identities, point_sources, points, verdicts
from dbaudit.outliers.definitions import Goal
from dbaudit.report.audit import Finding, Report, Scene
from dbaudit.runtime.arrays import Ints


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
    answer_label: str | None = None,
    **reading: Unpack[points.Reading],
) -> Report:
    """Audit `answer` as the outliers of `source`. Raises AnswerRejected if it is wrong.

    The answer is a list of ids, a table with the id column, or a label for every row.
    """
    goal, taken = Goal.of(d, p, neighbours), verdicts.risk_of(level, risk, ("sampled", "exact"))
    data = point_sources.read(source, reading)
    room = verdicts.room(data.size, len(data.layout.names))
    given = untrusted.read(answer, answer_table, reading.get("con"), data.layout.ids, room)
    path = sources.path_of(source, reading.get("con"))
    listed, checked = _listed(data, given, answer_label, bool(path and files.has_lines(files.parts(path)[0])))

    counter = data.counter(goal.d, goal.min_far(data.size))
    claimed = data.find(listed)
    wrong = counter.disputed(claimed, taken, listed_too=True)
    facts: dict[str, Any] = {"rows": data.size, "returned": len(listed), "d": goal.d, "min_far": counter.min_far}
    facts["not_audited"] = identities.id_list(data.dropped)
    facts |= {"checked": checked, "ignored": [name for name in given.column_names if name not in checked]}
    if len(wrong) and data.layout.ids == ["row"]:
        _require_counting_from_one(data, counter, listed, taken)
    findings: tuple[Finding, ...] = ()
    borderline: list[dict[str, Any]] = []
    marked = {"outlier": claimed}
    if len(wrong) or len(claimed) < len(listed):
        test = (goal.d, counter.min_far, 0, data.is_whole(), None, level, float(risk))
        with stages.opened(counts=counting.recount(counter, wrong), listed=pa.table({"id": listed})) as stage:
            stage.put(points=_numbered(data, np.union1d(claimed, wrong)))
            stage.keep("returned", queries.call("_dbaudit_returned_ids", "points", "listed"))
            stage.keep("sent", "SELECT row_number, 'real' AS kind, id::VARCHAR AS id, NULL::VARCHAR AS tag FROM points")
            stage.keep("test", f"SELECT unnest(_dbaudit_outlier_test({', '.join(map(queries.literal, test))}))")
            findings, borderline, evidence = verdicts.judge(stage)
        marked |= verdicts.marks_of(evidence)
    scene = Scene.of(data.varying, counting.plotted(counter, data.size, marked))
    return replace(verdicts.report(level, taken, facts, findings, borderline), scene=scene).or_raise()


def _numbered(data: point_sources.PointSource, rows: Ints) -> pa.Table:
    ids = data.take(rows).select(data.layout.ids)
    return pa.table({"row_number": rows + 1, "id": identities.joined(ids, ids.schema)})


def _require_counting_from_one(
    data: point_sources.PointSource, counter: counting.Counter, listed: pa.ChunkedArray, risk: float
) -> None:
    """NumPy and pandas count rows from 0, which is a misunderstanding and no wrong answer."""
    if len(listed) and pa.types.is_integer(listed.type) and pc.max(pc.abs(listed)).as_py() < 2**62:
        shifted = data.find(pc.add(listed.cast(pa.int64()), 1))
        if len(shifted) == len(listed) and not len(counter.disputed(shifted, risk, listed_too=True)):
            raise InputError("the answer seems to count rows from 0, and dbaudit counts them from 1; add 1 to each")


def _listed(
    data: point_sources.PointSource, given: pa.Table, label: str | None, is_trimmed: bool
) -> tuple[pa.ChunkedArray, list[str]]:
    """The ids that the answer calls outliers, less those of rows that are not audited; and the columns that say so.

    `is_trimmed` says that the source's ids lost the spaces around them, as those of a text file do.
    """
    own, is_unnamed = data.dropped.schema, marks.get(given, marks.NO_HEADER) is not None
    if len(given) == data.size > 2 and not columns.find(given, own.names[0]):
        numbered = given.append_column("dbaudit row", [np.arange(data.size)])
        rows, found = claims.picked(numbered, [*data.layout.names, "dbaudit row"], data.size, label)
        if found:
            return identities.joined(data.take(rows["dbaudit row"].to_numpy()).select(own.names), own), [found]
    if is_unnamed and not columns.find(given, own.names[0]) and given.num_columns - len(own) in (0, 1):
        names = given.column_names[: len(own)]
    elif not len(given) and given.num_columns < len(own):  # such as the JSON text []
        return pa.chunked_array([], pa.string()), []
    else:
        names = [columns.require(given, name, " in the answer") for name in own.names]
    given, label = claims.picked(given, [*names, *data.layout.names], data.size, label)
    return _audited(data, _keys(data, given, names, is_trimmed)), [*names, *filter(None, [label])]


def _keys(data: point_sources.PointSource, given: pa.Table, names: list[str], is_trimmed: bool) -> pa.ChunkedArray:
    """A text id is taken as it is written if a row has that id. If none has, spaces around it may be padding."""
    own = data.dropped.schema
    tidied = pa.table([columns.labels(given, name) for name in names], names=own.names)
    if not columns.untyped(given) or all(columns.is_number(field.type) for field in own):
        return identities.joined(tidied, own)
    written = pa.table([given[name].fill_null("") for name in names], names=own.names)
    exact, lenient = (texts.of(identities.joined(ids, own)) for ids in (written, tidied))
    if exact == lenient or (marks.get(given, marks.QUOTED_SPACES) is not None and not is_trimmed):
        return exact
    held = texts.of(identities.joined(data.take(data.find(exact)).select(own.names), own))
    return pc.if_else(pc.is_in(exact, held.combine_chunks()), exact, lenient)


def _audited(data: point_sources.PointSource, listed: pa.ChunkedArray) -> pa.ChunkedArray:
    own = data.dropped.schema
    if data.dropped.num_rows:
        with stages.opened(
            listed=pa.table({"id": listed}), dropped=pa.table({"id": identities.joined(data.dropped, own)})
        ) as stage:
            return stage.fetch(queries.call("_dbaudit_audited_ids", "listed", "dropped"))[0]
    return listed
