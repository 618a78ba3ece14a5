"""The source's rows as rows of dbaudit_rows, and back."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit.database import queries, stages
from dbaudit.io.selection import Rows
from dbaudit.ledger.job import Job
from dbaudit.outliers import coordinates, identities, matrices, points
from dbaudit.outliers.layout import Layout
from dbaudit.outliers.plans import OutlierPlan
from dbaudit.runtime.arrays import Floats, Ints


def canonical(tags: pa.ChunkedArray) -> pa.Array:
    """The tags in an answer, spelt as a snapshot has them."""
    with stages.opened(given=pa.table({"tag": tags})) as stage:
        return stage.fetch("SELECT TRY_CAST(trim(tag::VARCHAR) AS UUID)::VARCHAR FROM given")[0].combine_chunks()


def header(table: pa.Table, layout: Layout, dropped: pa.Table) -> str:
    """What the first row says of the columns that are stored as text."""
    carried, types = _carried(layout), points.type_names(table)
    described = (layout.ids, types[layout.ids[0]], carried, [types[name] for name in carried])
    with stages.opened(dropped=pa.table({"ids": [json.dumps(identities.id_list(dropped), default=str)]})) as stage:
        arguments = ", ".join(map(queries.literal, described))
        return str(stage.one(f"SELECT _dbaudit_header({arguments}, ids::JSON) AS header FROM dropped")["header"])


def _carried(layout: Layout) -> list[str]:
    return layout.kept + (layout.ids if len(layout.ids) > 1 else [])


def tagged(
    job: Job[OutlierPlan], table: pa.Table, layout: Layout, values: Floats, row_numbers: Ints, told: str
) -> pa.Table:
    """What dbaudit_tag returns for some rows of the source, which are checked already. It shares `values`."""
    vals, carried = matrices.as_lists(values), _carried(layout)
    original = pa.nulls(len(values), vals.type)
    if job.plan.scaling.spread or job.plan.coordinates.owners:
        plain = coordinates.numbers(Rows(table), replace(layout, vectors=[]), every=True, gaps=True)
        original = matrices.as_lists(plain.values, gaps=True)
    given = {"row_number": row_numbers, "vals": vals, "id": identities.joined(table.select(layout.ids), table.schema)}
    given |= {f"kept {at}": table[name] for at, name in enumerate(carried)}
    kept = "[" + ", ".join(f'"kept {at}"::VARCHAR' for at in range(len(carried))) + "]" if carried else "NULL"
    with stages.opened(given=pa.table(given), **job.tables()) as stage:
        stage.put(told=stage.fetch(queries.call("_dbaudit_job", job.name)).append_column("header", [[told]]))
        source = f"WITH points AS NOT MATERIALIZED (SELECT *, NULL AS original, {kept}::VARCHAR[] AS kept FROM given)"
        real = queries.call("_dbaudit_real_rows", job.name, "points", "told")
        rows = stage.fetch(f"{source} SELECT * EXCLUDE (vals, original) {real}")
    if not np.array_equal(rows["row_number"].to_numpy(), row_numbers):
        rows = rows.sort_by("row_number")
    place = rows.column_names.index("tag") + 1
    return rows.add_column(place, "original", original).add_column(place, "vals", vals)


def tagged_reference(job: Job[OutlierPlan], values: Floats) -> pa.Table:
    """Rows of dbaudit_rows. They have no id, since none is ever in a result."""
    given = pa.table({"row_number": job.plan.rows + 1 + np.arange(len(values)), "vals": matrices.as_lists(values)})
    with stages.opened(given=given, **job.tables()) as stage:
        return stage.fetch(queries.call("_dbaudit_reference_rows", job.name, "given"))


def result(job: Job[OutlierPlan], rows: pa.Table, told: dict[str, Any]) -> pa.Table:
    """Rows of a snapshot with the source's own names, types and units."""
    mined_columns = job.plan.columns
    with stages.opened(rows=rows) as stage:
        names, types = f"{queries.literal(mined_columns.names)}::VARCHAR[]", queries.literal(mined_columns.types)
        mined = stage.one(f"SELECT _dbaudit_spread({names}, {types}) AS sql")["sql"]
        cells = {
            name: f"kept[{at + 1}]::{stage.known_type(kind)} AS {queries.quote(name)}"
            for at, (name, kind) in enumerate(zip(told["kept"], told["kept_types"], strict=True))
        }
        single = f"id::{stage.known_type(told['id_type'])} AS {queries.quote(told['ids'][0])}"
        ids = [cells.pop(name) for name in told["ids"]] if len(told["ids"]) > 1 else [single]
        listed = ", ".join(filter(None, [*ids, mined, *cells.values()]))
        return stage.fetch(f"SELECT {listed} FROM (SELECT id, kept, coalesce(original, vals) AS vals FROM rows)")
