"""outliers/spaces.py on a cluster. One table is searched block by block, and groups are dealt to partitions whole."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dbaudit.errors import InputError
from dbaudit.outliers.definitions import LARGEST, Radius, Top
from dbaudit.outliers.spaces import Grouped, Ranking, Searchable, Space
from dbaudit.runtime import randomness, threads
from dbaudit.runtime.arrays import Floats, Ints
from dbaudit.spark import counting, sources
from dbaudit.spark.blocks import Blocks
from dbaudit.spark.counting import SparkCounter, Stretch

LARGEST_GROUP = 1 << 30  # bytes; a block crosses the JVM as one array, which holds under 2 GiB

_EXPECTED, _MOST_SAMPLED = 10, 1 << 14  # top rows that the sample should hold, and its greatest size
_TINY = 1e-130  # Only values under this can differ by less than the least `d`.


class Side(NamedTuple):
    """The rows to judge, or those of the reference. Each side numbers its rows from 0."""

    stretches: Blocks[Stretch]
    sizes: Ints  # of the groups
    width: int

    @property
    def size(self) -> int:
        return int(self.sizes.sum())

    def counter(self, d: float = 1.0, min_far: int = 1) -> SparkCounter:
        return SparkCounter(self.stretches, self.size, self.width, Radius(d, min_far))


def of(sides: Sequence[Side]) -> Searchable:
    """The second side, if there is one, is the reference."""
    return GroupsOnSpark(*sides) if len(sides[0].sizes) > 1 else TableOnSpark(*sides)


@dataclass
class _Sides:
    own: Side
    reference: Side | None = None

    @property
    def size(self) -> int:
        return self.own.size

    @property
    def sizes(self) -> Ints:
        return self.own.sizes

    @property
    def reference_size(self) -> int:
        return self.reference.size if self.reference else 0

    def values(self, rows: Ints) -> Floats:
        return self.own.counter().values(rows)


class TableOnSpark(_Sides):
    """Rows that are all of one group, which may be of any size."""

    @property
    def groups(self) -> Ints:
        return np.broadcast_to(0, self.size)

    @property
    def _others(self) -> Side:
        return self.reference or self.own

    def outliers(self, radius: Radius) -> Ints:
        min_far = radius.far_rows(self._others.sizes, in_reference=bool(self.reference))
        counter = self._others.counter(radius.d, int(min_far[0]))
        return counter.outliers_of(self.own.counter()) if self.reference else counter.outliers()

    def top(self, top: Top) -> Ranking:
        wanted = int(top.counts(self.sizes)[0])
        rows = self._contenders(wanted, top.neighbours)
        squares = self.squares(rows, top.neighbours)
        best = np.lexsort((rows, -squares))[:wanted]
        return Ranking(rows[best], squares[best], np.arange(wanted) + 1)

    def _contenders(self, wanted: int, neighbours: int) -> Ints:
        """Rows among which the top ones surely are.

        The outliers at a distance `d` are the rows whose scores exceed it, so any `d` that has enough of them will do.
        A sample gives one that is almost surely a little under the cut, and it is lowered if it proves too high.
        """
        if neighbours + (not self.reference) > self._others.size:  # Every score is infinite.
            return np.arange(wanted)
        seen = min(math.ceil(self.size * min(_EXPECTED / wanted, 1 / 16)), _MOST_SAMPLED)
        sample = randomness.generator().choice(self.size, seen, replace=False)
        scores, expected = np.sqrt(np.sort(self.squares(sample, neighbours))[::-1]), wanted * seen / self.size
        rank = math.ceil(expected + 3 * math.sqrt(expected) + 2)
        while True:
            guess = scores[rank - 1] * (1 - 1e-9) if rank <= seen else 0.0
            rows = self.outliers(Radius(float(np.clip(guess, 1 / LARGEST, LARGEST)), neighbours=neighbours))
            if len(rows) >= wanted:
                return rows
            if guess <= 1 / LARGEST:  # The other rows score 0 and go by their order, unless `d` was too coarse to tell.
                return np.union1d(rows, np.arange(self.size if self._has_tiny_values() else wanted))
            rank *= 4

    def _has_tiny_values(self) -> bool:
        return any(
            side.stretches.reduce(lambda x: bool(np.any((x.values != 0) & (np.abs(x.values) < _TINY))), max)
            for side in filter(None, [self.own, self.reference])
        )

    def squares(self, rows: Ints, neighbours: int) -> Floats:
        counter, place = self._others.counter(), neighbours + (not self.reference)  # A row is its own nearest.
        return np.concatenate([[], *self._in_batches(rows, lambda some: counter.squares(some, place, counter.size))])

    def neighbours(self, rows: Ints, d: float) -> Ints:
        counter = self._others.counter(d)
        far = np.concatenate([np.empty((0, 3), np.int64), *self._in_batches(rows, counter.far_counts)])[:, 0]
        return np.asarray(counter.size - (not self.reference) - far)

    def deviations(self, rows: Ints) -> Floats:
        medians = self._others.counter().medians(self._others.size)["median"].to_numpy()
        return np.asarray(self.values(rows) - medians)

    def _in_batches(self, rows: Ints, work: Callable[[Floats], Any]) -> list[Any]:
        spans = threads.spans(len(rows), counting.CELLS // self.own.width)
        return [work(self.values(rows[start:stop])) for start, stop in spans]


class Hand(NamedTuple):
    """A run of whole groups."""

    rows: Ints  # the number of each of its own rows in the whole table, ascending
    space: Space


class GroupsOnSpark(_Sides):
    """Rows in groups, each of which fits in one block."""

    @cached_property
    def groups(self) -> Ints:
        return np.concatenate(list(self.own.stretches.gather(lambda x: np.asarray(x.groups)).values()))

    @cached_property
    def _hands(self) -> Blocks[Hand]:
        return dealt(list(filter(None, [self.own, self.reference]))).kept()

    def outliers(self, radius: Radius) -> Ints:
        return np.sort(np.concatenate(list(self._hands.gather(lambda x: x.rows[x.space.outliers(radius)]).values())))

    def top(self, top: Top) -> Ranking:
        def ranked(hand: Hand) -> Ranking:
            ranking = hand.space.top(top)
            return ranking._replace(rows=hand.rows[ranking.rows])

        return Ranking(*map(np.concatenate, zip(*self._hands.gather(ranked).values(), strict=True)))

    def squares(self, rows: Ints, neighbours: int) -> Floats:
        return self._asked(rows, lambda space, some: space.squares(some, neighbours))

    def neighbours(self, rows: Ints, d: float) -> Ints:
        return self._asked(rows, lambda space, some: space.neighbours(some, d))

    def deviations(self, rows: Ints) -> Floats:
        return self._asked(rows, Space.deviations)

    def _asked(self, rows: Ints, ask: Callable[[Space, Ints], np.ndarray]) -> np.ndarray:
        """An answer for each of these rows, from the hand that holds it."""

        def answered(hand: Hand) -> tuple[Ints, np.ndarray]:
            places = np.flatnonzero(np.isin(rows, hand.rows))
            return places, ask(hand.space, np.searchsorted(hand.rows, rows[places]))

        places, answers = map(np.concatenate, zip(*self._hands.gather(answered).values(), strict=True))
        return np.asarray(answers[np.argsort(places)])


def dealt(sides: Sequence[Side]) -> Blocks[Hand]:
    """The groups in order, in hands of about one size."""
    rows = np.sum([side.sizes for side in sides], axis=0)
    weights = rows * 8 * (sides[0].width + 2)  # A row travels with its number and its group.
    if weights.max() > LARGEST_GROUP:
        raise InputError(
            f"on Spark a group of --by must fit in {LARGEST_GROUP >> 20:,} MiB, and one of {rows.max():,} rows does "
            "not; choose that group with --where, and mine it without --by"
        )
    share = min(-(-int(weights.sum()) // sources.slots()), sources.BLOCK)
    firsts = np.unique((np.cumsum(weights) - weights) // share, return_index=True)[1]  # each hand's first group
    count = len(sides)

    def deal(block: tuple[int, Stretch]) -> list[tuple[int, Ints, Floats, Ints]]:
        side, (first, values, groups) = block
        assert groups is not None
        hands = np.searchsorted(firsts, groups, "right") - 1
        order, ends = np.argsort(hands, kind="stable"), np.cumsum(np.bincount(hands, minlength=len(firsts)))
        return [
            (side, first + some, values[some], groups[some] - least)
            for some, least in zip(np.split(order, ends[:-1]), firsts, strict=True)
        ]

    def joined(_: int, pieces: list[tuple[int, Ints, Floats, Ints]]) -> Hand:
        found = [
            [np.concatenate(each) for each in zip(*(x[1:] for x in pieces if x[0] == side), strict=True)]
            for side in range(count)
        ]
        return Hand(found[0][0], Space(*(Grouped(values, groups) for _, values, groups in found)))

    blocks = sides[0].stretches.then(lambda _, x: (0, x))
    if count > 1:
        blocks = blocks.followed_by(sides[1].stretches.then(lambda _, x: (1, x)))
    return blocks.dealt(deal, len(firsts)).then(joined)
