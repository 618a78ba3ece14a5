"""An outlier job's rows: tagging the source, and getting them back to audit an answer."""

import json
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
import pyarrow as pa

from dbaudit import calls, macros
from dbaudit.arrays import Floats, Ints
from dbaudit.io import columns, files, outputs, sources
from dbaudit.io.selection import Rows
from dbaudit.ledger import folders
from dbaudit.ledger.job import Job
from dbaudit.outliers import counting, points
from dbaudit.outliers.layout import Layout
from dbaudit.outliers.scaling import Scaling

_CELLS = 1 << 24


class Snapshot(folders.Parcel, Protocol):
    """Every row that was sent, in the columns of dbaudit_rows."""

    decoys: pa.Table

    def stored(self) -> pa.Table:
        """All the rows, for a ledger that is to hold them."""

    def counter(self, d: float, min_far: int) -> counting.Counter: ...

    def take(self, rows: Ints) -> pa.Table: ...

    def with_tags(self, tags: pa.ChunkedArray) -> pa.Table:
        """The decoys, and at least the rows that have these tags."""


class InMemory:
    def __init__(self, rows: pa.Table, real: int) -> None:
        self.rows = rows if np.array_equal(rows["nonce"], np.arange(1, rows.num_rows + 1)) else rows.sort_by("nonce")
        self.decoys = self.rows[real:]

    def stored(self) -> pa.Table:
        return self.rows

    def counter(self, d: float, min_far: int) -> counting.Counter:
        values = points.from_lists(self.rows["vals"])
        self.rows = columns.replaced(self.rows, "vals", points.as_lists(values))  # so that there is one copy
        return counting.InMemory(values, d, min_far)

    def take(self, rows: Ints) -> pa.Table:
        wanted = np.zeros(self.rows.num_rows, np.bool_)
        wanted[rows] = True
        return self.rows.filter(wanted)  # `take` would first copy every column into one piece

    def with_tags(self, tags: pa.ChunkedArray) -> pa.Table:
        return self.rows

    def keep(self, place: Path) -> None:
        outputs.write(self.rows[: len(self.rows) - len(self.decoys)], place / "part-0.parquet")

    def head(self, job: Job, rows: int) -> pa.Table:
        return head(job, self.rows, rows)

    def write(self, job: Job, path: Path) -> None:
        write(job, self.rows, path)


def head(job: Job, rows: pa.Table, size: int) -> pa.Table:
    with job.staged(dbaudit_rows=rows) as stage:
        return stage.fetch(f"{outbox(job)} LIMIT {size}")


def write(job: Job, rows: pa.Table, path: Path) -> None:
    """A range of tags at a time, so that no sorted copy of the whole is held."""
    ranges = len(rows) * (len(job.spec["columns"]) + 6) // _CELLS + 1
    with job.staged(dbaudit_rows=rows) as stage:
        places = (
            stage.fetch(f"SELECT ({range_of(ranges)})::SMALLINT FROM dbaudit_rows")[0].to_numpy()
            if ranges > 1
            else None
        )

        def piece(number: int) -> pa.Table:
            stage.put(
                dbaudit_rows=rows
                if places is None
                else rows.select(["job", "kind", "tag", "vals"]).filter(places == number)
            )
            return stage.fetch(outbox(job))

        folders.write_data(job, map(piece, range(ranges)), path)


def range_of(ranges: int) -> str:
    """SQL for which of so many equal ranges a tag is in, by the digits after the job's own."""
    return f"('0x' || (tag::VARCHAR)[10:13])::BIGINT * {ranges} // 65536"


def canonical(tags: pa.ChunkedArray) -> pa.Array:
    """The tags in an answer, spelt as a snapshot has them."""
    with macros.stage(given=pa.table({"tag": tags})) as stage:
        return stage.fetch("SELECT TRY_CAST(trim(tag::VARCHAR) AS UUID)::VARCHAR FROM given")[0].combine_chunks()


def outbox(job: Job) -> str:
    """The query for the data that leaves. Narrow types are widened, so a provider's sums cannot wrap or round."""
    types = ["BIGINT" if "INT" in name or name == "BOOLEAN" else "DOUBLE" for name in job.spec["types"]]
    return macros.call("dbaudit_outbox", job.name, job.spec["columns"], types=types)


def with_totals(job: Job, tables: dict[str, pa.Table]) -> Job:
    """With the number of decoys, which a job planned in SQL cannot record."""
    if "sent" in job.spec:
        return job
    with macros.stage(**tables, **job.tables()) as stage:
        return with_decoys(
            job, **stage.one("SELECT far_decoys, near_decoys " + macros.call("dbaudit_tagged_job", job.name))
        )


def with_decoys(job: Job, far_decoys: int, near_decoys: int) -> Job:
    return job.with_facts(
        sent=job.spec["rows"] + far_decoys + near_decoys, far_decoys=far_decoys, near_decoys=near_decoys
    )


def header(table: pa.Table, layout: Layout, dropped: pa.Table) -> str:
    """What the first row says of the columns that are stored as text."""
    carried = _carried(layout)
    with macros.stage(source=table[:0]) as stage:
        types = dict(zip(table.column_names, map(str, stage.con.view("source").types), strict=True))
    described = {"ids": layout.ids, "id_type": types[layout.ids[0]], "dropped": points.id_list(dropped)}
    return json.dumps(described | {"kept": carried, "kept_types": [types[name] for name in carried]}, default=str)


def _carried(layout: Layout) -> list[str]:
    return layout.kept + (layout.ids if len(layout.ids) > 1 else [])


def tagged(job: Job, table: pa.Table, layout: Layout, values: Floats, nonces: Ints, told: str) -> pa.Table:
    """What dbaudit_tag returns for some rows of the source, which are checked already. It shares `values`."""
    size, vals, carried = len(values), points.as_lists(values), _carried(layout)
    given = {"nonce": nonces, "vals": vals, "id": points.joined(table.select(layout.ids), table.schema)}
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
        original = points.as_lists(points.matrix(Rows(table), layout, every=True, gaps=True)[0], gaps=True)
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


def of_points(job: Job, data: points.Points, decoys: pa.Table) -> InMemory:
    told = header(data.table, data.layout, data.dropped)
    real = tagged(job, data.table, data.layout, data.values, np.arange(1, data.size + 1), told)
    return InMemory(pa.concat_tables([real, decoys.cast(real.schema)]), data.size)


def restore(job: Job, tables: dict[str, pa.Table], source: sources.Source, con: sources.Connection | None) -> Snapshot:
    """From the ledger's `tables`, which are used up, and from the source again if the job keeps no snapshot."""
    spec, rows = job.spec, tables.pop("dbaudit_rows")
    if job.parquet and calls.on_spark(usually=spec["on_spark"]):
        return cast(Snapshot, calls.spark("outlier_snapshots").restore(job, job.snapshot_at(source), rows))
    if job.parquet:
        rows = pa.concat_tables([real := files.read(job.snapshot_at(source)), rows.cast(real.schema)])
    job.require_held(rows.num_rows + spec["rows"] * job.rereads)
    if not job.rereads:
        return InMemory(rows, spec["rows"])
    data = points.read(*job.origin(source, con), job=True, by_id=True, frozen=Scaling(**spec["scaling"]))
    job.require_unchanged(data.digest())
    return of_points(job, data, rows)


def described(snapshot: Snapshot) -> dict[str, Any]:
    return dict(json.loads(snapshot.take(np.zeros(1, np.int64))["header"][0].as_py()))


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
