"""Columns in which each cell is a list of numbers, such as an embedding."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import failures, stages
from dbaudit.errors import InputError
from dbaudit.io import columns, encodings, marks

_WIDE = 32  # A matrix with more columns than this is one vector a row.


def holds_them(column: pa.ChunkedArray) -> bool:
    """A text file and SQLite hold a list as text in brackets."""
    if columns.is_text(column.type):
        first = pc.utf8_trim_whitespace(column[:100]).drop_null()
        return bool(pc.any(pc.match_substring_regex(first, r"^\[[\s\d.,eE+-]+\]$")).as_py())
    return encodings.is_list(column.type)


def as_lists(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    column = columns.plain(column)
    if columns.is_text(column.type):
        with_commas = pc.replace_substring_regex(
            columns.with_gaps(column), r"([\d.])\s+([\d+-])", r"\1,\2"
        )  # as NumPy prints
        with stages.opened(cells=pa.table({"cell": with_commas})) as stage, failures.translated(f"column {name!r}"):
            column = stage.fetch("SELECT cell::DOUBLE[] FROM cells")[0]
    if not columns.is_number(column.type.value_type):
        raise InputError(
            f"column {name!r} holds lists of {column.type.value_type}, not of numbers; leave it out with --exclude"
        )
    return column


def if_wide_matrix(source: Any) -> Any:
    """Splitting a wide matrix into columns would be slow, and so would a result that repeats them all."""
    if not (type(source) is np.ndarray and source.ndim == 2 and source.shape[1] > _WIDE and source.dtype.kind == "f"):
        return source
    flat = np.ascontiguousarray(source, np.float32 if source.itemsize <= 4 else np.float64).ravel()
    table = pa.table({"vector": pa.FixedSizeListArray.from_arrays(flat, source.shape[1])})
    return marks.put(table, marks.NO_HEADER, "memory")


def width_of(column: pa.ChunkedArray, name: str, row_name: Callable[[int], str]) -> int:
    """The one length that all the lists have."""
    lengths = pc.list_value_length(column)
    if not (width := pc.first(lengths).as_py()):
        raise InputError(f"the first list in column {name!r} is empty or missing")
    if (odd := pc.index(pc.not_equal(lengths, width), True).as_py()) >= 0:
        raise InputError(
            f"column {name!r} has {lengths[odd].as_py():,} values in {row_name(odd)}, "
            f"and {width:,} in the rows before it"
        )
    return int(width)


def as_matrix(lists: pa.Array, width: int) -> Any:
    """NaN stands for a missing value, and for each value of a missing list."""
    flat = lists.flatten()
    if flat.null_count or pa.types.is_decimal(flat.type):
        flat = flat.cast(pa.string()).cast(pa.float64()) if pa.types.is_decimal(flat.type) else flat.cast(pa.float64())
    present = flat.to_numpy(zero_copy_only=False).reshape(-1, width)
    if not lists.null_count:
        return present
    matrix = np.full((len(lists), width), np.nan)
    matrix[np.asarray(lists.is_valid())] = present
    return matrix
