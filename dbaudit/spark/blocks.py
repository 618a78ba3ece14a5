"""Numbered Python values spread over a cluster: a table in blocks that the kernels can take whole.

A block crosses the JVM as one binary cell, so nothing is converted row by row. Steps added with `then` run again in
each pass. `kept` stores the blocks on the executors and cuts their lineage: a lost executor then fails the call, where
recomputing might silently number the rows in another order.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame

from dbaudit.database import stages
from dbaudit.errors import Error, NoRows
from dbaudit.runtime import threads
from dbaudit.spark import sessions

Block = TypeVar("Block")
Other = TypeVar("Other")
Numbered = Iterator[tuple[int, Block]]

FAN_IN = 16  # the most partial results that one task, or the driver, combines
_FOLLOWING = 1 << 48  # more than the number of any block of a source


@dataclass(frozen=True)
class Blocks(Generic[Block]):
    frame: DataFrame
    partitions: int
    opened: Callable[[Iterable[pa.RecordBatch]], Numbered[Block]]  # the blocks of one partition of the frame

    @classmethod
    def of(cls, items: Sequence[Block]) -> "Blocks[Block]":
        """Small values from the driver, a partition each."""
        frame = sessions.current().range(len(items), numPartitions=len(items))
        return cls(frame, len(items), lambda batches: ((n, items[n]) for b in batches for n in b[0].to_pylist()))

    def _through(self, step: Callable[[Numbered[Block]], Numbered[Other]]) -> "Blocks[Other]":
        opened = self.opened
        return Blocks(self.frame, self.partitions, lambda batches: step(opened(batches)))

    def then(self, work: Callable[[int, Block], Other]) -> "Blocks[Other]":
        """`work(number, block)` for each. A block for which it finds no rows is left out."""

        def step(blocks: Numbered[Block]) -> Numbered[Other]:
            for number, block in blocks:
                try:
                    yield number, work(number, block)
                except NoRows:
                    continue

        return self._through(step)

    def _packed(self) -> DataFrame:
        opened = self.opened

        def pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            context = TaskContext.get()
            try:
                with threads.limit(context.cpus() if context else None):
                    for number, block in opened(batches):
                        yield _cell(number, block)
            except Error as error:  # it travels to the driver as a block
                yield _cell(0, error)

        with sessions.translated():
            return self.frame.mapInArrow(pack, "number long, block binary")

    def followed_by(self, others: "Blocks[Block]") -> "Blocks[Block]":
        later = others._through(lambda blocks: ((_FOLLOWING + number, block) for number, block in blocks))
        with sessions.translated():
            return Blocks(self._packed().union(later._packed()), self.partitions + others.partitions, _unpacked)

    def kept(self) -> "Blocks[Block]":
        with sessions.translated():
            return Blocks(self._packed().localCheckpoint(eager=False), self.partitions, _unpacked)

    def gather(self, work: Callable[[Block], Other]) -> dict[int, Other]:
        """Something small from each block, in order."""
        with sessions.translated():
            cells = self.then(lambda _, block: work(block))._packed().toArrow()
        return dict(_unpacked(cells.sort_by("number").to_batches()))

    def reduce(self, work: Callable[[Block], Other], combine: Callable[[Other, Other], Other]) -> Other:
        """The same, combined on the cluster."""

        def fold(parts: Numbered[Other]) -> Numbered[Other]:
            for number, first in parts:
                yield number, reduce(combine, (part for _, part in parts), first)

        partial = self.then(lambda _, block: work(block))._through(fold)
        while partial.partitions > FAN_IN:
            fewer = -(-partial.partitions // FAN_IN)
            partial = Blocks(partial._packed().repartition(fewer), fewer, _unpacked)._through(fold)
        return reduce(combine, partial.gather(lambda part: part).values())

    def dealt(self, deal: Callable[[Block], Sequence[Other]], hands: int) -> "Blocks[list[Other]]":
        """Blocks 0 to `hands` - 1, each with its part of every block, in order."""

        def split(blocks: Numbered[Block]) -> Numbered[tuple[int, Other]]:
            return ((hand, (number, part)) for number, block in blocks for hand, part in enumerate(deal(block)))

        def regroup(batches: Iterable[pa.RecordBatch]) -> Numbered[list[Other]]:
            found: dict[int, dict[int, Other]] = {}
            for hand, (number, part) in _unpacked(batches):
                found.setdefault(hand, {})[number] = part
            return ((hand, [parts[number] for number in sorted(parts)]) for hand, parts in found.items())

        packed = self._through(split)._packed()
        return Blocks(packed.repartitionById(hands, packed["number"].cast("int")), hands, regroup)


def _cell(number: int, block: object) -> pa.RecordBatch:
    return pa.record_batch({"number": [number], "block": pa.array([pickle.dumps(block, 5)], pa.binary())})


def _unpacked(batches: Iterable[pa.RecordBatch]) -> Numbered[Any]:
    for batch in batches:
        for number, cell in zip(batch["number"].to_pylist(), batch["block"], strict=True):
            if isinstance(block := pickle.loads(cell.as_buffer()), Error):
                raise block
            yield number, block


def cut(table: pa.Table, hand: str, hands: int) -> list[pa.Table]:
    """A table's rows by the value of the SQL expression `hand`, which is from 0 to `hands` - 1."""
    with stages.opened(given=table) as stage:
        places = stage.fetch(f"SELECT ({hand})::BIGINT FROM given")[0].to_numpy()
    table, order = table.combine_chunks(), np.argsort(places, kind="stable")
    return [table.take(rows) for rows in np.split(order, np.cumsum(np.bincount(places, minlength=hands))[:-1])]


def firsts(sizes: dict[int, int]) -> dict[int, int]:
    """Each block's first row, counting from 0."""
    return dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
