"""When two spellings are one item, and when they only look it."""

import logging
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.io import lookalikes, texts
from dbaudit.io.lookalikes import composed
from dbaudit.runtime.arrays import Bools, Int32s


def names_of(distinct: pa.Array, ignored: Sequence[str], composing: bool = True) -> pa.Array:
    """The items that count, ascending. One that occurs in several Unicode forms is spelt in the composed one."""
    if composing and (keys := composed(distinct)) is not distinct:
        places = pc.index_in(keys, keys).to_numpy()
        distinct = pc.unique(pc.if_else(np.bincount(places)[places] > 1, keys, distinct))
    return distinct.filter(~_is_ignored(distinct, ignored)).sort()


def codes_of(distinct: pa.Array, names: pa.Array) -> Int32s:
    """The place of each item among the `names`, or -1."""
    places = pc.index_in(distinct, names)
    if places.null_count:
        places = pc.coalesce(places, pc.index_in(composed(distinct), composed(names)))
    return np.asarray(places.fill_null(-1), np.int32)


def _is_ignored(items: pa.Array, ignored: Sequence[str]) -> Bools:
    """For distinct items, whether each is named. Tonight's data may well lack one, so that is only a warning."""
    if not ignored:
        return np.zeros(len(items), np.bool_)
    spellings, named = (composed(pc.utf8_trim_whitespace(each)) for each in (texts.of(items), pa.array(ignored)))
    if absent := named.filter(pc.invert(pc.is_in(named, spellings))).to_pylist():
        logging.getLogger("dbaudit").warning("--ignore-items names %s, which no basket has", repr(absent)[1:-1])
    return np.asarray(pc.is_in(spellings, named))


def mention_lookalikes(items: pa.Array) -> None:
    lookalikes.mention(items, "`itemsets profile` finds such items")
