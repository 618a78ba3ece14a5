"""An outlier job's rows on a cluster. Decoys stay in the ledger, and the other rows are Parquet files."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dbaudit.errors import NoRows
from dbaudit.io import columns
from dbaudit.ledger import migrations
from dbaudit.ledger.job import Job
from dbaudit.ledger.tasks import Tables
from dbaudit.outliers import matrices, snapshots, tagging
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.plans import OutlierPlan
from dbaudit.outliers.spaces import Searchable
from dbaudit.runtime.arrays import Ints
from dbaudit.spark import counting, parts, sources, spaces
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

    def _stretches(self) -> Blocks[counting.Stretch]:
        return self._rows(["row_number", "vals"]).then(
            lambda _, rows: counting.Stretch(_first(rows), matrices.from_lists(rows["vals"]))
        )

    def counter(self, radius: Radius) -> counting.SparkCounter:
        plan = self.job.plan
        return counting.SparkCounter(
            self._stretches(), plan.rows + len(self.decoys), len(plan.coordinates.names), radius
        )

    def space(self) -> Searchable:
        """No block has rows of both the source and the reference."""
        plan, stretches = self.job.plan, self._stretches()
        rows, width = plan.rows, len(plan.owners)

        def labels(stretch: counting.Stretch) -> Ints:
            """The number that each row's group was sent with, from 1 on."""
            return np.asarray(stretch.values[:, width] if plan.group_column else np.ones(len(stretch.values)), np.int64)

        def census(stretch: counting.Stretch) -> tuple[bool, Ints, Ints]:
            held, first_rows, counts = np.unique(labels(stretch), return_index=True, return_counts=True)
            return stretch.first >= rows, held[np.argsort(first_rows)], counts[np.argsort(first_rows)]

        # Groups are numbered as they first appear, as they were in the source.
        seen = list(stretches.gather(census).values())
        in_order = pc.unique(np.concatenate([held for _, held, _ in seen])).to_numpy()
        numbers = np.zeros(in_order.max() + 1, np.int64)
        numbers[in_order] = np.arange(len(in_order))

        def side(is_reference: bool) -> spaces.Side:
            def own(_: int, x: counting.Stretch) -> counting.Stretch:
                if (x.first >= rows) != is_reference:
                    raise NoRows
                values = np.ascontiguousarray(x.values[:, :width])
                return counting.Stretch(x.first - rows * is_reference, values, numbers[labels(x)])

            held, counts = map(np.concatenate, zip(*(x[1:] for x in seen if x[0] == is_reference), strict=True))
            return spaces.Side(stretches.then(own), np.bincount(numbers[held], counts).astype(np.int64), width)

        return spaces.of([side(False), side(True)] if plan.reference_column else [side(False)])

    def take(self, rows: Ints) -> pa.Table:
        rows = np.unique(rows)
        return _joined(self._rows().gather(lambda x: x.take(counting.among(rows, _first(x), len(x)))))

    def places(self, tags: pa.ChunkedArray) -> Ints:
        named = tagging.canonical(tags)
        found = self._rows(["row_number", "tag"]).then(lambda _, x: (_first(x), snapshots.places_of(named, x)))
        return counting.located(found, len(named))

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


def _first(rows: pa.Table) -> int:
    return int(rows["row_number"][0].as_py()) - 1


def _joined(found: dict[int, pa.Table]) -> pa.Table:
    return columns.stacked(found.values())


def _load(span: sources.Span, names: list[str] | None) -> pa.Table:
    wanted = names and [name for name in pq.read_schema(span.file).names if name in (*names, migrations.ROW_NUMBER_WAS)]
    return migrations.upgraded_rows(sources.load(span, wanted))


def restore(job: Job[OutlierPlan], place: Path, decoys: pa.Table) -> SentRowsOnSpark:
    job.require_held(sources.rows_in(place) + len(decoys))
    return SentRowsOnSpark(job, sources.stored(place), decoys, place)
