"""The ids of a table's rows, which may be made of several columns."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import stages
from dbaudit.errors import InputError
from dbaudit.io import outputs
from dbaudit.io.selection import Rows
from dbaudit.runtime.arrays import Ints


def id_list(ids: pa.Table) -> list[Any]:
    """Ids for a report."""
    return list(ids[0].to_pylist()) if ids.num_columns == 1 else outputs.records(ids)


def key_of(rows: Rows, ids: list[str]) -> pa.ChunkedArray:
    for name in ids:
        column = rows.table[name]
        may_have_gaps = column.null_count or pa.types.is_floating(column.type)
        if may_have_gaps and (at := pc.index(pc.is_null(column, nan_is_null=True), True).as_py()) >= 0:
            raise InputError(f"the id column {name!r} is empty in row {rows.line(at)}")
        if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
            raise InputError(f"the id column {name!r} is of type {column.type}; cast it to text or give --row-numbers")
    return joined(rows.table.select(ids), rows.table.schema)


def joined(ids: pa.Table, own: pa.Schema) -> pa.ChunkedArray:
    """One column for ids of any number of parts. `own` has the parts' types in the source."""
    if ids.num_columns == 1:
        return ids[0]
    places = [str(at) for at in range(ids.num_columns)]
    alike = pa.table([pa.nulls(1, own.field(name).type) for name in ids.column_names], names=places)
    parts = ", ".join(f'_dbaudit_value_text(ids."{at}", alike."{at}")' for at in places)
    with stages.opened(ids=ids.rename_columns(places), alike=alike) as stage:
        return stage.fetch(f"SELECT row({parts})::VARCHAR FROM ids, alike")[0]


def places(own: pa.ChunkedArray, keys: pa.ChunkedArray) -> Ints:
    """The place in `own` of each of the ids `keys`, or -1. Ids of one type need no SQL, which is quicker."""
    if own.type != keys.type or pa.types.is_floating(own.type):
        with stages.opened(
            own=pa.table({"id": own}), keys=pa.table({"id": keys}), alike=pa.table({"id": pa.nulls(1, own.type)})
        ) as stage:
            own, keys = (
                stage.fetch(f"SELECT _dbaudit_value_text(t.id, alike.id) FROM {name} t, alike")[0]
                for name in ("own", "keys")
            )
    return np.asarray(pc.index_in(keys, own.combine_chunks()).fill_null(-1), np.int64)


def check_key(key: pa.ChunkedArray, ids: list[str]) -> bool:
    """Refuse ids that do not tell the rows apart, and say whether they ascend."""
    ascending = bool(pc.all(pc.less(key[:-1], key[1:]), min_count=0).as_py())
    if ascending or len(pc.unique(key)) == len(key):
        return ascending
    counts = pc.value_counts(key)
    repeated = counts[int(np.argmax(counts.field("counts")))].as_py()
    names = ", ".join(map(repr, ids))
    raise InputError(f"the id {repeated['values']!r} is used by {repeated['counts']} rows of column {names}")
