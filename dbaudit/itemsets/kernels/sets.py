"""Lists of item codes, end to end in one array: baskets and itemsets alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from dbaudit.runtime.arrays import Int32s, Ints, Words, int64
from dbaudit.runtime.jit import intrinsic, kernel, step


class Sets(NamedTuple):
    """Set i is `items[starts[i] : starts[i + 1]]`."""

    starts: Ints
    items: Int32s

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    def at(self, row: int) -> Int32s:
        return self.items[self.starts[row] : self.starts[row + 1]]

    def owners(self) -> Ints:
        """For each entry of `items`, the set it is in."""
        return np.repeat(np.arange(self.size), self.lengths)

    def run(self, start: int, stop: int) -> "Sets":
        starts = self.starts[start : stop + 1]
        return Sets(starts - starts[0], self.items[starts[0] : starts[-1]])

    def take(self, picks: Ints) -> "Sets":
        firsts = self.starts[picks]
        starts = starts_of(self.starts[picks + 1] - firsts)
        taken = Sets(starts, np.empty(starts[-1], np.int32))
        _take(self.items, firsts, taken)
        return taken


def starts_of(lengths: Ints) -> Ints:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def of_lists(lists: Sequence[Sequence[int]]) -> Sets:
    lengths = np.array([len(items) for items in lists], np.int64)
    return Sets(starts_of(lengths), np.array([item for items in lists for item in items], np.int32))


def joined(parts: Sequence[Sets]) -> Sets:
    lengths, items = (np.concatenate(arrays) for arrays in zip(*((x.lengths, x.items) for x in parts), strict=True))
    return Sets(starts_of(lengths), items)


def grouped(keys: Int32s, values: Int32s, groups: int) -> Sets:
    """For each key, its values in their order."""
    starts = np.zeros(max(groups, int(keys.max(initial=-1)) + 1) + 2, np.int64)
    items = np.empty(len(values), np.int32)
    _group(keys, values, starts, items)
    return Sets(starts[:-1], items)


def tidy(raw: Sets, recode: Int32s, codes: int, *, in_place: bool = False) -> tuple[Sets, Ints]:
    """The sets with each item recoded and kept once (a negative code drops it), and how many sets hold each code."""
    starts, items = np.empty(len(raw.starts), np.int64), raw.items if in_place else np.empty_like(raw.items)
    counts = np.zeros(codes, np.int64)
    _tidy(raw, recode, np.full(codes, -1, np.int64), Sets(starts, items), counts)
    return Sets(starts, items[: starts[-1]]), counts


def transpose(sets: Sets, counts: Ints) -> Sets:
    """For each item, the sets that hold it, in order. `counts` is how many do."""
    holders = Sets(starts_of(counts), np.empty(len(sets.items), np.int32))
    _transpose(sets, holders.starts[:-1].copy(), holders.items)
    return holders


def in_order(sets: Sets) -> Sets:
    """The sets with their items ascending."""
    items = sets.items.copy()
    _sort_each(sets.starts, items)
    return Sets(sets.starts, items)


@kernel
def number(values: Ints, least: int, seen: Int32s, distinct: Ints, count: int, places: Int32s) -> int:
    """Give each integer its place among the `distinct` ones, of which there are `count` so far; return how many now.
    `seen` has, for each value from `least`, that place plus one, or zero."""
    for at in range(len(values)):
        slot = np.uint64(values[at] - least)
        if not seen[slot]:
            distinct[count] = values[at]
            count += 1
            seen[slot] = count
        places[at] = seen[slot] - 1
    return count


@kernel
def _take(items: Int32s, firsts: Ints, taken: Sets) -> None:
    for row in range(len(firsts)):
        for at in range(taken.starts[row], taken.starts[row + 1]):
            taken.items[np.uint64(at)] = items[np.uint64(firsts[row] + at - taken.starts[row])]


@kernel
def _group(keys: Int32s, values: Int32s, starts: Ints, items: Int32s) -> None:
    for key in keys:
        starts[np.uint32(key + 2)] += 1
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    for at in range(len(keys)):
        cursor = np.uint32(keys[at] + 1)
        items[np.uint64(starts[cursor])] = values[at]
        starts[cursor] += 1


@kernel
def _tidy(raw: Sets, recode: Int32s, last_set: Ints, tidied: Sets, counts: Ints) -> None:
    size = tidied.starts[0] = 0
    for row in range(len(raw.starts) - 1):
        for at in range(np.uint64(raw.starts[row]), np.uint64(raw.starts[row + 1])):
            code = recode[np.uint32(raw.items[at])]
            if code >= 0 and last_set[np.uint32(code)] != row:
                last_set[np.uint32(code)] = row
                counts[np.uint32(code)] += 1
                tidied.items[np.uint64(size)] = code
                size += 1
        tidied.starts[row + 1] = size


@kernel
def _transpose(sets: Sets, cursors: Ints, holders: Int32s) -> None:
    for row in range(len(sets.starts) - 1):
        for at in range(np.uint64(sets.starts[row]), np.uint64(sets.starts[row + 1])):
            item = np.uint32(sets.items[at])
            holders[np.uint64(cursors[item])] = row
            cursors[item] += 1


@step
def sort_run(values: Int32s, start: int, stop: int) -> None:
    """Shell sort, which for the usual handful of values is an insertion sort."""
    gap = 1
    while gap * 12 < stop - start:
        gap = gap * 3 + 1
    while gap:
        for at in range(start + gap, stop):
            value, hole = values[np.uint64(at)], at
            while hole >= start + gap and values[np.uint64(hole - gap)] > value:
                values[np.uint64(hole)] = values[np.uint64(hole - gap)]
                hole -= gap
            values[np.uint64(hole)] = value
        gap //= 3


@kernel
def _sort_each(starts: Ints, items: Int32s) -> None:
    for row in range(len(starts) - 1):
        sort_run(items, starts[row], starts[row + 1])


@intrinsic
def popcount(typing: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address, word = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t), cgutils.int32_t
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        call = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(call, [address, word(0), word(3), word(1)])  # to read, into every cache, as data
        return context.get_dummy_value()

    return types.void(array, types.int64), emit


@step
def intersect(bits: Words, first: int, second: int, into: int, words: int) -> int:
    """AND two bitsets of one array into a third place in it, and count the result."""
    a, b, out = bits[first : first + words], bits[second : second + words], bits[into : into + words]
    total = np.uint64(0)
    for at in range(words):
        both = a[at] & b[at]
        out[at] = both
        total += popcount(both)
    return int64(total)


@kernel
def fill_bits(sets: Sets, slots: Int32s, words: int, bits: Words) -> None:
    """Set bit `row` of bitset `slots[item]` for each item of each set. Items with a negative slot have none."""
    for row in range(len(sets.starts) - 1):
        bit = np.uint64(1) << np.uint64(row & 63)
        for at in range(np.uint64(sets.starts[row]), np.uint64(sets.starts[row + 1])):
            slot = slots[np.uint32(sets.items[at])]
            if slot >= 0:
                bits[np.uint64(slot * words + (row >> 6))] |= bit
