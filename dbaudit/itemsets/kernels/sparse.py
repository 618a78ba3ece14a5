"""Depth-first search on projected tables, for items that are rare.

A table holds rows of item numbers, ascending (commonest first) and ended by a mark, and for each item the rows that
hold it. Extending an itemset by an item scans just those rows: once to count, and once to write the smaller table
of what stayed frequent. Only what really co-occurs is ever counted. Once a table would be dense enough, it is
written as bitsets instead and the dense search takes over.
"""

import numpy as np

from dbaudit.itemsets.kernels import dense
from dbaudit.itemsets.kernels.records import ALL, CLOSED, DONE, NO_ROOM, STOPPED, Definition, Work, write
from dbaudit.itemsets.kernels.sets import Sets, prefetch, sort_run
from dbaudit.runtime.arrays import Int32s, Ints, Words, int64
from dbaudit.runtime.jit import inlined, kernel, step

# A table of n items is a run of int32: their codes, the n + 1 bounds of their row lists, those lists, and the rows.
END = np.iinfo(np.int32).max
DENSE = 24  # bitsets pay once one cell in this many is set
_AHEAD = 12
_BASE, _SIZE, _NEXT, _LAST, _FREE, _TOP = range(6)  # of a frame: its table, its candidates left, free items, its end


@kernel
def lay_out(holders: Sets, order: Ints, cursors: Ints, ends: Ints, table: Int32s) -> None:
    """Add some baskets to the first table, given each item's baskets, where each basket's row starts, and where each
    item's list of rows ends so far."""
    rows = cursors.copy()
    for number in range(len(order)):
        at = ends[number]
        for basket in holders.items[holders.starts[order[number]] : holders.starts[order[number] + 1]]:
            table[np.uint64(at)] = rows[np.uint32(basket)]
            table[np.uint64(cursors[np.uint32(basket)])] = number
            cursors[np.uint32(basket)] += 1
            at += 1
        ends[number] = at
    for end in cursors:
        table[end] = END


@inlined
def _row(table: Int32s, rows: Int32s, i: int) -> int:
    """Where a row starts. A later one is fetched meanwhile, since in a large table each is a cache miss."""
    prefetch(table, int64(rows[np.uint64(min(i + _AHEAD, len(rows) - 1))]))
    return int64(rows[np.uint64(i)])


@step
def _count(table: Int32s, rows: Int32s, below: int, min_count: int, counts: Int32s, found: Int32s) -> int:
    """Count the items under `below` in the rows, list the frequent ones in order, and return how many they are."""
    size = 0
    for i in range(len(rows)):
        at = np.uint64(_row(table, rows, i))
        while table[at] < below:
            item = np.uint32(table[at])
            counts[item] += 1
            found[np.uint64(size)] = item
            size += counts[item] == min_count
            at += np.uint64(1)
    if size * 16 < below:
        sort_run(found, int64(0), size)
    else:
        size = 0
        for number in range(below):
            found[np.uint64(size)] = number
            size += counts[number] >= min_count
    return size


@step
def _forget(table: Int32s, rows: Int32s, below: int, counts: Int32s) -> None:
    if below < 16 * len(rows):
        for number in range(below):
            counts[number] = 0
        return
    for row in rows:
        at = np.uint64(row)
        while table[at] < below:
            counts[np.uint32(table[at])] = 0
            at += np.uint64(1)


@step
def _write_bits(table: Int32s, rows: Int32s, below: int, recode: Int32s, words: int, bits: Words) -> None:
    """Items that are left out go to bitset 0, a spare, which saves a branch."""
    for i in range(len(rows)):
        at, bit = np.uint64(_row(table, rows, i)), np.uint64(1) << np.uint64(i & 63)
        while table[at] < below:
            bits[np.uint64(recode[np.uint32(table[at])] * words + (i >> 6))] |= bit
            at += np.uint64(1)


@step
def _write_rows(table: Int32s, rows: Int32s, below: int, recode: Int32s, into: Int32s, base: int, size: int) -> int:
    """Fill the table at `base`, whose bounds hold each list's start one place late. Returns where it ends."""
    out = np.uint64(into[base + 2 * size + 1])
    for i in range(len(rows)):
        at, start = np.uint64(_row(table, rows, i)), out
        while table[at] < below:
            into[out] = number = recode[np.uint32(table[at])] - 1
            out += np.uint64(number >= 0)
            at += np.uint64(1)
        for entry in range(start, out):
            cursor = np.uint64(base + size + 1 + into[entry])
            into[np.uint64(into[cursor])] = start
            into[cursor] += 1
        into[out] = END
        out += np.uint64(out > start)
    return int64(out)


