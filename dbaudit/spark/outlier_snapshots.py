"""An outlier job's rows on a cluster. The real ones are Parquet files, and the decoys stay in the ledger."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dbaudit.io import columns
from dbaudit.ledger import migrations
from dbaudit.ledger.job import Job
from dbaudit.ledger.tasks import Tables
from dbaudit.outliers import matrices, snapshots, tagging
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.plans import OutlierPlan
from dbaudit.runtime.arrays import Ints
from dbaudit.spark import counting, parts, sources
from dbaudit.spark.blocks import Blocks


@dataclass
class SentRowsOnSpark:
    job: Job[OutlierPlan]
    real: Blocks[pa.Table]
    decoys: pa.Table
    place: Path | None = None

    def _rows(self, names: list[str] | None = None) -> Blocks[pa.Table]:
        """Every row that was sent, once the real ones are kept. The decoys come last."""
        assert self.place
        spans, decoys = sources.spans(self.place), self.decoys
        return Blocks.of([*spans, None][: len(spans) + bool(len(decoys))]).then(
            lambda _, span: _load(span, names) if span else decoys.select(names or decoys.column_names)
        )

    def keep(self, place: Path) -> None:
        parts.keep(self.real, place)
        self.place = place

    def counter(self, radius: Radius) -> counting.SparkCounter:
        plan = self.job.plan
        stretches = self._rows(["row_number", "vals"]).then(
            lambda _, rows: counting.Stretch(rows["row_number"][0].as_py() - 1, matrices.from_lists(rows["vals"]))
        )
        return counting.SparkCounter(stretches, plan.rows + len(self.decoys), len(plan.coordinates.names), radius)

    def take(self, rows: Ints) -> pa.Table:
        return _joined(
            self._rows().gather(lambda x: x.take(counting.among(rows, x["row_number"][0].as_py() - 1, len(x))))
        )

    def with_tags(self, tags: pa.ChunkedArray) -> pa.Table:
        named = tagging.canonical(tags)
        return _joined(
            self._rows().gather(lambda x: x.filter(pc.or_(pc.is_in(x["tag"], named), pc.not_equal(x["kind"], "real"))))
        )

    def for_ledger(self) -> Tables:
        return {"dbaudit_rows": self.decoys}

    def head(self, rows: int) -> pa.Table:
        firsts = self.real.gather(lambda block: block.take(pc.bottom_k_unstable(block["tag"], rows)))
        return snapshots.head(self.job, _joined(firsts), rows)

    def write(self, path: Path) -> None:
        """Part files in the order of the tags, as a single file would be."""
        rows = self._rows()
        hands = rows.partitions
        parts.deal(rows, snapshots.range_of(hands), path, partial(snapshots.write, self.job, parts=hands))


def _joined(found: dict[int, pa.Table]) -> pa.Table:
    return columns.stacked(found.values())


def _load(span: sources.Span, names: list[str] | None) -> pa.Table:
    wanted = names and [name for name in pq.read_schema(span.file).names if name in (*names, migrations.ROW_NUMBER_WAS)]
    return migrations.upgraded_rows(sources.load(span, wanted))


def restore(job: Job[OutlierPlan], place: Path, decoys: pa.Table) -> SentRowsOnSpark:
    job.require_held(sources.rows_in(place) + len(decoys))
    return SentRowsOnSpark(job, sources.stored(place), decoys, place)
