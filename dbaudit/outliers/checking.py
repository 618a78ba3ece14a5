"""`outliers check`: audit anybody's list of ids."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.calls.public import public
from dbaudit.choices import CheckLevel, DecimalMark, Engine, Nulls, Scale
from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.io import columns as io_columns
from dbaudit.io import files, marks, sources, texts, untrusted
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.outliers import claims, counting, definitions, identities, point_sources, verdicts
from dbaudit.outliers.layout import Features, PointChoices
from dbaudit.report.audit import Finding, Report, Scene
from dbaudit.runtime.arrays import Ints
from dbaudit.thresholds import Share


@public("outliers check")
def check(
    source: Source,
    answer: Source,
    *,
    d: float,
    p: Share | None = None,
    neighbours: int | None = None,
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

    The answer is a list of ids, a table with the id column, or a label for every row.
    """
    choices, radius = PointChoices.of(locals()), definitions.of(d, p, neighbours)
    taken, data = verdicts.risk_of(level, risk), point_sources.read(source, choices, con)
    room = verdicts.room(data.size, len(data.layout.names))
    given = untrusted.read(answer, answer_table, con, data.layout.ids, room)
    path = sources.path_of(source, con)
    listed, checked = _listed(data, given, answer_label, bool(path and files.has_lines(files.parts(path)[0])))

    counter = data.counter(radius := radius.on(data.size))
    claimed = data.find(listed)
    wrong = counter.disputed(claimed, taken, listed_too=True)
    facts: dict[str, Any] = {"rows": data.size, "returned": len(listed), "d": radius.d, "min_far": radius.min_far}
    facts["not_audited"] = identities.id_list(data.dropped)
    facts |= {"checked": checked, "ignored": [name for name in given.column_names if name not in checked]}
    if len(wrong) and data.layout.ids == ["row"]:
        _require_counting_from_one(data, counter, listed, taken)
    findings: tuple[Finding, ...] = ()
    borderline: list[dict[str, Any]] = []
    marked = {"outlier": claimed}
    if len(wrong) or len(claimed) < len(listed):
        d_text, risk_text = queries.literal(radius.d), queries.literal(float(risk))
        test = f"_dbaudit_outlier_test({d_text}, {radius.min_far}, 0, whole, NULL, '{level}', {risk_text})"
        with stages.opened(ranges=data.ranges(), listed=pa.table({"id": listed})) as stage:
            stage.put(points=_numbered(data, np.union1d(claimed, wrong)))
            stage.keep("returned", queries.call("_dbaudit_returned_ids", "points", "listed"))
            stage.keep("sent", "SELECT row_number, 'real' AS kind, id::VARCHAR AS id, NULL::VARCHAR AS tag FROM points")
            stage.keep("test", f"SELECT unnest({test}) FROM ranges")
            counting.recount(stage, counter, wrong, np.empty((0, 0)))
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
    if len(given) == data.size > 2 and not io_columns.find(given, own.names[0]):
        numbered = given.append_column("dbaudit row", [np.arange(data.size)])
        rows, found = claims.picked(numbered, [*data.layout.names, "dbaudit row"], data.size, label)
        if found:
            return identities.joined(data.take(rows["dbaudit row"].to_numpy()).select(own.names), own), [found]
    if is_unnamed and not io_columns.find(given, own.names[0]) and given.num_columns - len(own) in (0, 1):
        names = given.column_names[: len(own)]
    elif not len(given) and given.num_columns < len(own):  # such as the JSON text []
        return pa.chunked_array([], pa.string()), []
    else:
        names = [io_columns.require(given, name, " in the answer") for name in own.names]
    given, label = claims.picked(given, [*names, *data.layout.names], data.size, label)
    return _audited(data, _keys(data, given, names, is_trimmed)), [*names, *filter(None, [label])]


def _keys(data: point_sources.PointSource, given: pa.Table, names: list[str], is_trimmed: bool) -> pa.ChunkedArray:
    """A text id is taken as it is written if a row has that id. If none has, spaces around it may be padding."""
    own = data.dropped.schema
    tidied = pa.table([io_columns.labels(given, name) for name in names], names=own.names)
    if not io_columns.untyped(given) or all(io_columns.is_number(field.type) for field in own):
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
