"""An itemset job's baskets on a cluster. They are Parquet files, and the item map stays in the ledger."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from dbaudit.io import columns
from dbaudit.itemsets import baskets, snapshots
from dbaudit.itemsets.baskets import Baskets, Counted
from dbaudit.itemsets.forms import Form
from dbaudit.itemsets.plans import ItemsetPlan
from dbaudit.ledger.job import Job
from dbaudit.spark import parts, sources
from dbaudit.spark.baskets import BasketsOnSpark, of_forms
from dbaudit.spark.blocks import Blocks, firsts


@dataclass(frozen=True)
class SentBasketsOnSpark(snapshots.SentBaskets):
    rows: Blocks[pa.Table]

    def totals(self) -> tuple[int, int]:
        sizes, entries = zip(*self.rows.gather(snapshots.totals).values(), strict=True)
        return sum(sizes), sum(entries)

    def counted(self) -> tuple[Counted, Counted]:
        sent = of_forms(self.rows.then(lambda _, rows: Form("lists", rows.select(["items"]), "items")), [])
        names = sent.names
        fakes = self.rows.then(lambda _, rows: baskets.of_lists(rows.filter(rows["fake"])["items"], names))
        sizes, supports = zip(*fakes.gather(lambda block: (block.size, block.supports)).values(), strict=True)
        return sent, replace(sent, blocks=fakes, sizes=list(sizes), supports=np.sum(supports, axis=0))

    def sample(self, every: int) -> pa.Table:
        return columns.stacked(self.rows.gather(partial(snapshots.sample, every=every)).values())

    def keep(self, place: Path) -> None:
        parts.keep(self.rows, place)

    def head(self, rows: int) -> pa.Table:
        return pa.concat_tables(self.rows.gather(partial(snapshots.head, self.job, size=rows)).values())[:rows]

    def write(self, path: Path) -> None:
        """Which part a basket is in depends on its tokens alone, as does its place there."""
        parts.deal(self.rows, f"hash(items) % {self.rows.partitions}", path, partial(snapshots.write, self.job))


def of_baskets(job: Job[ItemsetPlan], items: pa.Table, data: BasketsOnSpark) -> SentBasketsOnSpark:
    starts = firsts(dict(enumerate(data.sizes)))

    def mask(number: int, block: Baskets) -> pa.Table:
        real = snapshots.masked(job, items, block.sets, starts[number] + np.arange(block.size))
        return columns.stacked([real, snapshots.fakes(job, items, number, len(starts))])

    return SentBasketsOnSpark(job, items, data.blocks.then(mask).kept())


def restore(job: Job[ItemsetPlan], place: Path, items: pa.Table) -> SentBasketsOnSpark:
    job.require_held(sources.rows_in(place))
    return SentBasketsOnSpark(job, items, sources.stored(place))
