"""An outlier job's rows: sending them, and getting them back to audit an answer."""

import json
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import queries, stages
from dbaudit.io import columns, files, outputs, sources, texts
from dbaudit.ledger import job_folder, migrations
from dbaudit.ledger.job import Job
from dbaudit.ledger.spec import InFiles, InLedger, InSource
from dbaudit.ledger.tasks import Sent, Tables
from dbaudit.outliers import counting, matrices, points
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.plans import OutlierPlan
from dbaudit.outliers.spaces import Grouped, Searchable, Space
from dbaudit.outliers.tagging import canonical, header, tagged, tagged_reference
from dbaudit.runtime import engines, randomness, threads
from dbaudit.runtime.arrays import Floats, Ints

_CELLS = 1 << 24


class SentRows(Sent, Protocol):
    """Every row that was sent, in the columns of dbaudit_rows."""

    decoys: pa.Table  # or the rows of the reference, if the ledger holds them

    @property
    def job(self) -> Job[OutlierPlan]: ...

    def counter(self, radius: Radius) -> counting.Counter: ...

    def space(self) -> Searchable:
        """The rows of a job that has no decoys."""

    def take(self, rows: Ints) -> pa.Table:
        """These rows, in ascending order."""

    def places(self, tags: pa.ChunkedArray) -> Ints:
        """The row that has each of an answer's tags, or -1."""

    def with_tags(self, tags: pa.ChunkedArray) -> pa.Table:
        """The decoys, and at least the rows that have these tags."""


class SentRowsInMemory:
    def __init__(self, job: Job[OutlierPlan], rows: pa.Table) -> None:
        in_order = np.array_equal(rows["row_number"], np.arange(1, rows.num_rows + 1))
        self.job, self.rows = job, rows if in_order else rows.sort_by("row_number")
        self.decoys = self.rows[job.plan.rows :]

    def counter(self, radius: Radius) -> counting.Counter:
        return counting.IndexCounter(self.values(), radius)

    def space(self) -> Space:
        return space_of(self)

    def places(self, tags: pa.ChunkedArray) -> Ints:
        return places_of(canonical(tags), self.rows)

    def values(self) -> Floats:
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
        return values

    def take(self, rows: Ints) -> pa.Table:
        wanted = np.zeros(self.rows.num_rows, np.bool_)
        wanted[rows] = True
        return self.rows.filter(wanted)  # `take` would first copy every column into one piece

    def with_tags(self, tags: pa.ChunkedArray) -> pa.Table:
        return self.rows

    def keep(self, place: Path) -> None:
        outputs.write(self.rows[: self.job.plan.rows], place / "part-0.parquet")

    def for_ledger(self) -> Tables:
        return {"dbaudit_rows": self.rows if isinstance(self.job.spec.storage, InLedger) else self.decoys}

    def head(self, rows: int) -> pa.Table:
        return head(self.job, self.rows, rows)

    def write(self, path: Path) -> None:
        write(self.job, self.rows, path)


def places_of(tags: pa.Array, rows: pa.Table) -> Ints:
    """The place among some rows of each of these canonical tags, or -1."""
    return np.asarray(pc.index_in(tags, texts.of(columns.plain(rows["tag"])).combine_chunks()).fill_null(-1), np.int64)


def head(job: Job[OutlierPlan], rows: pa.Table, size: int) -> pa.Table:
    with stages.opened(dbaudit_rows=rows, **job.tables()) as stage:
        return stage.fetch(f"{outbox(job)} LIMIT {size}")


def write(job: Job[OutlierPlan], rows: pa.Table, path: Path, parts: int = 1) -> None:
    """A range of tags at a time, so that no sorted copy of the whole is held. `rows` is one of so many ranges."""
    ranges = len(rows) * (len(job.plan.coordinates.names) + 6) // _CELLS + 1
    with stages.opened(dbaudit_rows=rows, **job.tables()) as stage:
        query = f"SELECT ({range_of(parts * ranges)} % {ranges})::SMALLINT FROM dbaudit_rows"
        places = stage.fetch(query)[0].to_numpy() if ranges > 1 else None
        sent = rows.select(["job", "kind", "tag", "vals"])

        def piece(number: int) -> pa.Table:
            stage.put(dbaudit_rows=rows if places is None else sent.filter(places == number))
            return stage.fetch(outbox(job))

        job_folder.write_data(job.spec.data_format, map(piece, range(ranges)), path)


def range_of(ranges: int) -> str:
    """SQL for which of so many equal ranges a tag is in, by the digits after the job's own."""
    return f"('0x' || (tag::VARCHAR)[10:13])::BIGINT * {ranges} // 65536"


