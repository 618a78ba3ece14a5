"""The source's rows as rows of dbaudit_rows, and back."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit import macros
from dbaudit.arrays import Floats, Ints
from dbaudit.io.selection import Rows
from dbaudit.ledger.job import Job
from dbaudit.outliers import identities, matrices, points
from dbaudit.outliers.layout import Layout


def canonical(tags: pa.ChunkedArray) -> pa.Array:
    """The tags in an answer, spelt as a snapshot has them."""
    with macros.stage(given=pa.table({"tag": tags})) as stage:
        return stage.fetch("SELECT TRY_CAST(trim(tag::VARCHAR) AS UUID)::VARCHAR FROM given")[0].combine_chunks()


def header(table: pa.Table, layout: Layout, dropped: pa.Table) -> str:
    """What the first row says of the columns that are stored as text."""
    carried, types = _carried(layout), points.type_names(table)
    described = {"ids": layout.ids, "id_type": types[layout.ids[0]], "dropped": identities.id_list(dropped)}
    return json.dumps(described | {"kept": carried, "kept_types": [types[name] for name in carried]}, default=str)


def _carried(layout: Layout) -> list[str]:
    return layout.kept + (layout.ids if len(layout.ids) > 1 else [])


def tagged(job: Job, table: pa.Table, layout: Layout, values: Floats, nonces: Ints, told: str) -> pa.Table:
    """What dbaudit_tag returns for some rows of the source, which are checked already. It shares `values`."""
    size, vals, carried = len(values), matrices.as_lists(values), _carried(layout)
    given = {"nonce": nonces, "vals": vals, "id": identities.joined(table.select(layout.ids), table.schema)}
    given |= {f"kept {at}": table[name] for at, name in enumerate(carried)}
    kept = "[" + ", ".join(f'"kept {at}"::VARCHAR' for at in range(len(carried))) + "]" if carried else "NULL"
    with macros.stage(given=pa.table(given), **job.tables()) as stage:
        stage.keep("secret", macros.call("dbaudit_job", job.name))
        tag = "dbaudit_row_tag(j, nonce, 'real', vals) AS tag"
        texts = stage.fetch(f"SELECT nonce, id::VARCHAR AS id, {tag}, {kept}::VARCHAR[] AS kept FROM given, secret j")
    if not np.array_equal(texts["nonce"].to_numpy(), nonces):
        texts = texts.sort_by("nonce")
    original = pa.nulls(size, vals.type)
    if job.spec["scaling"]["spread"]:
        original = matrices.as_lists(points.matrix(Rows(table), layout, every=True, gaps=True)[0], gaps=True)
    first = int(size and nonces[0] == 1)
    return pa.table(
        {
            "job": pa.repeat(job.name, size),
            "nonce": nonces,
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
    with macros.stage(rows=rows) as stage:
        names, types = macros.literal(spec["columns"]), macros.literal(spec["source_types"])
        mined = stage.one(f"SELECT dbaudit_spread({names}, {types}) AS sql")["sql"]
        cells = {
            name: f"kept[{at + 1}]::{stage.known_type(kind)} AS {macros.quote(name)}"
            for at, (name, kind) in enumerate(zip(told["kept"], told["kept_types"], strict=True))
        }
        single = f"id::{stage.known_type(told['id_type'])} AS {macros.quote(told['ids'][0])}"
        ids = [cells.pop(name) for name in told["ids"]] if len(told["ids"]) > 1 else [single]
        listed = ", ".join([*ids, mined, *cells.values()])
        return stage.fetch(f"SELECT {listed} FROM (SELECT id, kept, coalesce(original, vals) AS vals FROM rows)")
