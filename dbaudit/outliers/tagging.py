"""The source's rows as rows of dbaudit_rows, and back."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit.database import queries, stages
from dbaudit.io.selection import Rows
from dbaudit.ledger.job import Job
from dbaudit.outliers import identities, matrices, points
from dbaudit.outliers.layout import Layout
from dbaudit.runtime.arrays import Floats, Ints


def canonical(tags: pa.ChunkedArray) -> pa.Array:
    """The tags in an answer, spelt as a snapshot has them."""
    with stages.opened(given=pa.table({"tag": tags})) as stage:
        return stage.fetch("SELECT TRY_CAST(trim(tag::VARCHAR) AS UUID)::VARCHAR FROM given")[0].combine_chunks()


def header(table: pa.Table, layout: Layout, dropped: pa.Table) -> str:
    """What the first row says of the columns that are stored as text."""
    carried, types = _carried(layout), points.type_names(table)
    described = {"ids": layout.ids, "id_type": types[layout.ids[0]], "dropped": identities.id_list(dropped)}
    return json.dumps(described | {"kept": carried, "kept_types": [types[name] for name in carried]}, default=str)


def _carried(layout: Layout) -> list[str]:
    return layout.kept + (layout.ids if len(layout.ids) > 1 else [])


def tagged(job: Job, table: pa.Table, layout: Layout, values: Floats, row_numbers: Ints, told: str) -> pa.Table:
    """What dbaudit_tag returns for some rows of the source, which are checked already. It shares `values`."""
    size, vals, carried = len(values), matrices.as_lists(values), _carried(layout)
    given = {"row_number": row_numbers, "vals": vals, "id": identities.joined(table.select(layout.ids), table.schema)}
    given |= {f"kept {at}": table[name] for at, name in enumerate(carried)}
    kept = "[" + ", ".join(f'"kept {at}"::VARCHAR' for at in range(len(carried))) + "]" if carried else "NULL"
    with stages.opened(given=pa.table(given), **job.tables()) as stage:
        stage.keep("secret", queries.call("_dbaudit_job", job.name))
        tag = "_dbaudit_row_tag(j, row_number, 'real', vals) AS tag"
        texts = stage.fetch(
            f"SELECT row_number, id::VARCHAR AS id, {tag}, {kept}::VARCHAR[] AS kept FROM given, secret j"
        )
    if not np.array_equal(texts["row_number"].to_numpy(), row_numbers):
        texts = texts.sort_by("row_number")
    original = pa.nulls(size, vals.type)
    if job.spec["scaling"]["spread"]:
        original = matrices.as_lists(points.matrix(Rows(table), layout, every=True, gaps=True)[0], gaps=True)
    first = int(size and row_numbers[0] == 1)
    return pa.table(
        {
            "job": pa.repeat(job.name, size),
            "row_number": row_numbers,
            "kind": pa.repeat("real", size),
            "id": texts["id"],
            "tag": texts["tag"],
            "vals": vals,
            "original": original,
            "kept": texts["kept"],
            "header": pa.chunked_array([pa.array([told][:first], pa.string()), pa.nulls(size - first, pa.string())]),
        }
    )


def result(job: Job, rows: pa.Table, told: dict[str, Any]) -> pa.Table:
    """Rows of a snapshot with the source's own names, types and units."""
    spec = job.spec
    with stages.opened(rows=rows) as stage:
        names, types = queries.literal(spec["columns"]), queries.literal(spec["source_types"])
        mined = stage.one(f"SELECT _dbaudit_spread({names}, {types}) AS sql")["sql"]
        cells = {
            name: f"kept[{at + 1}]::{stage.known_type(kind)} AS {queries.quote(name)}"
            for at, (name, kind) in enumerate(zip(told["kept"], told["kept_types"], strict=True))
        }
        single = f"id::{stage.known_type(told['id_type'])} AS {queries.quote(told['ids'][0])}"
        ids = [cells.pop(name) for name in told["ids"]] if len(told["ids"]) > 1 else [single]
        listed = ", ".join([*ids, mined, *cells.values()])
        return stage.fetch(f"SELECT {listed} FROM (SELECT id, kept, coalesce(original, vals) AS vals FROM rows)")