def outbox(job: Job[OutlierPlan]) -> str:
    """The query for the data that leaves. Plain columns are widened, so a provider's sums cannot wrap or round."""
    sent = job.plan.coordinates
    widened = ["BIGINT" if "INT" in name or name == "BOOLEAN" else "DOUBLE" for name in sent.types]
    return queries.call("_dbaudit_row_outbox", job.name, sent.names, sent.types if sent.owners else widened)


def with_totals(job: Job[OutlierPlan], tables: Tables) -> Job[OutlierPlan]:
    """A job that was planned in SQL does not record what it sent."""
    if job.spec.rows_sent is not None:
        return job
    with stages.opened(**tables, **job.tables()) as stage:
        stage.one(queries.call("_dbaudit_tagged_job", job.name))
    return with_decoys(job, tables["dbaudit_rows"])


def with_decoys(job: Job[OutlierPlan], rows: pa.Table) -> Job[OutlierPlan]:
    """The job, with a count of those among some rows of dbaudit_rows that are not the source's."""
    far, near, reference = (
        pc.sum(pc.equal(rows["kind"], kind), min_count=0).as_py() for kind in ("far", "near", "reference")
    )
    return job.with_plan(decoys=job.plan.decoys.but(far=far, near=near)).with_spec(
        rows_sent=job.plan.rows + far + near + reference
    )


def as_sent(plan: OutlierPlan, values: Floats, groups: Ints | None, is_reference: bool) -> Floats:
    """Some rows' coordinates, followed by their groups and by whether they are the reference's, if the job has such."""
    extra = [] if groups is None else [groups]
    extra += [np.full(len(values), is_reference)] if plan.reference_column else []
    return np.column_stack([values, *extra]) if extra else values


def of_points(job: Job[OutlierPlan], data: points.Points, decoys: pa.Table | None) -> SentRowsInMemory:
    """The groups get random numbers. The rows of a reference follow the source's, as decoys do in other jobs."""
    space, numbers = data.space, randomness.generator().permutation(len(data.space.own.sizes)) + 1

    def sent(side: Grouped) -> Floats:
        return as_sent(job.plan, side.values, numbers[side.groups] if data.layout.by else None, side is space.reference)

    told = header(data.table, data.layout, data.dropped)
    real = tagged(job, data.table, data.layout, sent(space.own), np.arange(1, data.size + 1), told)
    added = tagged_reference(job, sent(space.reference)) if space.reference else real[:0] if decoys is None else decoys
    return SentRowsInMemory(with_decoys(job, added), columns.stacked([real, added]))


def space_of(sent: SentRowsInMemory) -> Space:
    plan = sent.job.plan
    values, groups = sent.values(), None
    if plan.group_column:  # They are numbered as they first appear, as they were in the source.
        groups = np.asarray(pc.dictionary_encode(pa.array(values[:, len(plan.owners)])).indices, np.int64)
    sides = [slice(plan.rows), *[slice(plan.rows, None)] * bool(plan.reference_column)]
    kind = np.float32 if plan.coordinates.types[0] == "FLOAT" else np.float64
    return Space(
        *(
            Grouped.of(
                np.ascontiguousarray(values[side, : len(plan.owners)], kind), None if groups is None else groups[side]
            )
            for side in sides
        )
    )


def restore(job: Job[OutlierPlan], tables: Tables, source: sources.Source, con: sources.Connection | None) -> SentRows:
    """From the ledger's `tables` and, if the snapshot is not among them, from its files or from the source again."""
    job, rows = with_totals(job, tables), tables["dbaudit_rows"]
    plan, storage = job.plan, job.spec.storage
    if isinstance(storage, InSource) and plan.choices:
        job.require_held(len(rows) + plan.rows)
        again = job.source_again(storage, plan.choices, source, con)
        data = points.read(again, plan.choices, con, job=True, by_id=True, frozen=plan.scaling)
        job.require_unchanged(data.digest(), job.spec.source_digest)
        return of_points(job, data, rows)
    if isinstance(storage, InFiles):
        place = job.snapshot_folder(storage, source)
        if engines.on_spark(usually=storage.made_on_spark):
            return cast(SentRows, engines.spark("outlier_snapshots").restore(job, place, rows))
        rows = columns.stacked([migrations.upgraded_rows(files.read(place)), rows])
    job.require_held(len(rows))
    return SentRowsInMemory(job, rows)


def described(snapshot: SentRows) -> dict[str, Any]:
    return dict(json.loads(snapshot.take(np.zeros(1, np.int64))["header"][0].as_py()))
