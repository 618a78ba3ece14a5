"""Folders of part files, as Spark, Hive and DuckDB write them."""

import re
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from dbaudit.errors import InputError
from dbaudit.io import columns, marks

# These keep a log of which part files still count, so reading every part would bring deleted rows back.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_NULLS = ("__HIVE_DEFAULT_PARTITION__", "NULL")


def data_files(folder: Path) -> list[Path]:
    table = folder.resolve()
    while "=" in table.name or table.name == "data":  # A partition, or Iceberg's data, lies inside its table's folder.
        _require_no_log(table, folder)
        table = table.parent
    _require_no_log(table, folder)
    return sorted(
        part
        for part in folder.rglob("*")
        if part.is_file() and not any(_is_hidden(name) for name in part.relative_to(folder).parts)
    )


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _require_no_log(table: Path, given: Path) -> None:
    for pattern, product in _LOGS.items():
        if any(table.glob(pattern)):
            raise InputError(
                f"{given} belongs to a {product} table, whose files may hold deleted rows; "
                f"read it with a {product} reader, and give dbaudit that frame or a Parquet copy"
            )


def keys(folder: Path, parts: list[Path]) -> pa.Table:
    """A row for each part, and a column for each name in folders such as `store=1`."""
    found = [
        {
            unquote(key): unquote(value)
            for key, value in re.findall(r"([^/=]+)=([^/]*)/", part.relative_to(folder).as_posix())
        }
        for part in parts
    ]
    if len({tuple(each) for each in found}) > 1:
        raise InputError(f"the part files of {folder} are not all partitioned by the same columns")
    values = {name: [None if each[name] in _NULLS else each[name] for each in found] for name in found[0]}
    return pa.table({name: columns.carried(pa.chunked_array([texts], pa.string())) for name, texts in values.items()})


def with_keys(table: pa.Table, key: pa.Table) -> pa.Table:
    """A part's rows with its row of `keys`, unless the file holds those columns itself."""
    for name in key.column_names:
        if not columns.find(table, name):
            value = key[name].cast(pa.string()) if marks.get(table, marks.SEPARATOR) else key[name]
            table = table.append_column(name, pa.repeat(value[0], len(table)))
    return table
