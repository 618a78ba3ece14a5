"""What Python users hold, as an Arrow table: frames, series, arrays, and plain lists and dicts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit.errors import InputError
from dbaudit.io import marks

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def as_table(value: Any, expect: Sequence[str]) -> pa.Table:
    """`expect` names the columns to look for, with the ids first. With `items` among them, lists are baskets."""
    as_lists = "items" in expect
    library = type(value).__module__.partition(".")[0]
    if library == "polars" and hasattr(value, "collect"):
        value = value.collect()
    if library == "scipy" and hasattr(value, "toarray"):
        value = value.toarray()
    if isinstance(value, tuple) and len(value) == 1 and isinstance(value[0], np.ndarray):  # from np.where
        value = value[0]

    if hasattr(value, "iloc") and hasattr(value, "columns"):
        return _with_order_of(_from_pandas(value), value.index)
    if isinstance(value, pa.Array | pa.ChunkedArray):
        return _unnamed([value])
    if library == "polars" and not hasattr(value, "columns"):
        return _unnamed([value.to_arrow()])
    if library == "pandas" and hasattr(value, "iloc") and not as_lists:
        return _with_order_of(_from_series(value, expect), value.index)
    if library == "pandas":
        return _from_array(np.asarray(value), as_lists)
    if library == "pyarrow" and hasattr(value, "to_table"):
        return value.to_table()
    if hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__"):
        return pa.table(value)
    if isinstance(value, Mapping):
        return _from_mapping(value, expect)
    if hasattr(value, "__array__") and np.ndim(value):
        return _from_array(np.asanyarray(value), as_lists)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes) and not hasattr(value, "read"):
        return from_rows(list(value), as_lists)
    raise InputError("give a path, a frame, an array, a list, or a table's name with con=")


def _unnamed(columns: Sequence[Any]) -> pa.Table:
    return marks.put(pa.table(list(columns), names=marks.numbered_names(len(columns))), marks.NO_HEADER, "memory")


def _column(values: Any, name: str) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype != object:
        return pa.array(values.astype(values.dtype.newbyteorder("="), copy=False))
    values = [list(value) if isinstance(value, _COLLECTIONS) else value for value in values]
    try:
        return pa.array(values, from_pandas=True)
    except OverflowError:  # Integers past 64 bits, or past 63, can only be ids or items.
        return pa.array([_as_text(value) for value in values])
    except pa.ArrowException as error:
        raise InputError(f"the field {name!r} mixes types, such as numbers and text") from error


def _as_text(value: Any) -> Any:
    return list(map(_as_text, value)) if isinstance(value, list) else None if value is None else str(value)


def from_rows(rows: list[Any], as_lists: bool) -> pa.Table:
    """With `as_lists`, a list of lists is one column of baskets. Otherwise it is a list of rows."""
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return pa.table({str(name): _column([row.get(name) for row in rows], name) for name in names})
    if rows and all(hasattr(row, "_asdict") for row in rows):
        return from_rows([row._asdict() for row in rows], as_lists)
    if rows and all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        has_lists = any(isinstance(cell, _COLLECTIONS) for cell in rows[0])  # such as (itemset, count)
        if has_lists or not as_lists:
            if odd := next((at for at, row in enumerate(rows) if len(row) != len(rows[0])), None):
                raise InputError(f"row {odd + 1} has {len(rows[odd])} values, and the first row {len(rows[0])}")
            named = zip(zip(*rows, strict=True), marks.numbered_names(len(rows[0])), strict=True)
            return _unnamed([_column(values, name) for values, name in named])
    return _unnamed([_column(rows, "column1")])


def _from_mapping(value: Mapping[Any, Any], expect: Sequence[str] = ()) -> pa.Table:
    if value and all(isinstance(key, _COLLECTIONS) for key in value):  # itemsets and their counts
        return from_rows(list(value.items()), as_lists=False)
    if value and all(map(np.isscalar, value.values())):
        if not expect or "items" in expect or any(name in value for name in expect):
            raise InputError("the dict's values are single values, and a table needs a list for each column")
        values = _column(value.values(), "value")  # a label or a number for each id
        name = "outlier" if pa.types.is_boolean(values.type) else "value"
        return pa.table([_column(value, expect[0]), values], names=[expect[0], name])
    columns = {str(name): _column(values, str(name)) for name, values in value.items()}
    if len(set(map(len, columns.values()))) > 1:
        advice = "; if each is a basket, give list(baskets.values())" if "items" in expect else ""
        raise InputError(f"the dict's lists differ in length, so they are not the columns of a table{advice}")
    return pa.table(columns)


def _from_array(array: Any, as_lists: bool) -> pa.Table:
    if array.dtype.names:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim > 2:
        raise InputError(f"it has {array.ndim} dimensions, and a table has two")
    if array.dtype == object:
        return from_rows(array.tolist(), as_lists)
    array = np.asarray(array) if isinstance(array, np.matrix) else array
    return _unnamed([_column(values, "") for values in (array.T if array.ndim == 2 else [array])])


def _with_order_of(table: pa.Table, index: Any) -> pa.Table:
    return marks.put(table, marks.UNORDERED, None if index.is_monotonic_increasing else "")


def _from_series(series: Any, expect: Sequence[str]) -> pa.Table:
    """The values, and any index that is expected. Truth values keep their name, which says what is true."""
    table, wanted = _from_array(np.asarray(series), as_lists=False), {name.lower() for name in expect}
    if pa.types.is_boolean(table[0].type) and isinstance(series.name, str) and series.name.lower() not in wanted:
        table = table.rename_columns([series.name, *table.column_names[1:]]).replace_schema_metadata(
            table.schema.metadata
        )
    index = [name for name in series.index.names if isinstance(name, str) and name.lower() in wanted]
    for name in index:
        table = table.append_column(name, _column(np.asarray(series.index.get_level_values(name)), name))
    return marks.with_index(table, index)


def _from_pandas(frame: Any) -> pa.Table:
    """Arrow cannot take sparse columns, nor mlxtend's frozensets. A named index stays, as a column that is marked."""
    frame = frame.copy(deep=False)
    for at, kind in enumerate(frame.dtypes):
        if hasattr(kind, "fill_value"):
            frame.isetitem(at, frame.iloc[:, at].sparse.to_dense())
        elif kind == np.dtype(object) and len(frame) and isinstance(frame.iloc[0, at], frozenset):
            frame.isetitem(at, frame.iloc[:, at].map(list))
    has_name = any(name is not None and name not in frame.columns for name in frame.index.names)
    return pa.Table.from_pandas(frame.rename(columns=str), preserve_index=has_name)
