"""Arrow has many encodings for the same values. The rest of dbaudit sees only the plain ones."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import stages


def is_list(kind: pa.DataType) -> bool:
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in tests) or _is_list_view(kind)


def _is_list_view(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind))


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Without dictionaries, views or half floats, at any depth. A dictionary also holds values that no row has."""
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return plain_type(kind.value_type)
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_float16(kind):
        return pa.float32()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(plain_type(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(plain_type(kind.key_type), plain_type(kind.item_type))
    if is_list(kind) and (_is_list_view(kind) or plain_type(kind.value_type) != kind.value_type):
        return pa.large_list(plain_type(kind.value_type))
    return kind


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if _is_standard_extension(column.type):
        with stages.opened(given=pa.table({"value": column})) as stage:
            return stage.fetch("FROM given")[0]
    kind = plain_type(column.type)
    return column if kind == column.type else pa.chunked_array([_plain(chunk, kind) for chunk in column.chunks], kind)


def _is_standard_extension(kind: pa.DataType) -> bool:
    """A UUID or another type that DuckDB knows, and hands back as plain values."""
    if is_list(kind):
        return _is_standard_extension(kind.value_type)
    return getattr(kind, "extension_name", "") in ("arrow.uuid", "arrow.bool8", "arrow.json", "arrow.opaque")


def _plain(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return _plain(array.dictionary, kind).take(array.indices)
    if pa.types.is_run_end_encoded(array.type):
        return _plain(pc.run_end_decode(array), kind)
    if array.type != kind and is_list(array.type):
        starts = np.append(0, np.cumsum(pc.list_value_length(array).fill_null(0), dtype=np.int64))
        return pa.LargeListArray.from_arrays(starts, _plain(array.flatten(), kind.value_type), mask=array.is_null())
    return array.cast(kind)


def workable(table: pa.Table) -> pa.Table:
    """The table with only encodings that can be filtered. Simple dictionaries can, and stay until they are used."""
    for at, field in enumerate(table.schema):
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if plain_type(kind) != kind or _is_standard_extension(kind):
            table = table.set_column(at, field.name, plain(table[at]))
    return table
