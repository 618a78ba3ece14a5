"""The function behind sql/outliers/questions.sql. It puts the user's table together again, and asks Python."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database.udfs import Function, one_row
from dbaudit.errors import InputError
from dbaudit.outliers.checking import check
from dbaudit.outliers.mining import mine
from dbaudit.outliers.suggesting import suggest
from dbaudit.report.audit import AnswerRejected

_ID, _LINE = "dbaudit id", "dbaudit line"


def _table(rows: pa.Array, asked: dict[str, Any], types: list[str] | None) -> pa.Table:
    lines = rows.field("line").to_numpy()
    rows = rows if np.all(np.diff(lines) > 0) else rows.take(np.argsort(lines))  # DuckDB's threads gather in any order.
    found = {_ID: rows.field("id"), _LINE: rows.field("line")}
    for at, (name, kind) in enumerate(zip(asked["columns"], types or (), strict=False)):
        lists = rows.field("vals").flatten() if len(asked["columns"]) == 1 else pc.list_element(rows.field("vals"), at)
        lists = lists.cast(pa.large_list(pa.float32())) if kind.startswith("FLOAT") else lists
        found[name] = lists if kind.endswith("]") else lists.flatten()
    for at, name in enumerate([*asked["categories"], *asked["by"]]):
        found[name] = pc.list_element(rows.field("labels"), at)
    return pa.table(found)


def _asked(step: str, points: pa.Array, others: pa.Array, answer: pa.Array, options: str) -> pa.Array:
    asked = json.loads(options)
    if not len(points) or (asked["has_reference"] and not len(others)):
        raise InputError(f"the {'reference' if len(points) else 'table'} has no rows")
    source, keywords = _table(points, asked, asked["types"]), asked["keywords"] | {"id": _ID}
    keywords |= {name: asked[name] for name in ("columns", "categories", "by")}
    keywords["reference"] = _table(others, asked, asked["other_types"]) if len(others) else None
    if step == "suggest":
        found = suggest(source, **keywords).to_pylist()
    elif step == "check":
        found = _findings(source, answer, keywords)
    else:
        mined = mine(source, keep=_LINE, **keywords)
        added = mined.select(range(mined.column_names.index(_LINE), mined.num_columns)).rename_columns({_LINE: "line"})
        found = added.append_column("place", [np.arange(len(added))]).to_pylist()
    return pa.array(map(json.dumps, found), pa.string())


def _findings(source: pa.Table, answer: pa.Array, keywords: dict[str, Any]) -> list[dict[str, Any]]:
    given, stated = {_ID: answer.field("id")}, answer.field("score")
    try:
        check(source, pa.table(given | ({"score": stated} if stated.null_count < len(stated) else {})), **keywords)
    except AnswerRejected as rejection:
        return list(map(asdict, rejection.report.findings))
    return []


_ROWS = "STRUCT(line BIGINT, id VARCHAR, vals DOUBLE[][], labels VARCHAR[])[]"
QUESTION = Function(
    one_row(_asked), ["VARCHAR", _ROWS, _ROWS, "STRUCT(id VARCHAR, score VARCHAR)[]", "VARCHAR"], "VARCHAR[]"
)
