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
    has_ids = io_columns.find(given, own.names[0]) is not None
    # The columns of an answer with no header share their names with those of such a source only by chance.
    mined = [] if is_unnamed and given.num_columns <= len(own) + 1 else data.layout.names
    if not has_ids and (labelled := _by_order(data, given, mined, label)):
        return labelled
    if is_unnamed and not has_ids:
        given = _without_pandas_header(data, given)
        _require_one_id_a_line(data, given)
    if is_unnamed and not has_ids and given.num_columns - len(own) in (0, 1):
        names = given.column_names[: len(own)]
    elif not len(given) and given.num_columns < len(own):  # such as the JSON text []
        return pa.chunked_array([], pa.string()), []
    else:
        names = [io_columns.require(given, name, " in the answer") for name in own.names]
    given, label = claims.picked(given, [*names, *mined], data.size, label)
    return _audited(data, _keys(data, given, names, is_trimmed)), [*names, *filter(None, [label])]


def _by_order(
    data: point_sources.PointSource, given: pa.Table, mined: list[str], label: str | None
) -> tuple[pa.ChunkedArray, list[str]] | None:
    """As `_listed`, if the answer has no ids but a label for each row, with or without those left out for a gap."""
    own, sizes = data.dropped.schema, (data.size, data.size + len(data.dropped))
    if len(given) not in sizes and _starts_with_zero(given):
        given = given[1:]
    if len(given) not in sizes or len(given) < 3 or _is_led_by_ids(data, given):
        return None
    numbered = given.append_column("dbaudit row", [np.arange(len(given))])
    rows, found = claims.picked(numbered, [*mined, "dbaudit row"], data.size, label)
    if not found:
        return None
    index = given.select(io_columns.index_names(given))
    if marks.get(io_columns.with_order_of(given, index), marks.UNORDERED) is not None:
        raise InputError(
            "the answer's row names are out of order, so its labels could go by those or by the order of the rows; "
            f"give it the column {own.names[0]!r}, or put its rows in the source's order and leave out their names"
        )
    places = rows["dbaudit row"].to_numpy()
    if len(given) == data.size:
        return identities.joined(data.take(places).select(own.names), own), [found]
    if own.names != ["row"]:
        raise InputError(
            f"the answer also labels the rows that --nulls drop leaves out; give it the column {own.names[0]!r}"
        )
    numbers = np.union1d(data.take(np.arange(data.size))["row"], data.dropped["row"])
    return _audited(data, pa.chunked_array([numbers[places]])), [found]


def _is_bare(given: pa.Table) -> bool:
    return io_columns.untyped(given) and marks.get(given, marks.NO_HEADER) is not None


def _starts_with_zero(given: pa.Table) -> bool:
    """pandas writes 0 as the header of a series that has no name."""
    return _is_bare(given) and given.num_columns == 1 and given[0][:1].to_pylist() == ["0"]


def _are_ids(data: point_sources.PointSource, cells: pa.Table) -> bool:
    """Whether each row of `cells` is the id of another row that was mined."""
    return len(data.find(_keys(data, cells, cells.column_names, is_trimmed=True))) == len(cells)


def _is_led_by_ids(data: point_sources.PointSource, given: pa.Table) -> bool:
    parts = data.dropped.num_columns
    if marks.get(given, marks.NO_HEADER) is None or given.num_columns != parts + 1:
        return False
    return len(data.find(_keys(data, given, given.column_names[:parts], is_trimmed=True))) == data.size


def _without_pandas_header(data: point_sources.PointSource, given: pa.Table) -> pa.Table:
    """A first line of 0 is a header if the list has 0 again, and an id if a row has it. Otherwise it is in doubt."""
    if not _starts_with_zero(given) or data.dropped.num_columns > 1:
        return given
    if "0" in given[0][1:].to_pylist():
        return given[1:]
    if _are_ids(data, given[:1]) or "0" in texts.of(data.dropped[0]).to_pylist():
        return given
    name = data.layout.ids[0]
    counting_too = ", and if the answer counts rows from 0, add 1 to each" if name == "row" else ""
    raise InputError(
        f"the answer starts with 0, which is no row's id; if that is the header that pandas writes, "
        f"change it to {name}{counting_too}"
    )


def _require_one_id_a_line(data: point_sources.PointSource, given: pa.Table) -> None:
    if _is_bare(given) and len(given) == data.dropped.num_columns == 1 < given.num_columns:
        cells = pa.table({"id": [column[0].as_py() or "" for column in given.columns]}, metadata=given.schema.metadata)
        if _are_ids(data, cells):
            raise InputError(
                "the answer's one line could be several ids, or one id and its values; "
                "put each id on a line of its own, or add a header"
            )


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