@kernel
def search(goal: Definition, work: Work, first: Int32s, size: int, begin: int, stop: int, bits: Words) -> int:
    """Find the itemsets whose rarest item is number `begin` to `stop` of the first table.

    If that table is dense, `first` holds just the codes and counts of its items, and `bits` their bitsets.
    """
    if len(bits):
        if len(bits) > len(work.bits) or size > len(work.slots):
            return NO_ROOM
        words = len(bits) // size
        for at in range(len(bits)):
            work.bits[at] = bits[at]
        for number in range(size):
            dense.insert(work, number, number, int64(first[number]), int64(first[size + number]), number * words)
        return dense.search(goal, work, words, size, begin, stop, int64(0), int64(0))

    frames, counts, recode, tables = work.frames, work.counts, work.recode, work.tables
    frames[0, _BASE], frames[0, _SIZE], frames[0, _NEXT] = 0, size, begin
    frames[0, _LAST], frames[0, _FREE], frames[0, _TOP] = stop, 0, 0
    depth = 0
    while depth >= 0:
        chosen = frames[depth, _NEXT]
        if chosen == frames[depth, _LAST]:
            depth -= 1
            continue
        frames[depth, _NEXT] += 1
        table = tables if depth else first
        base, size, free, top = frames[depth, _BASE], frames[depth, _SIZE], frames[depth, _FREE], frames[depth, _TOP]
        if goal.stop[0]:
            return STOPPED
        if top + 2 * size + 4 > len(tables):
            return NO_ROOM
        rows = table[table[base + size + chosen] : table[base + size + chosen + 1]]
        work.fixed[depth] = table[base + chosen]
        below = size if goal.kind != ALL else chosen if depth + 1 < goal.max_length else 0

        # Sort the frequent items into free ones, candidates and passed ones, as the dense search does.
        found = tables[top : top + size + 1]
        kept = candidates = entries = 0
        wanted = True
        for i in range(_count(table, rows, below, goal.min_count, counts, found) if below else 0):
            number = found[i]
            if counts[number] < len(rows):
                found[kept] = number
                kept, candidates, entries = kept + 1, candidates + (number < chosen), entries + counts[number]
            elif number < chosen:
                work.free[free] = table[base + number]
                free += 1
            elif number > chosen:
                wanted = False
        wanted &= goal.kind == ALL or depth + 1 + free <= goal.max_length
        status = DONE
        if wanted and (goal.kind <= CLOSED or not kept):
            status = write(goal, work, len(rows), depth + 1, free)
        if status or not (wanted and candidates):
            _forget(table, rows, below, counts)
            if status:
                return status
            continue

        words = (len(rows) + 63) >> 6
        if entries * DENSE >= kept * len(rows):
            if (kept + 1) * words > len(work.bits) or kept > len(work.slots):
                return NO_ROOM
            for i in range(kept):
                number = found[i]
                order_from = 0 if i < candidates else i
                dense.insert(work, order_from, i, int64(table[base + number]), int64(counts[number]), i * words)
            _forget(table, rows, below, counts)
            for at in range((kept + 1) * words):
                work.bits[at] = 0
            for i in range(kept):
                recode[found[i]] = i + 1
            _write_bits(table, rows, below, recode, words, work.bits)
            for i in range(kept):
                recode[found[i]] = 0
                work.slots[i, dense.BITS] += words
            status = dense.search(goal, work, words, kept, int64(0), candidates, depth + 1, free)
            if status:
                return status
            continue

        if top + 2 * (kept + entries) + len(rows) + 4 > min(len(tables), END):
            return NO_ROOM
        at = tables[top + kept] = top + 2 * kept + 2
        for i in range(kept):
            recode[found[i]] = i + 1
            tables[top + kept + 1 + i] = at
            at += counts[found[i]]
        tables[top + 2 * kept + 1] = at
        _forget(table, rows, below, counts)
        end = _write_rows(table, rows, below, recode, tables, top, kept)
        for i in range(kept):
            recode[found[i]] = 0
            tables[top + i] = table[base + found[i]]
        depth += 1
        frames[depth, _BASE], frames[depth, _SIZE], frames[depth, _NEXT] = top, kept, 0
        frames[depth, _LAST], frames[depth, _FREE], frames[depth, _TOP] = candidates, free, end
    return DONE
