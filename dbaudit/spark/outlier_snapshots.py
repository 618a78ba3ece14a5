"""An outlier job's rows on a cluster. The real ones are Parquet files, and the decoys stay in the ledger."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.ledger.job import Job
from dbaudit.outliers import matrices, snapshots, tagging
from dbaudit.runtime.arrays import Ints
from dbaudit.spark import counting, parts, sources
from dbaudit.spark.blocks import Blocks


@dataclass
class SentRowsOnSpark:
    job: Job
    real: Blocks[pa.Table]
    decoys: pa.Table
    place: Path | None = None

    def _rows(self, names: list[str] | None = None) -> Blocks[pa.Table]:
        """Every row that was sent, once the real ones are kept. The decoys come last."""
        assert self.place
        spans, decoys = sources.spans(self.place), self.decoys
        return Blocks.of([*spans, None][: len(spans) + bool(len(decoys))]).then(
            lambda _, span: sources.load(span, names) if span else decoys.select(names or decoys.column_names)
        )

    def keep(self, place: Path) -> None:
        parts.keep(self.real, place)
        self.place = place

    def counter(self, d: float, min_far: int) -> counting.SparkCounter:
        stretches = self._rows(["row_number", "vals"]).then(
            lambda _, rows: counting.Stretch(rows["row_number"][0].as_py() - 1, matrices.from_lists(rows["vals"]))
        )
        return counting.SparkCounter(stretches, self.job.spec["sent"], len(self.job.spec["columns"]), d, min_far)

    def take(self, rows: Ints) -> pa.Table:
        return _joined(
            self._rows().gather(lambda x: x.take(counting.among(rows, x["row_number"][0].as_py() - 1, len(x))))
        )

    def with_tags(self, tags: pa.ChunkedArray) -> pa.Table:
        named = tagging.canonical(tags)
        return _joined(
            self._rows().gather(lambda x: x.filter(pc.or_(pc.is_in(x["tag"], named), pc.not_equal(x["kind"], "real"))))
        )

    def head(self, job: Job, rows: int) -> pa.Table:
        firsts = self.real.gather(lambda block: block.take(pc.bottom_k_unstable(block["tag"], rows)))
        return snapshots.head(job, _joined(firsts), rows)

    def write(self, job: Job, path: Path) -> None:
        """Part files in the order of the tags, as a single file would be."""
        rows = self._rows()
        hands = rows.partitions
        parts.deal(rows, snapshots.range_of(hands), path, partial(snapshots.write, job, parts=hands))


def _joined(found: dict[int, pa.Table]) -> pa.Table:
    return parts.joined(found.values())


def restore(job: Job, place: Path, decoys: pa.Table) -> SentRowsOnSpark:
    job.require_held(sources.rows_in(place) + len(decoys))
    return SentRowsOnSpark(job, sources.stored(place), decoys, place)
