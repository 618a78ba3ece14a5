"""The ids of a table's rows, which may be made of several columns."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import macros
from dbaudit.errors import InputError
from dbaudit.io import columns as io_columns
from dbaudit.io import outputs
from dbaudit.io.selection import Rows


def id_list(ids: pa.Table) -> list[Any]:
    """Ids for a report."""
    return list(ids[0].to_pylist()) if ids.num_columns == 1 else outputs.records(ids)


def key_of(rows: Rows, ids: list[str]) -> pa.ChunkedArray:
    for name in ids:
        column = rows.table[name]
        if column.null_count:
            line = rows.line(pc.index(pc.is_null(column), True).as_py())
            raise InputError(f"the id column {name!r} is empty in row {line}")
        if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
            raise InputError(f"the id column {name!r} is of type {column.type}; cast it to text or give --row-numbers")
    return joined(rows.table.select(ids), rows.table.schema)


def joined(ids: pa.Table, own: pa.Schema) -> pa.ChunkedArray:
    """One column for ids of any number of parts. `own` has the parts' types in the source."""
    if ids.num_columns == 1:
        return ids[0]
    parts = (
        f"dbaudit_id_text({macros.quote(name)}, {io_columns.is_number(own.field(name).type)})"
        for name in ids.column_names
    )
    with macros.stage(ids=ids) as stage:
        return stage.fetch(f"SELECT row({', '.join(parts)})::VARCHAR FROM ids")[0]


def check_key(key: pa.ChunkedArray, ids: list[str]) -> bool:
    """Refuse ids that do not tell the rows apart, and say whether they ascend."""
    ascending = bool(pc.all(pc.less(key[:-1], key[1:]), min_count=0).as_py())
    if ascending or len(pc.unique(key)) == len(key):
        return ascending
    counts = pc.value_counts(key)
    repeated = counts[int(np.argmax(counts.field("counts")))].as_py()
    names = ", ".join(map(repr, ids))
    raise InputError(f"the id {repeated['values']!r} is used by {repeated['counts']} rows of column {names}")
