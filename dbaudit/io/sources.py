"""Any source that users may give, as an Arrow table."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from dbaudit.database import failures
from dbaudit.errors import InputError
from dbaudit.io import databases, encodings, files, objects
from dbaudit.io.connections import Connection as Connection
from dbaudit.runtime.engines import is_spark_frame

PathLike = str | os.PathLike[str]
Source = Any  # a path, a table's name with con=, a DuckDB relation, or whatever `objects.as_table` takes


def path_of(source: Source, con: Connection | None) -> Path | None:
    """The file or folder that a source names, if any. With a connection, its tables come before files."""
    if isinstance(source, str) and con is not None and (databases.has_table(con, source) or not Path(source).exists()):
        return None
    return Path(source) if isinstance(source, str | os.PathLike) else None


def read(
    source: Source,
    table: str | None = None,
    con: Connection | None = None,
    expect: Sequence[str] = (),
    pick: databases.Pick = list,
    no_header: bool | None = None,
) -> pa.Table:
    """`table` picks a table in a database file or a workbook. `expect` names columns that help to find a text file's
    header; if `items` is among them, a list of lists is taken as baskets.

    Where a format can skip columns, `pick` is given all their names and returns those to read.
    """
    if path := path_of(source, con):
        found = files.read(path, table, expect, pick, no_header)
    elif isinstance(source, str) and con is not None:
        found = databases.read_table(con, source, pick)
    else:
        found = source if isinstance(source, pa.Table) else _from_memory(source, expect)
    return encodings.workable(found)


def _from_memory(source: Source, expect: Sequence[str]) -> pa.Table:
    try:
        if is_spark_frame(source):
            return source.toArrow()
        if isinstance(source, duckdb.DuckDBPyRelation):
            with failures.translated():
                return source.to_arrow_table()
        return objects.as_table(source, expect)
    except (TypeError, ValueError, OverflowError, pa.ArrowException) as error:
        raise InputError(f"cannot read this {type(source).__name__} as a table: {error}") from error
