"""Depth-first search on bitsets (Eclat), for tables in which items are common.

A level lists the items that can extend the current itemset, commonest first, each with the bitset of its baskets.
Extending by one of them keeps those before it as candidates. Those after it are *passed*: their supersets are found
elsewhere, and they are followed only for closed and maximal itemsets. If a passed item is in every basket, nothing
below is closed; an itemset with no frequent candidate or passed item is maximal. So no repository is needed.
"""

from dbaudit.itemsets.kernels.records import ALL, CLOSED, DONE, MAXIMAL, NO_ROOM, STOPPED, Definition, Work, write
from dbaudit.itemsets.kernels.sets import intersect
from dbaudit.runtime.arrays import int64
from dbaudit.runtime.jit import step

ITEM, COUNT, BITS = range(3)  # of a slot
_FIRST, _NEXT, _LAST, _END, _FREE, _TOP = range(6)  # of a level: its slots, its candidates left, free items, bits used


@step
def insert(work: Work, first: int, end: int, item: int, count: int, bits: int) -> None:
    """Put a slot at `end`, or earlier so that counts descend from `first`."""
    slots = work.slots
    while end > first and slots[end - 1, COUNT] < count:
        slots[end, ITEM], slots[end, COUNT], slots[end, BITS] = (
            slots[end - 1, ITEM],
            slots[end - 1, COUNT],
            slots[end - 1, BITS],
        )
        end -= 1
    slots[end, ITEM], slots[end, COUNT], slots[end, BITS] = item, count, bits


@step
def _leap(goal: Definition, work: Work, first: int, passed: int, end: int, top: int, words: int) -> int:
    """The count of the itemset with all its candidates added: 0 if infrequent, -1 if frequent but not maximal."""
    slots = work.slots
    joined, count = slots[passed - 1, BITS], slots[passed - 1, COUNT]
    for slot in range(passed - 2, first - 1, -1):
        count = intersect(work.bits, joined, slots[slot, BITS], top, words)
        joined = top
        if count < goal.min_count:
            return 0
    for slot in range(passed, end):
        if intersect(work.bits, joined, slots[slot, BITS], top + words, words) >= goal.min_count:
            return -1
    return int64(count)


@step
def search(goal: Definition, work: Work, words: int, size: int, begin: int, stop: int, fixed: int, free: int) -> int:
    """Extend the current itemset by each of the slots `begin` to `stop`, out of the `size` that have been filled."""
    slots, levels, bits = work.slots, work.levels, work.bits
    levels[0, _FIRST], levels[0, _NEXT], levels[0, _LAST] = 0, begin, stop
    levels[0, _END], levels[0, _FREE], levels[0, _TOP] = size, free, (size + 1) * words
    depth = 0
    while depth >= 0:
        chosen = levels[depth, _NEXT]
        if chosen == levels[depth, _LAST]:
            depth -= 1
            continue
        levels[depth, _NEXT] += 1
        first, start, top, free = levels[depth, _FIRST], levels[depth, _END], levels[depth, _TOP], levels[depth, _FREE]
        if goal.stop[0]:
            return STOPPED
        if 2 * start - first > len(slots) or top + (start - first + 2) * words > len(bits):
            return NO_ROOM
        count, own, length = slots[chosen, COUNT], slots[chosen, BITS], fixed + depth + 1
        work.fixed[length - 1] = slots[chosen, ITEM]

        end = start
        if goal.kind != ALL or length < goal.max_length:
            for slot in range(first, chosen):
                both = intersect(bits, own, slots[slot, BITS], top, words)
                if both == count:
                    work.free[free] = slots[slot, ITEM]
                    free += 1
                elif both >= goal.min_count:
                    insert(work, start, end, slots[slot, ITEM], both, top)
                    end, top = end + 1, top + words
        passed, wanted = end, goal.kind == ALL or length + free <= goal.max_length
        if goal.kind != ALL and wanted:
            for slot in range(chosen + 1, start):
                both = intersect(bits, own, slots[slot, BITS], top, words)
                if both == count:
                    wanted = False
                    break
                if both >= goal.min_count:
                    insert(work, end, end, slots[slot, ITEM], both, top)
                    end, top = end + 1, top + words
        if not wanted:
            continue

        deeper, listed = passed > start, goal.kind <= CLOSED or end == start
        leapt = _leap(goal, work, start, passed, end, top, words) if goal.kind == MAXIMAL and deeper else 0
        if leapt:
            for slot in range(start, passed):
                work.free[free] = slots[slot, ITEM]
                free += 1
            count, deeper, listed = leapt, False, leapt > 0 and length + free <= goal.max_length
        status = write(goal, work, count, length, free) if listed else DONE
        if status:
            return status
        if deeper:
            depth += 1
            levels[depth, _FIRST], levels[depth, _NEXT], levels[depth, _LAST] = start, start, passed
            levels[depth, _END], levels[depth, _FREE], levels[depth, _TOP] = end, free, top
    return DONE
