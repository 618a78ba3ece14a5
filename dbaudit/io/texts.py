"""Values of any type as text, spelt so that DuckDB reads them back as they were."""

from typing import TypeVar

import pyarrow as pa

from dbaudit.database import stages
from dbaudit.io import encodings

Column = TypeVar("Column", pa.Array, pa.ChunkedArray)


def needs_duckdb(kind: pa.DataType) -> bool:
    """Arrow has no text for bytes or durations, and Python's times lack nanoseconds."""
    if encodings.is_list(kind):
        return needs_duckdb(kind.value_type)
    is_bytes = pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind)
    return bool(
        is_bytes or pa.types.is_duration(kind) or pa.types.is_interval(kind) or getattr(kind, "unit", "") == "ns"
    )


def of(column: Column) -> Column:
    """A column as text, or a column of lists as lists of text."""
    is_list = encodings.is_list(column.type)
    if not needs_duckdb(column.type):
        return column.cast(pa.large_list(pa.string()) if is_list else pa.string())
    with stages.opened(given=pa.table({"value": column})) as stage:
        spelt = stage.fetch(f"SELECT value::VARCHAR{'[]' * is_list} FROM given")[0]
    return spelt if isinstance(column, pa.ChunkedArray) else spelt.combine_chunks()
