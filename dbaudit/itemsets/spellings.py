"""When two spellings are one item, and when they only look it."""

import logging
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import formulas
from dbaudit.io import columns, texts
from dbaudit.runtime.arrays import Bools, Int32s


def composed(items: pa.Array) -> pa.Array:
    """Distinct items in Unicode's composed form. An é may be one character, or an e followed by an accent."""
    if not columns.is_text(items.type) or pc.all(pc.string_is_ascii(items), min_count=0).as_py():
        return items
    return pa.array([item and unicodedata.normalize("NFC", item) for item in items.to_pylist()], items.type)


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
    """Distinct items that differ only by case or spaces may be one that was mistyped, or two product codes."""
    if columns.is_text(items.type):
        keys = formulas.lookalike_key(items)
        if len(pc.unique(keys)) < len(keys):
            alike = items.filter(pc.equal(keys, pc.value_counts(keys).sort("descending", by="counts")[0]["values"]))
            logging.getLogger("dbaudit").warning(
                "%.80r and %.80r differ only by case or spaces, and count apart; `itemsets profile` finds such items",
                *alike[:2].to_pylist(),
            )
