"""An itemset job's baskets: masking the source, and getting them back to audit an answer."""

from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa

from dbaudit import macros
from dbaudit.arrays import Ints
from dbaudit.io import sources
from dbaudit.itemsets import baskets, forms
from dbaudit.itemsets.baskets import Baskets, Counted
from dbaudit.itemsets.kernels import sets
from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.ledger import folders
from dbaudit.ledger.job import Job


class Snapshot(folders.Parcel, Protocol):
    """Every basket that was sent."""

    items: pa.Table  # the job's rows of dbaudit_items

    def stored(self) -> pa.Table:
        """The rows of dbaudit_baskets that the ledger is to hold."""

    def totals(self) -> tuple[int, int]:
        """How many baskets there are, and tokens in them."""

    def counted(self) -> tuple[Counted, Counted]:
        """All the baskets, and the fake ones in the same codes."""


class InMemory:
    def __init__(self, items: pa.Table, rows: pa.Table) -> None:
        self.items, self.rows = items, rows

    def stored(self) -> pa.Table:
        return self.rows

    def totals(self) -> tuple[int, int]:
        return self.rows.num_rows, sum(len(chunk.flatten()) for chunk in self.rows["items"].chunks)

    def counted(self) -> tuple[Counted, Counted]:
        sent = baskets.of_lists(self.rows["items"])
        return sent, sent.with_sets(sent.sets.take(np.flatnonzero(self.rows["fake"])))

    def digest(self) -> str:
        with macros.stage(sent=self.rows.select(["items"])) as stage:
            return macros.digest_of([stage.sums("sent")])

    def head(self, job: Job, rows: int) -> pa.Table:
        with macros.stage(dbaudit_baskets=self.rows, **job.tables()) as stage:
            stage.assume_whole()
            return stage.fetch(f"{macros.call('dbaudit_outbox', job.name)} LIMIT {rows}")

    def write(self, job: Job, path: Path) -> None:
        with macros.stage(dbaudit_baskets=self.rows, **job.tables()) as stage:
            stage.assume_whole()
            folders.write_data(stage, job, macros.call("dbaudit_outbox", job.name), path)


def masked(job: Job, items: pa.Table, coded: Sets, nonces: Ints) -> pa.Table:
    """Rows of dbaudit_baskets for some real baskets."""
    given = pa.table({"nonce": nonces, "items": baskets.as_chunks(coded)})
    with macros.stage(coded=given, dbaudit_items=items, **job.tables()) as stage:
        return stage.fetch(macros.call("dbaudit_mask_coded", job.name, "coded"))


def fakes(job: Job, items: pa.Table, part: int = 0, parts: int = 1) -> pa.Table:
    with macros.stage(dbaudit_items=items, **job.tables()) as stage:
        return stage.fetch(macros.call("dbaudit_fake_baskets", job.name, part, parts))


def of_baskets(job: Job, items: pa.Table, data: Baskets, fake: pa.Table) -> InMemory:
    nonces = np.arange(data.size)
    if job.rereads and job.spec["scheme"] == "one-to-n":  # its draws must not depend on the source's order
        with macros.stage(
            coded=pa.table({"line": nonces, "items": baskets.as_chunks(sets.in_order(data.sets))})
        ) as stage:
            nonces = np.argsort(stage.fetch("SELECT line FROM coded ORDER BY items")[0])
    real = masked(job, items, data.sets, nonces)
    return InMemory(items, pa.concat_tables([real, fake.cast(real.schema)]))


def with_totals(job: Job, tables: dict[str, pa.Table]) -> Job:
    """With the size of what was sent, which a job planned in SQL cannot record."""
    if "sent" in job.spec:
        return job
    with macros.stage(**tables, **job.tables()) as stage:
        stage.one(macros.call("dbaudit_masked_job", job.name))
    return measured(job, InMemory(tables["dbaudit_items"], tables["dbaudit_baskets"]))


def measured(job: Job, snapshot: Snapshot) -> Job:
    size, entries = snapshot.totals()
    return job.with_facts(sent=size, entries_sent=entries)


def restore(job: Job, tables: dict[str, pa.Table], source: sources.Source, con: sources.Connection | None) -> Snapshot:
    """From the ledger's `tables`, which are used up, and from the source again if the job keeps no snapshot."""
    items, rows = tables.pop("dbaudit_items"), tables.pop("dbaudit_baskets")
    job.require_held(rows.num_rows + job.spec["baskets"] * job.rereads)
    if not job.rereads:
        return InMemory(items, rows)
    data = baskets.encode(forms.read(*job.origin(source, con)))
    job.require_unchanged(data.digest())
    held = of_baskets(job, items, data, rows)
    job.require_unchanged(held.digest(), "sent_digest")
    return held
