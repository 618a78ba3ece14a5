"""Texts that are one but for their Unicode form, and texts that only look alike."""

import logging
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import formulas
from dbaudit.io import columns


def composed(items: pa.Array) -> pa.Array:
    """Distinct texts in Unicode's composed form. An é may be one character, or an e followed by an accent."""
    if not columns.is_text(items.type) or pc.all(pc.string_is_ascii(items), min_count=0).as_py():
        return items
    return pa.array([item and unicodedata.normalize("NFC", item) for item in items.to_pylist()], items.type)


def mention(items: pa.Array, advice: str) -> None:
    """Distinct texts that differ only by case or spaces may be one that was mistyped, or two product codes."""
    if columns.is_text(items.type):
        keys = formulas.lookalike_key(items)
        if len(pc.unique(keys)) < len(keys):
            alike = items.filter(pc.equal(keys, pc.value_counts(keys).sort("descending", by="counts")[0]["values"]))
            logging.getLogger("dbaudit").warning(
                "%.80r and %.80r differ only by case or spaces, and count apart; %s",
                *alike[:2].to_pylist(),
                advice,
            )
