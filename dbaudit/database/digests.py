"""Telling whether a table has changed."""

import hashlib

import pyarrow as pa

from dbaudit.database import stages
from dbaudit.database.queries import call


def sums(table: pa.Table) -> list[int]:
    """What tells a table from any other, whatever the order of its rows. The sums of its parts add up."""
    with stages.opened(given=table) as opened:
        return [int(part) for part in opened.one(call("_dbaudit_digest", "given")).values()]


def digest_of(tables: list[list[int]]) -> str:
    """The `sums` of some tables, as one short text."""
    return hashlib.sha256(str(tables).encode()).hexdigest()
