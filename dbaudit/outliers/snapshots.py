"""An outlier job's rows: sending them, and getting them back to audit an answer."""

import json
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
import pyarrow as pa

from dbaudit.database import queries, stages
from dbaudit.io import files, outputs, sources
from dbaudit.ledger import job_folder
from dbaudit.ledger.job import Job
from dbaudit.outliers import counting, matrices, points
from dbaudit.outliers.scaling import Scaling
from dbaudit.outliers.tagging import header, tagged
from dbaudit.runtime import engines, threads
from dbaudit.runtime.arrays import Ints

_CELLS = 1 << 24


class SentRows(job_folder.Parcel, Protocol):
    """Every row that was sent, in the columns of dbaudit_rows."""

    decoys: pa.Table

    def counter(self, d: float, min_far: int) -> counting.Counter: ...

    def take(self, rows: Ints) -> pa.Table: ...

    def with_tags(self, tags: pa.ChunkedArray) -> pa.Table:
        """The decoys, and at least the rows that have these tags."""


class SentRowsInMemory:
    def __init__(self, rows: pa.Table, real: int) -> None:
        self.rows = (
            rows if np.array_equal(rows["row_number"], np.arange(1, rows.num_rows + 1)) else rows.sort_by("row_number")
        )
        self.decoys = self.rows[real:]

    def counter(self, d: float, min_far: int) -> counting.Counter:
        """The values move into one matrix. DuckDB frees a batch only as a whole, so its other columns move too."""
        values = np.empty((len(self.rows), len(self.rows["vals"][0])))
        batches = {batch["row_number"][0].as_py() - 1: batch for batch in self.rows.to_batches() if len(batch)}
        del self.rows

        def move(start: int) -> pa.RecordBatch:
            batch = batches.pop(start)
            values[start : start + len(batch)] = np.reshape(batch["vals"].flatten(), (len(batch), -1))
            return pa.concat_batches([batch.drop_columns(["vals"])])

        others = pa.Table.from_batches(threads.run(move, list(batches)))
        self.rows = others.append_column("vals", matrices.as_lists(values))
        return counting.IndexCounter(values, d, min_far)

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


def write(job: Job, rows: pa.Table, path: Path, parts: int = 1) -> None:
    """A range of tags at a time, so that no sorted copy of the whole is held. `rows` is one of so many ranges."""
    ranges = len(rows) * (len(job.spec["columns"]) + 6) // _CELLS + 1
    with job.staged(dbaudit_rows=rows) as stage:
        query = f"SELECT ({range_of(parts * ranges)} % {ranges})::SMALLINT FROM dbaudit_rows"
        places = stage.fetch(query)[0].to_numpy() if ranges > 1 else None
        sent = rows.select(["job", "kind", "tag", "vals"])

        def piece(number: int) -> pa.Table:
            stage.put(dbaudit_rows=rows if places is None else sent.filter(places == number))
            return stage.fetch(outbox(job))

        job_folder.write_data(job, map(piece, range(ranges)), path)


def range_of(ranges: int) -> str:
    """SQL for which of so many equal ranges a tag is in, by the digits after the job's own."""
    return f"('0x' || (tag::VARCHAR)[10:13])::BIGINT * {ranges} // 65536"


def outbox(job: Job) -> str:
    """The query for the data that leaves. Narrow types are widened, so a provider's sums cannot wrap or round."""
    types = ["BIGINT" if "INT" in name or name == "BOOLEAN" else "DOUBLE" for name in job.spec["types"]]
    return queries.call("_dbaudit_row_outbox", job.name, job.spec["columns"], types)


def with_totals(job: Job, tables: dict[str, pa.Table]) -> Job:
    if job.has_totals:
        return job
    with stages.opened(**tables, **job.tables()) as stage:
        return with_decoys(
            job, **stage.one("SELECT far_decoys, near_decoys " + queries.call("_dbaudit_tagged_job", job.name))
        )


def with_decoys(job: Job, far_decoys: int, near_decoys: int) -> Job:
    return job.with_facts(
        sent=job.spec["rows"] + far_decoys + near_decoys, far_decoys=far_decoys, near_decoys=near_decoys
    )


def of_points(job: Job, data: points.Points, decoys: pa.Table) -> SentRowsInMemory:
    told = header(data.table, data.layout, data.dropped)
    real = tagged(job, data.table, data.layout, data.values, np.arange(1, data.size + 1), told)
    return SentRowsInMemory(pa.concat_tables([real, decoys.cast(real.schema)]), data.size)


def restore(job: Job, tables: dict[str, pa.Table], source: sources.Source, con: sources.Connection | None) -> SentRows:
    """From the ledger's `tables`, which are used up, and from the source again if the job keeps no snapshot."""
    spec, rows = job.spec, tables.pop("dbaudit_rows")
    if job.parquet and engines.on_spark(usually=spec["on_spark"]):
        return cast(SentRows, engines.spark("outlier_snapshots").restore(job, job.snapshot_at(source), rows))
    if job.parquet:
        rows = pa.concat_tables([real := files.read(job.snapshot_at(source)), rows.cast(real.schema)])
    job.require_held(rows.num_rows + spec["rows"] * job.rereads)
    if not job.rereads:
        return SentRowsInMemory(rows, spec["rows"])
    data = points.read(*job.origin(source, con), job=True, by_id=True, frozen=Scaling(**spec["scaling"]))
    job.require_unchanged(data.digest())
    return of_points(job, data, rows)


def described(snapshot: SentRows) -> dict[str, Any]:
    return dict(json.loads(snapshot.take(np.zeros(1, np.int64))["header"][0].as_py()))
