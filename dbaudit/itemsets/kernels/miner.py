"""Runs the searches on all cores."""

from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from dbaudit import formulas
from dbaudit.itemsets.kernels import ordering, records, sets, sparse
from dbaudit.itemsets.kernels.records import ENTRIES, ITEMSETS, NO_ROOM, STOPPED, WRITTEN, Definition, Work
from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Int32s, Ints, Words

KINDS = ("all", "closed", "maximal")
FIRST_ROOM = 1 << 20  # numbers in each work table; a search that runs out starts again with more
ITEMS_PER_RESULT = 24  # with the limit on itemsets, this bounds memory when they are long
_SLAB = 1 << 17  # baskets that are laid out together, so that their rows stay in the cache
_PIECE = 1 << 16  # itemsets in one piece of an ordered result
_NO_PLACES = np.empty((0, 3), np.int32)

Piece = TypeVar("Piece")


class Wanted(NamedTuple):
    min_count: int
    kind: str
    max_length: int | None
    limit: int


class Batch(NamedTuple):
    records: Int32s
    itemsets: int
    entries: int


class Found(NamedTuple):
    """A result that is counted but not yet written out."""

    batches: list[Batch]
    max_length: int

    @classmethod
    def of(cls, itemsets: Sets, counts: Ints) -> "Found":
        """Itemsets that were found in another way, as records with no optional items."""
        heads = np.column_stack([counts, itemsets.lengths, np.zeros_like(counts)]).ravel()
        written = np.insert(itemsets.items, np.repeat(itemsets.starts[:-1], 3), heads.astype(np.int32))
        return cls([Batch(written, itemsets.size, len(itemsets.items))], int(itemsets.lengths.max(initial=0)))

    @property
    def size(self) -> int:
        return sum(batch.itemsets for batch in self.batches)

    def pieces(self, labels: Ints, finish: Callable[[Int32s, Ints, Ints], Piece]) -> list[Piece]:
        """`finish(starts, items, counts)` for each batch, with `labels[code]` for each item."""

        def expand(batch: Batch) -> Piece:
            written = _room(batch.itemsets, batch.entries)
            records.expand(batch.records, labels, self.max_length, _NO_PLACES, _NO_PLACES, *written)
            return finish(*written)

        return threads.run(expand, self.batches)

    def ordered_pieces(self, labels: Ints, baskets: int, finish: Callable[[Int32s, Ints, Ints], Piece]) -> list[Piece]:
        """The same, commonest first. Ties are in the order of their items, unless the result is large."""
        entries = sum(batch.entries for batch in self.batches)
        if formulas.is_fully_ordered(self.size):
            whole = Batch(np.concatenate([batch.records for batch in self.batches]), self.size, entries)
            itemsets, counts = self._replace(batches=[whole]).itemsets(len(labels))
            rows = ordering.as_lists(itemsets, counts.max(initial=0) - counts)
            itemsets = itemsets.take(rows)
            return [finish(itemsets.starts.astype(np.int32), labels.take(itemsets.items), counts[rows])]

        # The itemsets of a record share its count, so a counting sort of the records says where to write each.
        groups = np.zeros((1 << min(baskets, 2 * self.size).bit_length(), 3), np.int32)
        placed = [(batch.records, np.empty((batch.itemsets, 3), np.int32)) for batch in self.batches]
        for written, places in placed:
            records.tally(written, self.max_length, groups, places)
        used = np.flatnonzero(groups[:, 0])
        used = used[np.argsort(-groups[used, 0])]
        groups[used, 1:] = np.cumsum(groups[used, 1:], axis=0) - groups[used, 1:]
        starts, items, counts = _room(self.size, entries)
        threads.run(
            lambda each: records.expand(each[0], labels, self.max_length, groups, each[1], starts, items, counts),
            sorted(placed, key=lambda each: -len(each[1])),
        )

        def cut(span: tuple[int, int]) -> Piece:
            own = starts[span[0] : span[1] + 1]
            return finish(own - own[0], items[own[0] : own[-1]], counts[slice(*span)])

        return threads.run(cut, threads.spans(self.size, _PIECE))

    def itemsets(self, codes: int) -> tuple[Sets, Ints]:
        """All the itemsets, each with its codes ascending, and their counts."""
        pieces = self.pieces(
            np.arange(codes), lambda starts, items, counts: (np.diff(starts), items.astype(np.int32), counts)
        )
        lengths, items, counts = map(np.concatenate, zip(*pieces, strict=True))
        return Sets(sets.starts_of(lengths), items), counts


