"""Which rows of the source an answer names, however it was saved."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.io import columns as io_columns
from dbaudit.io import marks, texts
from dbaudit.outliers import claims, identities, point_sources, scores
from dbaudit.outliers.cases import Answer


def lines(
    data: point_sources.PointSource, given: pa.Table, label: str | None, is_trimmed: bool, *, with_scores: bool
) -> tuple[Answer, list[str]]:
    """The row of each line, with its score if it has one; and the columns that were used."""
    own = data.dropped.schema
    score = scores.column_of(given, data.layout.names) if with_scores and len(given) else None
    if score is None:
        ids, checked = outliers(data, given, label, is_trimmed)
        return Answer(data.places(ids), texts.of(ids)), checked

    given = given[1:] if len(given) == data.size + 1 and _starts_with_zero(given) else given
    if io_columns.find(given, own.names[0]) and io_columns.find(given, own.names[0]) != score:
        names = [io_columns.require(given, name, " in the answer") for name in own.names]
    else:
        names = given.column_names[:-1] if marks.get(given, marks.NO_HEADER) is not None else []
    index = given.select(io_columns.index_names(given))
    if not names and (len(given) != data.size or marks.get(io_columns.with_order_of(given, index), marks.UNORDERED)):
        raise InputError(
            f"the answer needs the column {own.names[0]!r}, "
            f"unless it scores all {data.size:,} rows in the source's order"
        )
    ids = _keys(data, given, names, is_trimmed) if names else data.keys(np.arange(data.size))
    picked, label = claims.labelled(given, [*names, score, *data.layout.names], data.size, label)
    audited = (
        identities.places(identities.joined(data.dropped, own), ids) < 0
        if len(data.dropped)
        else np.ones(len(ids), np.bool_)
    )
    ids, stated = ids.filter(audited), scores.read(given, score).filter(audited)
    answer = Answer(data.places(ids), texts.of(ids), None if picked is None else picked[audited], stated)
    return answer, [*names, score, *filter(None, [label])]


def outliers(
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
    """As `outliers`, if the answer has no ids but a label for each row, with or without those left out for a gap."""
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
    numbers = np.union1d(data.keys(np.arange(data.size)), data.dropped["row"])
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
    held = texts.of(data.keys(data.find(exact)))
    return pc.if_else(pc.is_in(exact, held.combine_chunks()), exact, lenient)


def _audited(data: point_sources.PointSource, listed: pa.ChunkedArray) -> pa.ChunkedArray:
    own = data.dropped.schema
    if data.dropped.num_rows:
        with stages.opened(
            listed=pa.table({"id": listed}), dropped=pa.table({"id": identities.joined(data.dropped, own)})
        ) as stage:
            return stage.fetch(queries.call("_dbaudit_audited_ids", "listed", "dropped"))[0]
    return listed
