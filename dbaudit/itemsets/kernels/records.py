"""What a search writes down, and how that becomes itemsets.

An item that occurs in every basket of an itemset can be added without changing the count. So one record
(count, fixed items, such free items) stands for 2^free itemsets. The size of the result is known exactly before any
of it is made, which is how a blow-up is refused in bounded memory.
"""

from typing import NamedTuple

import numpy as np

from dbaudit.itemsets.kernels.sets import sort_run
from dbaudit.runtime.arrays import Int32s, Ints, Words, int64
from dbaudit.runtime.jit import inlined, kernel, step

ALL, CLOSED, MAXIMAL = range(3)
DONE, NO_ROOM, STOPPED = range(3)  # how a search ends
WRITTEN, ITEMSETS, ENTRIES = range(3)  # of Work.totals: numbers in the records; itemsets and items they stand for


class Definition(NamedTuple):
    min_count: int
    max_length: int
    kind: int
    limit: int
    stop: Ints  # one flag, set from outside


class Work(NamedTuple):
    """One thread's memory. Kernels allocate nothing: they report NO_ROOM, and are run again with more."""

    fixed: Int32s
    free: Int32s
    records: Int32s
    totals: Ints
    counts: Int32s  # by item, and zero between uses
    recode: Int32s  # by item: its number in the next table, from 1, and zero between uses
    tables: Int32s  # the stack of projected tables
    frames: Ints
    bits: Words  # the stack of bitsets
    slots: Ints
    levels: Ints


@step
def write(goal: Definition, work: Work, count: int, fixed: int, free: int) -> int:
    """Record the itemset `work.fixed[:fixed]`, with `work.free[:free]` optional if all itemsets are wanted."""
    at = work.totals[WRITTEN]
    if at + fixed + free + 3 > len(work.records):
        return NO_ROOM
    optional = free if goal.kind == ALL else 0
    length = fixed + free - optional
    work.records[at], work.records[at + 1], work.records[at + 2] = count, length, optional
    for i in range(fixed):
        work.records[np.uint64(at + 3 + i)] = work.fixed[i]
    for i in range(free):
        work.records[np.uint64(at + 3 + fixed + i)] = work.free[i]
    work.totals[WRITTEN] = at + 3 + fixed + free

    itemsets, entries = extent(length, optional, goal.max_length, goal.limit)
    work.totals[ITEMSETS] += itemsets
    work.totals[ENTRIES] += entries
    return STOPPED if work.totals[ITEMSETS] > goal.limit else DONE


@inlined
def extent(length: int, optional: int, max_length: int, limit: int) -> tuple[int, int]:
    """How many itemsets a record stands for, and how many items they hold. Counting stops once it passes the limit."""
    ways, itemsets, entries = 1, 0, 0
    for added in range(min(optional, max_length - length) + 1):
        if added:
            ways = ways * (optional - added + 1) // added
        itemsets, entries = itemsets + ways, entries + ways * (length + added)
        if itemsets > limit:
            break
    return itemsets, entries


@kernel
def tally(records: Int32s, max_length: int, groups: Int32s, places: Int32s) -> None:
    """Add the records to `groups`, a hash table with a row (count, itemsets, items) for each count.

    Each record gets a row of `places`: its group, and how many itemsets and items of that group come before it.
    """
    at = record = 0
    while at < len(records):
        count, length, optional = records[at], int64(records[at + 1]), int64(records[at + 2])
        group = count & (len(groups) - 1)
        while groups[group, 0] != count and groups[group, 0]:
            group = (group + 1) & (len(groups) - 1)
        itemsets, entries = extent(length, optional, max_length, 1 << 31)
        places[record, 0], places[record, 1], places[record, 2] = group, groups[group, 1], groups[group, 2]
        groups[group, 0] = count
        groups[group, 1] += itemsets
        groups[group, 2] += entries
        at, record = at + 3 + length + optional, record + 1


@kernel
def expand(
    records: Int32s, labels: Ints, max_length: int, groups: Int32s, places: Int32s, starts: Int32s, items: Ints,
    counts: Ints,
) -> None:  # fmt: skip
    """Write the itemsets that the records stand for, as ascending `labels`, which must ascend with the codes.

    Each is an earlier one with one item inserted. Records follow one another, unless they have `places` from `tally`.
    Then `groups` must say how many itemsets and items come before each group.
    """
    path = np.empty((64, 2), np.int64)  # at each depth: where the itemset starts, and its next optional item
    made = size = at = record = 0
    starts[0] = 0
    while at < len(records):
        if len(places):
            group = places[record, 0]
            made, size = groups[group, 1] + places[record, 1], groups[group, 2] + places[record, 2]
            record += 1
        count, length, optional = records[at], records[at + 1], records[at + 2]
        at += 3
        sort_run(records, at, at + length)
        for i in range(length):
            items[np.uint64(size + i)] = labels[np.uint32(records[np.uint64(at + i)])]
        at += length
        path[0, 0], path[0, 1], depth = size, at, 0
        size, at = size + length, at + optional
        counts[made], starts[made + 1] = count, size
        made += 1
        while depth >= 0:
            if path[depth, 1] == at or length + depth == max_length:
                depth -= 1
                continue
            label, parent, before = labels[records[path[depth, 1]]], path[depth, 0], 0
            for i in range(length + depth):
                other = items[np.uint64(parent + i)]
                items[np.uint64(size + i + (other > label))] = other
                before += other < label
            items[np.uint64(size + before)] = label
            path[depth, 1] += 1
            depth += 1
            path[depth, 0], path[depth, 1] = size, path[depth - 1, 1]
            size += length + depth
            counts[made], starts[made + 1] = count, size
            made += 1
