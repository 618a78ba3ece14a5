"""An itemset job's baskets: masking the source, and getting them back to audit an answer."""

from itertools import chain
from pathlib import Path
from typing import Protocol, cast

import numpy as np
import pyarrow as pa

from dbaudit.database import digests, queries, stages
from dbaudit.io import files, outputs, sources
from dbaudit.itemsets import baskets, reading
from dbaudit.itemsets.baskets import Baskets, Counted
from dbaudit.itemsets.kernels import sets
from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.ledger import job_folder
from dbaudit.ledger.job import Job
from dbaudit.runtime import engines
from dbaudit.runtime.arrays import Ints


class SentBaskets(job_folder.Parcel, Protocol):
    """Every basket that was sent."""

    items: pa.Table  # the job's rows of dbaudit_items

    def totals(self) -> tuple[int, int]:
        """How many baskets there are, and tokens in them."""

    def counted(self) -> tuple[Counted, Counted]:
        """All the baskets, and the fake ones in the same codes."""


class SentBasketsInMemory:
    def __init__(self, items: pa.Table, rows: pa.Table) -> None:
        self.items, self.rows = items, rows

    def totals(self) -> tuple[int, int]:
        return totals(self.rows)

    def counted(self) -> tuple[Counted, Counted]:
        sent = baskets.of_lists(self.rows["items"])
        return sent, sent.with_sets(sent.sets.take(np.flatnonzero(self.rows["fake"])))

    def keep(self, place: Path) -> None:
        outputs.write(self.rows, place / "part-0.parquet")

    def head(self, job: Job, rows: int) -> pa.Table:
        return head(job, self.rows, rows)

    def write(self, job: Job, path: Path) -> None:
        write(job, self.rows, path)


def totals(rows: pa.Table) -> tuple[int, int]:
    return rows.num_rows, sum(len(chunk.flatten()) for chunk in rows["items"].chunks)


def head(job: Job, rows: pa.Table, size: int) -> pa.Table:
    with job.staged(dbaudit_baskets=rows) as stage:
        return stage.fetch(f"{queries.call('_dbaudit_basket_outbox', job.name)} LIMIT {size}")


def write(job: Job, rows: pa.Table, path: Path) -> None:
    with job.staged(dbaudit_baskets=rows) as stage:
        sent = stage.con.sql(queries.call("_dbaudit_basket_outbox", job.name)).to_arrow_reader(1 << 19)
        pieces = chain([sent.schema.empty_table()], map(pa.table, sent))
        job_folder.write_data(job, pieces, path)


def masked(job: Job, items: pa.Table, coded: Sets, row_numbers: Ints) -> pa.Table:
    """Rows of dbaudit_baskets for some real baskets."""
    given = pa.table({"row_number": row_numbers, "items": baskets.as_chunks(coded)})
    with job.staged(coded=given, dbaudit_items=items) as stage:
        return stage.fetch(queries.call("_dbaudit_mask_coded", job.name, "coded"))


def fakes(job: Job, items: pa.Table, part: int = 0, parts: int = 1) -> pa.Table:
    with job.staged(dbaudit_items=items) as stage:
        return stage.fetch(queries.call("_dbaudit_fake_baskets", job.name, part, parts))


def digest(rows: pa.Table) -> str:
    return digests.digest_of([digests.sums(rows.select(["items"]))])


def of_baskets(job: Job, items: pa.Table, data: Counted) -> SentBaskets:
    if isinstance(data, Baskets):
        return _in_memory(job, items, data, fakes(job, items))
    return cast(SentBaskets, engines.spark("itemset_snapshots").of_baskets(job, items, data))


def _in_memory(job: Job, items: pa.Table, data: Baskets, fake: pa.Table) -> SentBasketsInMemory:
    row_numbers = np.arange(data.size)
    if job.rereads and job.spec["scheme"] == "one-to-n":  # its draws must not depend on the source's order
        with stages.opened(
            coded=pa.table({"line": row_numbers, "items": baskets.as_chunks(sets.in_order(data.sets))})
        ) as stage:
            row_numbers = np.argsort(stage.fetch("SELECT line FROM coded ORDER BY items")[0])
    real = masked(job, items, data.sets, row_numbers)
    return SentBasketsInMemory(items, pa.concat_tables([real, fake.cast(real.schema)]))


def with_totals(job: Job, tables: dict[str, pa.Table]) -> Job:
    if job.has_totals:
        return job
    with stages.opened(**tables, **job.tables()) as stage:
        stage.one(queries.call("_dbaudit_masked_job", job.name))
    return measured(job, SentBasketsInMemory(tables["dbaudit_items"], tables["dbaudit_baskets"]))


def measured(job: Job, snapshot: SentBaskets) -> Job:
    size, entries = snapshot.totals()
    return job.with_facts(sent=size, entries_sent=entries)


def restore(
    job: Job, tables: dict[str, pa.Table], source: sources.Source, con: sources.Connection | None
) -> SentBaskets:
    """From the ledger's `tables`, which are used up, and from the source again if the job keeps no snapshot."""
    items, rows = tables.pop("dbaudit_items"), tables.pop("dbaudit_baskets")
    if job.parquet and engines.on_spark(usually=job.spec["on_spark"]):
        return cast(SentBaskets, engines.spark("itemset_snapshots").restore(job, job.snapshot_at(source), items))
    if job.parquet:
        rows = files.read(job.snapshot_at(source))
    job.require_held(rows.num_rows + job.spec["baskets"] * job.rereads)
    if not job.rereads:
        return SentBasketsInMemory(items, rows)
    data = baskets.encode(reading.read(*job.origin(source, con)))
    job.require_unchanged(data.digest())
    held = _in_memory(job, items, data, rows)
    job.require_unchanged(digest(held.rows), "sent_digest")
    return held
