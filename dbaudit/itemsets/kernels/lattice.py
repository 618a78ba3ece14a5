"""Rules from itemsets, in constant time each.

Itemsets are put in a trie, a hash table from (itemset less its last item, that item) to the itemset. From it each
itemset learns its subsets of one item less. A consequent then grows depth first, an item at a time, while its
antecedent follows one of those links. Moving an item to the consequent never raises the confidence, so the first
failure ends the branch.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Int32s, Ints, int64
from dbaudit.runtime.jit import inlined, kernel

EMPTY, ABSENT = -1, -2  # in place of an itemset's row


class Lattice(NamedTuple):
    itemsets: Sets  # items ascending
    counts: Ints
    trie: Ints  # cells of (key, row)
    less: Int32s  # for each entry of the itemsets, the row of its itemset without it


class Rules(NamedTuple):
    """Rows of the lattice."""

    whole: Int32s
    antecedent: Int32s
    consequent: Int32s


def link(itemsets: Sets, counts: Ints) -> Lattice | int:
    """The lattice, or the row of an itemset that is repeated or lacks one of its subsets."""
    trie = np.zeros((1 << (itemsets.size * 3 // 2).bit_length(), 2), np.int64)
    lattice = Lattice(itemsets, counts, trie, np.empty(len(itemsets.items), np.int32))
    broken = _link(lattice, np.argsort(np.minimum(itemsets.lengths, 255).astype(np.uint8), kind="stable"))
    return lattice if broken < 0 else broken


def of_frequent(itemsets: Sets, counts: Ints) -> Lattice:
    lattice = link(itemsets, counts)
    assert isinstance(lattice, Lattice), "frequent itemsets are closed under subsets"
    return lattice


def largest_antecedents(counts: Ints, confidence: Fraction) -> Ints:
    """For each joint count, the largest antecedent count that meets the confidence, in exact arithmetic."""
    if not confidence:
        return np.full(len(counts), 2**62)
    wide = counts if confidence.denominator < 2**31 else counts.astype(object)
    return np.minimum(wide * confidence.denominator // confidence.numerator, 2**62).astype(np.int64)


def split(lattice: Lattice, confidence: Fraction, single: bool, limit: int) -> Rules | None:
    """The rules that meet the confidence, or None if they pass the limit."""
    largest = largest_antecedents(lattice.counts, confidence)
    spans = threads.spans(len(largest), max(len(largest) // 16, 2048))
    made: list[int] = []

    def run(span: tuple[int, int]) -> Int32s:
        rules, room = np.empty((3, 0), np.int32), 1 << 18
        while (size := _split(lattice, largest, single, *span, rules)) > rules.shape[1] <= limit - sum(made):
            rules, room = np.empty((3, room), np.int32), room * 8
        made.append(size)
        return rules[:, :size]

    pieces = threads.run(run, spans)
    if sum(made) > limit:
        return None
    return Rules(*np.concatenate([np.empty((3, 0), np.int32), *pieces], axis=1))


@inlined
def cell_of(trie: Ints, parent: int, item: int) -> tuple[int, int]:
    """Where the itemset `parent` plus `item` is or belongs, and its key."""
    key = (int64(parent) + 2) << 32 | int64(item)
    cell = int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & (len(trie) - 1)
    while trie[cell, 0] and trie[cell, 0] != key:
        cell = (cell + 1) & (len(trie) - 1)
    return cell, key


@inlined
def child(trie: Ints, parent: int, item: int) -> int:
    cell, _ = cell_of(trie, parent, item)
    return int64(trie[cell, 1]) if trie[cell, 0] and parent != ABSENT else ABSENT


def rows_of(lattice: Lattice, itemsets: Sets) -> Ints:
    """The row of each itemset, whose items must ascend, or ABSENT."""
    rows = np.empty(itemsets.size, np.int64)
    _rows_of(lattice.trie, itemsets, rows)
    return rows


@kernel
def _rows_of(trie: Ints, itemsets: Sets, rows: Ints) -> None:
    for at in range(len(rows)):
        rows[at] = EMPTY
        for item in itemsets.items[itemsets.starts[at] : itemsets.starts[at + 1]]:
            rows[at] = child(trie, rows[at], int64(item))


@kernel
def _link(lattice: Lattice, shortest_first: Ints) -> int:
    (starts, items), _, trie, less = lattice
    for row in shortest_first:
        start, last = starts[row], starts[row + 1] - 1
        parent = int64(EMPTY)
        for at in range(start, last):
            parent = child(trie, parent, int64(items[at]))
        cell, key = cell_of(trie, parent, int64(items[last]))
        if parent == ABSENT or trie[cell, 0]:
            return int64(row)
        trie[cell, 0], trie[cell, 1], less[last] = key, row, parent
        for at in range(start, last):
            less[at] = child(trie, int64(less[starts[parent] + at - start]), int64(items[last]))
            if less[at] == ABSENT:
                return int64(row)
    return -1


@kernel
def _split(lattice: Lattice, largest: Ints, single: bool, first: int, last: int, rules: Int32s) -> int:
    """Write the rules of the itemsets `first` to `last` and count them, stopping one past the room there is."""
    (starts, items), counts, trie, less = lattice
    path = np.empty((64, 3), np.int64)  # at each depth: antecedent, consequent, and the next item to move
    size = 0
    for row in range(first, last):
        length, depth = starts[row + 1] - starts[row], 0
        path[0, 0], path[0, 1], path[0, 2] = row, EMPTY, 0
        while depth >= 0:
            moved = path[depth, 2]
            if moved == length or depth + 1 == length:
                depth -= 1
                continue
            path[depth, 2] += 1
            antecedent = less[starts[path[depth, 0]] + moved - depth]
            if counts[antecedent] <= largest[row]:
                if size == rules.shape[1]:
                    return size + 1
                consequent = child(trie, path[depth, 1], int64(items[starts[row] + moved]))
                rules[0, size], rules[1, size], rules[2, size] = row, antecedent, consequent
                size += 1
                if not single:
                    depth += 1
                    path[depth, 0], path[depth, 1], path[depth, 2] = antecedent, consequent, moved + 1
    return size
