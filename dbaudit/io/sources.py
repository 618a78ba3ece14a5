"""Any source that users may give, as an Arrow table."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from dbaudit import macros
from dbaudit.errors import InputError
from dbaudit.io import databases, files
from dbaudit.io.connections import Connection as Connection

Source = Any  # a path, a table name with con=, an Arrow table, a pandas or polars frame, or a DuckDB relation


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
) -> pa.Table:
    """`table` picks a table in a database file. `expect` names columns that help find a text file's header.

    Where a format can skip columns, `pick` is given all their names and returns those to read.
    """
    if isinstance(source, pa.Table):
        return source
    if path := path_of(source, con):
        return files.read(path, table, expect, pick)
    if isinstance(source, str) and con is not None:
        return databases.read_table(con, source, pick)
    try:
        if type(source).__module__.startswith("pyspark."):
            return source.toArrow()
        if isinstance(source, duckdb.DuckDBPyRelation):
            with macros.translated():
                return source.to_arrow_table()
        return pa.table(_with_lists(source))
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(f"cannot read this {type(source).__name__} as a table: {error}") from error


def _with_lists(frame: Source) -> Source:
    """mlxtend's frames hold frozensets, which Arrow cannot take."""
    if not type(frame).__module__.startswith(("pandas", "mlxtend")) or not len(frame):
        return frame
    frozen = [name for name in frame.columns if isinstance(frame[name].iloc[0], frozenset)]
    return frame.assign(**{name: frame[name].map(list) for name in frozen})
