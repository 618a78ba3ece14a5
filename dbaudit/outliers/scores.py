"""The scores in an answer: finding them, and comparing them to the digits that they are written with."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dbaudit.database import stages
from dbaudit.io import columns, marks
from dbaudit.runtime.arrays import Bools, Floats, Ints

_SEEN = 2000  # more scores that are looked at, to learn how the column is rounded

_NAMES = re.compile(r"(?i)((decision|outlier|anomaly|knn|kth|nn|k)[ _]?)?(score|dist|distance)s?_?")
_AGREEING = """
    WITH parsed AS (SELECT *, _dbaudit_written(score) AS written FROM stated),
         rounded AS (SELECT _dbaudit_precision(written) AS digits FROM parsed)
    SELECT _dbaudit_agrees(written.value, least(greatest(written.value, low), high), digits, true)
    FROM parsed, rounded WHERE low IS NOT NULL ORDER BY line ASC
"""


def column_of(given: pa.Table, others: Sequence[str]) -> str | None:
    """The answer's column of scores, if it plainly has one. `others` are the source's columns, which it may repeat."""
    if marks.get(given, marks.NO_HEADER) is not None:
        last = given.column_names[-1]
        values = read(given, last) if given.num_columns <= 2 and columns.holds_numbers(given, last) else None
        return last if values is not None and np.any(as_numbers(values) % 1 > 0) else None
    taken = {name.lower() for name in others}
    named = [name for name in given.column_names if name.lower() not in taken and _NAMES.fullmatch(name.strip())]
    if [name for name in given.column_names if name not in columns.index_names(given)] == ["0"]:  # an unnamed series
        return "0"
    return columns.find(given.select(named), "score") or (named[0] if len(named) == 1 else None)


def read(given: pa.Table, name: str) -> pa.ChunkedArray:
    """Those from a text file stay text, so that their digits can be counted."""
    (column,) = columns.numbers(given, [name], as_written=True)
    return column


def as_numbers(stated: pa.ChunkedArray) -> Floats:
    with stages.opened(stated=pa.table({"score": stated})) as stage:
        return np.asarray(stage.fetch("SELECT TRY_CAST(score AS DOUBLE) FROM stated")[0], np.float64)


def agree(stated: pa.ChunkedArray, lines: Ints, low: Floats, high: Floats) -> Bools:
    """For some lines of the answer, whether the score can be one from `low` to `high`, rounded as its column is."""
    more = stated[:_SEEN]
    texts = pa.chunked_array([*stated.take(lines).chunks, *more.chunks], stated.type)
    bounds = {
        name: pa.array(np.append(ends, np.full(len(more), np.nan)), from_pandas=True)
        for name, ends in (("low", low), ("high", high))
    }
    with stages.opened(given=pa.table({"line": np.arange(len(texts)), "score": texts} | bounds)) as stage:
        stage.keep(
            "stated", "SELECT * REPLACE (if(TRY_CAST(score AS DOUBLE) IS NULL, NULL, score) AS score) FROM given"
        )
        return np.asarray(stage.fetch(_AGREEING)[0], np.bool_)
