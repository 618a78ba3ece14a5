"""An itemset job's baskets: masking the source, and getting them back to audit an answer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa

from dbaudit.database import digests, queries, stages
from dbaudit.io import columns, files, outputs, sources
from dbaudit.itemsets import baskets, reading
from dbaudit.itemsets.baskets import Baskets, Counted
from dbaudit.itemsets.kernels import sets
from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.itemsets.plans import ItemsetPlan
from dbaudit.ledger import job_folder
from dbaudit.ledger.job import Job
from dbaudit.ledger.spec import InFiles, InSource
from dbaudit.ledger.tasks import Tables
from dbaudit.runtime import engines
from dbaudit.runtime.arrays import Ints


@dataclass(frozen=True)
class SentBaskets(ABC):
    """Every basket that was sent. Each engine completes the protocol `Sent` of ledger/tasks.py."""

    job: Job[ItemsetPlan]
    items: pa.Table  # the job's rows of dbaudit_items

    @abstractmethod
    def totals(self) -> tuple[int, int]:
        """How many baskets there are, and how many tokens in them."""

    @abstractmethod
    def counted(self) -> tuple[Counted, Counted]:
        """All the baskets, and the fake ones in the same codes."""

    @abstractmethod
    def sample(self, every: int) -> pa.Table:
        """About one basket in so many. The real ones among them are those of the source's own sample."""

    @abstractmethod
    def head(self, rows: int) -> pa.Table: ...

    @abstractmethod
    def write(self, path: Path) -> None: ...

    @abstractmethod
    def keep(self, place: Path) -> None: ...

    def for_ledger(self) -> Tables:
        return {"dbaudit_items": self.items}


@dataclass(frozen=True)
class SentBasketsInMemory(SentBaskets):
    rows: pa.Table

    def totals(self) -> tuple[int, int]:
        return totals(self.rows)

    def counted(self) -> tuple[Counted, Counted]:
        return counted(self.rows)

    def sample(self, every: int) -> pa.Table:
        return sample(self.rows, every)

    def head(self, rows: int) -> pa.Table:
        return head(self.job, self.rows, rows)

    def write(self, path: Path) -> None:
        write(self.job, self.rows, path)

    def keep(self, place: Path) -> None:
        outputs.write(self.rows, place / "part-0.parquet")

    def for_ledger(self) -> Tables:
        storage = self.job.spec.storage
        if isinstance(storage, InFiles):
            return super().for_ledger()
        held = self.rows.filter(self.rows["fake"]) if isinstance(storage, InSource) else self.rows
        return super().for_ledger() | {"dbaudit_baskets": held}


def totals(rows: pa.Table) -> tuple[int, int]:
    return rows.num_rows, sum(len(chunk.flatten()) for chunk in rows["items"].chunks)


def counted(rows: pa.Table) -> tuple[Counted, Counted]:
    sent = baskets.of_lists(rows["items"])
    return sent, sent.with_sets(sent.sets.take(np.flatnonzero(rows["fake"])))


def sample(rows: pa.Table, every: int) -> pa.Table:
    return rows.select(["items"]).filter(baskets.picked(len(rows), every))


def head(job: Job[ItemsetPlan], rows: pa.Table, size: int) -> pa.Table:
    with stages.opened(dbaudit_baskets=rows) as stage:
        return stage.fetch(f"{queries.call('_dbaudit_basket_outbox', job.name)} LIMIT {size}")


def write(job: Job[ItemsetPlan], rows: pa.Table, path: Path) -> None:
    with stages.opened(dbaudit_baskets=rows) as stage:
        sent = stage.sql(queries.call("_dbaudit_basket_outbox", job.name)).to_arrow_reader(1 << 19)
        job_folder.write_data(job.spec.data_format, chain([sent.schema.empty_table()], map(pa.table, sent)), path)


def masked(job: Job[ItemsetPlan], items: pa.Table, coded: Sets, row_numbers: Ints) -> pa.Table:
    """Rows of dbaudit_baskets for some real baskets."""
    given = pa.table({"row_number": row_numbers, "items": baskets.as_chunks(coded)})
    with stages.opened(coded=given, dbaudit_items=items, **job.tables()) as stage:
        return stage.fetch(queries.call("_dbaudit_mask_coded", job.name, "coded"))


def fakes(job: Job[ItemsetPlan], items: pa.Table, part: int = 0, parts: int = 1) -> pa.Table:
    with stages.opened(dbaudit_items=items, **job.tables()) as stage:
        return stage.fetch(queries.call("_dbaudit_fake_baskets", job.name, part, parts))


def of_baskets(job: Job[ItemsetPlan], items: pa.Table, data: Counted) -> SentBaskets:
    """The source, masked. Its job has the totals."""
    if isinstance(data, Baskets):
        sent: SentBaskets = SentBasketsInMemory(job, items, rows := _all_masked(job, items, data, fakes(job, items)))
        job = job.with_plan(sent_digest=_digest(rows)) if isinstance(job.spec.storage, InSource) else job
    else:
        sent = engines.spark("itemset_snapshots").of_baskets(job, items, data)
    return replace(sent, job=_counting(job, *sent.totals()))


def _all_masked(job: Job[ItemsetPlan], items: pa.Table, data: Baskets, fake: pa.Table) -> pa.Table:
    row_numbers = np.arange(data.size)
    if (
        isinstance(job.spec.storage, InSource) and job.plan.mask.extra
    ):  # The draws must not depend on the source's order.
        with stages.opened(
            coded=pa.table({"line": row_numbers, "items": baskets.as_chunks(sets.in_order(data.sets))})
        ) as stage:
            row_numbers = np.argsort(stage.fetch("SELECT line FROM coded ORDER BY items")[0])
    return columns.stacked([masked(job, items, data.sets, row_numbers), fake])


def _digest(rows: pa.Table) -> str:
    return digests.digest_of([digests.sums(rows.select(["items"]))])


def _counting(job: Job[ItemsetPlan], size: int, entries: int) -> Job[ItemsetPlan]:
    return job.with_plan(entries_sent=entries).with_spec(rows_sent=size)


def with_totals(job: Job[ItemsetPlan], tables: Tables) -> Job[ItemsetPlan]:
    """A job that was planned in SQL does not record what it sent."""
    if job.spec.rows_sent is not None:
        return job
    with stages.opened(**tables, **job.tables()) as stage:
        stage.one(queries.call("_dbaudit_masked_job", job.name))
    return _counting(job, *totals(tables["dbaudit_baskets"]))


def restore(
    job: Job[ItemsetPlan], tables: Tables, source: sources.Source, con: sources.Connection | None
) -> SentBaskets:
    """From the ledger's `tables` and, if the snapshot is not among them, from its files or from the source again."""
    job, items, rows = with_totals(job, tables), tables["dbaudit_items"], tables["dbaudit_baskets"]
    plan, storage = job.plan, job.spec.storage
    if isinstance(storage, InSource) and plan.choices:
        job.require_held(len(rows) + plan.baskets)
        data = baskets.encode(reading.read(job.source_again(storage, plan.choices, source, con), plan.choices, con))
        job.require_unchanged(data.digest(), job.spec.source_digest)
        rows = _all_masked(job, items, data, rows)
        job.require_unchanged(_digest(rows), plan.sent_digest)
    elif isinstance(storage, InFiles):
        place = job.snapshot_folder(storage, source)
        if engines.on_spark(usually=storage.made_on_spark):
            return cast(SentBaskets, engines.spark("itemset_snapshots").restore(job, place, items))
        rows = files.read(place)
    job.require_held(len(rows))
    return SentBasketsInMemory(job, items, rows)
