"""Numbering the distinct values of a column of items or basket ids."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.errors import InputError
from dbaudit.io import columns
from dbaudit.itemsets.kernels import sets
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Int32s


def encoded(values: pa.ChunkedArray | pa.Array) -> tuple[pa.Array, Int32s]:
    """The distinct values as they first appear, and each value's place among them."""
    values = columns.plain(values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values]))
    if pa.types.is_null(values.type):
        values = values.cast(pa.string())
    if pa.types.is_nested(values.type):
        raise InputError(f"items and basket ids must be plain values, not {values.type}")
    if isinstance(values.type, pa.BaseExtensionType):
        values = values.cast(values.type.storage_type)
    places = np.empty(len(values), np.int32)
    if pa.types.is_signed_integer(values.type) and len(values):
        ends = pc.min_max(values).as_py()
        if (width := ends["max"] - ends["min"] + 1) <= max(2 * len(values), 1 << 16):
            return _by_table(values, ends["min"], width, places), places
    coded, start = pc.dictionary_encode(values), 0
    for chunk in coded.chunks:  # they share one dictionary
        places[start : start + len(chunk)] = chunk.indices
        start += len(chunk)
    return coded.chunks[-1].dictionary if coded.num_chunks else pa.array([], values.type), places


def _by_table(values: pa.ChunkedArray, least: int, width: int, places: Int32s) -> pa.Array:
    """Integers that lie close together need no hashing."""
    seen, distinct, count = np.zeros(width, np.int32), np.empty(min(width, len(values)), np.int64), 0
    for start, stop in threads.spans(len(values), 1 << 16):
        piece = np.concatenate([chunk.to_numpy() for chunk in values[start:stop].chunks], dtype=np.int64)
        count = sets.number(piece, least, seen, distinct, count, places[start:stop])
    return pa.array(distinct[:count]).cast(values.type)