def _room(itemsets: int, entries: int) -> tuple[Int32s, Ints, Ints]:
    """Arrays for the starts, items and counts of so many itemsets.

    Arrow's allocator reuses large blocks, for which NumPy's would ask the system for fresh pages each time.
    """
    items, counts = (np.frombuffer(pa.allocate_buffer(8 * size), np.int64) for size in (entries, itemsets))
    return np.empty(itemsets + 1, np.int32), items, counts


def _work(items: int, room: int) -> Work:
    """Pages that are never touched cost nothing, so `room` can be generous."""
    return Work(
        fixed=np.empty(items, np.int32),
        free=np.empty(items, np.int32),
        records=np.empty(room, np.int32),
        totals=np.zeros(3, np.int64),
        counts=np.zeros(items, np.int32),
        recode=np.zeros(items, np.int32),
        tables=np.empty(room, np.int32),
        frames=np.empty((items + 1, 6), np.int64),
        bits=np.empty(room // 2, np.uint64),
        slots=np.empty((room // 16, 3), np.int64),
        levels=np.empty((items + 1, 6), np.int64),
    )


def _first_table(baskets: Sets, supports: Ints, order: Ints) -> tuple[Int32s, Words]:
    size, entries = len(order), int(supports[order].sum())
    if entries * sparse.DENSE >= size * baskets.size:
        slots, words = np.full(len(supports), -1, np.int32), -(-baskets.size // 64)
        slots[order] = np.arange(size)
        bits = np.zeros(size * words, np.uint64)
        sets.fill_bits(baskets, slots, words, bits)
        return np.concatenate([order, supports[order]]).astype(np.int32), bits
    bounds = 2 * size + 1 + sets.starts_of(supports[order])
    table, ends = np.empty(bounds[-1] + len(baskets.items) + baskets.size, np.int32), bounds[:-1].copy()
    table[:size], table[size : 2 * size + 1] = order, bounds
    for start, stop in threads.spans(baskets.size, max(_SLAB, len(supports))):
        slab = baskets if stop - start == baskets.size else baskets.run(start, stop)
        counts = supports if slab is baskets else np.bincount(slab.items, minlength=len(supports))
        rows = bounds[-1] + baskets.starts[start:stop] + np.arange(start, stop)
        sparse.lay_out(sets.transpose(slab, counts), order, rows, ends, table)
    return table, np.empty(0, np.uint64)


def search(baskets: Sets, supports: Ints, wanted: Wanted) -> Found | None:
    """The frequent itemsets, or None if they pass the limit. `supports` counts each item's baskets."""
    min_count, kind, max_length, limit = wanted
    frequent = np.flatnonzero(supports >= min_count)
    order = frequent[np.argsort(-supports[frequent], kind="stable")]
    size, stop = len(order), np.zeros(1, np.int64)
    goal = Definition(min_count, min(max_length or size, size), KINDS.index(kind), limit, stop)
    if not size:
        return Found([Batch(np.empty(0, np.int32), 0, 0)], 0)
    table, bits = _first_table(baskets, supports, order)
    idle: SimpleQueue[Work] = SimpleQueue()
    done: list[Batch] = []

    def run(span: tuple[int, int]) -> Batch | None:
        try:
            work = idle.get_nowait()
        except Empty:
            work = _work(size, FIRST_ROOM)
        left = goal._replace(limit=limit - sum(batch.itemsets for batch in done))
        while (status := sparse.search(left, work, table, size, *span, bits)) == NO_ROOM:
            if work.totals[WRITTEN] > ITEMS_PER_RESULT * max(limit, 1 << 20):
                break
            work = _work(size, 8 * len(work.records))
        if status in (STOPPED, NO_ROOM):
            stop[0] = 1
            return None
        done.append(
            batch := Batch(work.records[: work.totals[WRITTEN]].copy(), *work.totals[[ITEMSETS, ENTRIES]].tolist())
        )
        work.totals[:] = 0
        idle.put(work)
        return batch

    # Rare items have the most candidates, so they start first. The cut does not depend on the number of threads,
    # and so neither does the order of the result.
    spans = threads.spans(size, -(-size // (48 if len(baskets.items) > 100_000 else 16)))[::-1]
    batches = [batch for batch in threads.run(run, spans, "Counting itemsets", stop) if batch]
    found = Found(batches[::-1], goal.max_length)
    too_long = sum(batch.entries for batch in batches) > ITEMS_PER_RESULT * max(limit, 1 << 20)
    return None if stop[0] or found.size > limit or too_long else found
