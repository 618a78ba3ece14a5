"""Rows of a text table in which every cell is empty.

A spreadsheet leaves such rows between its data, and pandas writes one for a record with nothing in it. So the reader
leaves them out and notes their places, and they are put back where a row needs no id to be a record.
"""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dbaudit.io import marks
from dbaudit.runtime.arrays import Ints


def marked(table: pa.Table, before: Ints) -> pa.Table:
    """`before` says how many of the table's rows come before each empty one. Those at the end are never data."""
    inside = before[before < table.num_rows].tolist()
    return marks.put(table, marks.EMPTY_ROWS, json.dumps(inside) if inside else None)


def places(table: pa.Table) -> Ints:
    return np.array(json.loads(marks.get(table, marks.EMPTY_ROWS) or "[]"), np.int64)


def of_parts(parts: Sequence[pa.Table]) -> Ints:
    """The places in the table that these make end to end."""
    starts = np.cumsum([0, *map(len, parts[:-1])])
    return np.concatenate([places(part) + start for part, start in zip(parts, starts, strict=True)])


def restored(table: pa.Table) -> pa.Table:
    """The table with its empty rows, as NULLs."""
    if not len(before := places(table)):
        return table
    rows = np.insert(np.arange(table.num_rows), before, -1)
    return table.take(pa.array(rows, mask=rows < 0))
