"""Tables inside JSON, ARFF and workbooks."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa

from dbaudit.errors import InputError
from dbaudit.io import columns, dialects, marks, objects


def sheet_as_csv(path: Path, name: str | None) -> str:
    """A worksheet as CSV, so that its titles and empty rows are dealt with in the one place."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                title: rows
                for title in book.sheet_names
                if (rows := book.get_sheet_by_name(title, load_merged_cells=False).to_python())
            }
    except CalamineError as error:
        raise InputError(f"this is not a workbook: {error}") from error
    if (name := name or (next(iter(sheets)) if len(sheets) == 1 else None)) not in sheets:
        raise InputError(
            f"name a sheet with --table or --answer-table; those with data are: {', '.join(sheets) or 'none'}"
        )
    return dialects.joined(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in sheets[str(name)]
    )


def from_json(content: str, as_lists: bool) -> pa.Table:
    """A list, one value a line, or any of the layouts of pandas' `to_json`. `as_lists` is as in `objects.from_rows`."""
    try:
        values = [json.loads(content)]
    except json.JSONDecodeError as whole:
        try:
            values = [json.loads(line) for line in content.split("\n") if line.strip()]
        except json.JSONDecodeError as error:
            raise error if whole.msg == "Extra data" else whole from None
    frame = values[0] if len(values) == 1 and isinstance(values[0], dict) else None
    row_names: list[Any] = []
    if frame is not None:
        values, row_names = _records(frame)
    elif len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    table = objects.from_rows(values, as_lists) if values else pa.table({})
    if frame and frame.keys() == {"schema", "data"}:
        return marks.with_index(table, _index_in(frame["schema"]))
    return columns.with_order_of(table, pa.table({"row": list(map(str, row_names))}))


def _index_in(schema: Any) -> list[str]:
    """With orient="table", pandas writes its index as columns. It names them as the key only if they are unique."""
    keys = schema.get("primaryKey", ["index"]) if isinstance(schema, dict) and "pandas_version" in schema else []
    return list(map(str, keys)) if isinstance(keys, list) else []


def _records(frame: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """The rows, and their names if those stand apart from them."""
    if {"columns", "data"} <= frame.keys():
        index = frame.get("index")
        rows = [dict(zip(frame["columns"], row, strict=True)) for row in frame["data"]]
        return rows, index if isinstance(index, list) else []
    if frame.keys() == {"schema", "data"}:
        return list(frame["data"]), []
    if not frame or not all(isinstance(value, dict) for value in frame.values()):
        return [frame], []
    inner = next(iter(frame.values()))
    if all(map(str.isdigit, frame)) and not all(map(str.isdigit, inner)):
        return list(frame.values()), list(frame)
    return [{name: column.get(row) for name, column in frame.items()} for row in inner], list(inner)


def from_arff(content: str) -> pa.Table:
    import arff

    try:
        read = arff.loads(content)
    except arff.ArffException as error:
        raise InputError(f"this is not valid ARFF: {error}") from error
    kinds = {"NUMERIC": pa.float64(), "REAL": pa.float64(), "INTEGER": pa.int64()}
    return pa.table(
        [
            pa.array([row[at] for row in read["data"]], kinds.get(str(kind), pa.string()))
            for at, (_, kind) in enumerate(read["attributes"])
        ],
        names=[name for name, _ in read["attributes"]],
    )
