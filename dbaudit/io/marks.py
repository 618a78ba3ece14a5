"""What a reader learnt about a table, which travels with it in the schema's metadata."""

import json

import pyarrow as pa

SEPARATOR = b"dbaudit.separator"  # It was read from text with this separator, so its cells are still to be typed.
NO_HEADER = b"dbaudit.no_header"  # Its columns had no names. The value is "file" or "memory".
QUOTED_SPACES = b"dbaudit.quoted_spaces"  # Its writer quoted the spaces around some cells, so they are not padding.
EMPTY_ROWS = b"dbaudit.empty_rows"  # For each row of empty cells that was left out, how many rows come before it.
INDEX = b"dbaudit.index"  # The columns that were the index of a pandas frame, as a JSON list.
UNORDERED = b"dbaudit.unordered"  # Its row names were left out, and they did not ascend.
WORDS = b"dbaudit.words"  # Its items were told apart by spaces alone.
ZONE = b"dbaudit.zone"  # The time zone in which the caller sees its timestamps.


def get(table: pa.Table, mark: bytes) -> str | None:
    value = (table.schema.metadata or {}).get(mark)
    return None if value is None else str(value.decode())


def put(table: pa.Table, mark: bytes, value: str | None) -> pa.Table:
    return table if value is None else table.replace_schema_metadata((table.schema.metadata or {}) | {mark: value})


def with_index(table: pa.Table, names: list[str]) -> pa.Table:
    return put(table, INDEX, json.dumps(names) if names else None)


def index(table: pa.Table) -> list[str]:
    return list(json.loads(get(table, INDEX) or "[]"))


def numbered_names(columns: int) -> list[str]:
    """The names of columns that have none."""
    return [f"column{at + 1}" for at in range(columns)]
