"""Finds itemsets in a list of itemsets, whatever the order of their items.

The hash of a set is the sum of its items' random numbers, so nothing is sorted. It only finds the place to look:
a match is confirmed item by item, so it is certain. A miss is not: two sets whose hashes agree in over 32 bits
hide one another, so callers must confirm a miss in another way.
"""

import numpy as np

from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.runtime import randomness
from dbaudit.runtime.arrays import Int32s, Ints, Words
from dbaudit.runtime.jit import kernel

_ROW = np.uint64(0xFFFFFFFF)  # a cell holds half of a hash, and the set's row plus one


class Lookup:
    def __init__(self, listed: Sets, codes: int) -> None:
        self._listed = listed
        self._numbers = randomness.generator().integers(2**64, size=codes, dtype=np.uint64)
        self._cells = np.zeros(1 << (listed.size * 3 // 2).bit_length(), np.uint64)
        _fill(listed, self._numbers, self._cells)

    def rows(self, starts: Int32s, items: Ints) -> Ints:
        """For each wanted set, which must not repeat an item, the first row that lists it so, or -1."""
        rows = np.empty(len(starts) - 1, np.int64)
        _find(self._listed, self._numbers, self._cells, starts, items, rows)
        return rows


@kernel
def _fill(listed: Sets, numbers: Words, cells: Words) -> None:
    mask, hashes = np.uint64(len(cells) - 1), np.empty(256, np.uint64)
    for first in range(0, len(listed.starts) - 1, len(hashes)):
        size = min(len(hashes), len(listed.starts) - 1 - first)
        for i in range(size):  # hashing first lets the cache misses of the second loop overlap
            total = np.uint64(0)
            for at in range(np.uint64(listed.starts[first + i]), np.uint64(listed.starts[first + i + 1])):
                total += numbers[np.uint32(listed.items[at])]
            hashes[i] = total
        for i in range(size):
            cell = hashes[i] & mask
            while cells[cell] and (cells[cell] ^ hashes[i]) & ~_ROW:
                cell = (cell + np.uint64(1)) & mask
            if not cells[cell]:
                cells[cell] = hashes[i] & ~_ROW | np.uint64(first + i + 1)


@kernel
def _find(listed: Sets, numbers: Words, cells: Words, starts: Int32s, items: Ints, rows: Ints) -> None:
    mask, member, hashes = np.uint64(len(cells) - 1), np.full(len(numbers), -1, np.int64), np.empty(256, np.uint64)
    for first in range(0, len(rows), len(hashes)):
        size = min(len(hashes), len(rows) - first)
        for i in range(size):
            total = np.uint64(0)
            for at in range(np.uint64(starts[first + i]), np.uint64(starts[first + i + 1])):
                total += numbers[np.uint64(items[at])]
            hashes[i] = total
        for i in range(size):
            cell = hashes[i] & mask
            while cells[cell] and (cells[cell] ^ hashes[i]) & ~_ROW:
                cell = (cell + np.uint64(1)) & mask
            rows[first + i] = np.int64(cells[cell] & _ROW) - 1
        for i in range(first, first + size):
            row = rows[i]
            if row < 0:
                continue
            for at in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                member[np.uint64(items[at])] = i
            same = listed.starts[row + 1] - listed.starts[row] == starts[i + 1] - starts[i]
            for at in range(np.uint64(listed.starts[row]), np.uint64(listed.starts[row + 1])):
                same &= member[np.uint32(listed.items[at])] == i
                member[np.uint32(listed.items[at])] = -1
            rows[i] = row if same else -1
