"""Sorting by several keys at once.

NumPy sorts plain 64-bit integers with vector instructions, many times faster than anything that compares rows. So as
many keys as fit are packed into one integer, and only what does not fit costs another pass.
"""

from collections.abc import Sequence

import numpy as np

from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.runtime.arrays import Ints, int64
from dbaudit.runtime.jit import kernel

_BITS = 63


def by_keys(keys: Sequence[Ints]) -> Ints:
    """The rows in ascending order of the first key, then of the second, and so on. Ties keep their order.

    It is a radix sort from the last key to the first. A digit is all the bits that leave room for the row's position.
    """
    size = len(keys[0])
    if not size:
        return np.empty(0, np.int64)
    digits, used, position_bits = [np.arange(size)], size.bit_length(), size.bit_length()
    for key in reversed(keys):
        least = key.min()
        width, done = (int(key.max()) - int(least)).bit_length(), 0
        while done < width:
            if used == _BITS:
                digits.append(np.arange(size))
                used = position_bits
            taken = min(width - done, _BITS - used)
            _pack_bits(key, least, done, taken, used, digits[-1])
            done, used = done + taken, used + taken
    positions, rows = (1 << position_bits) - 1, None
    for digit in digits:
        packed = digit if rows is None else (digit[rows] & ~positions) | np.arange(size)
        packed.sort()
        packed &= positions
        rows = packed if rows is None else rows[packed]
    return np.asarray(rows)


def as_lists(sets: Sets, groups: Ints) -> Ints:
    """The rows in ascending order of `groups`, which are below 2^31, and then of their items, compared as lists.

    Each pass sorts the rows that are still tied by their next few items.
    """
    rows, tied = np.arange(sets.size), np.arange(sets.size)
    item_bits, longest = (int(sets.items.max(initial=0)) + 1).bit_length(), sets.lengths.max(initial=0)
    compared = 0
    while len(tied) and compared < longest:
        fitting = min((_BITS - int(groups.max()).bit_length()) // item_bits, longest - compared)
        keys, unsorted = groups.copy(), rows[tied]
        _pack_items(sets, unsorted, compared, fitting, item_bits, keys)
        order = np.argsort(keys)
        rows[tied], keys = unsorted[order], keys[order]
        differs = np.concatenate([[True], keys[1:] != keys[:-1], [True]])
        still = np.flatnonzero(~(differs[:-1] & differs[1:]))
        tied, groups, compared = tied[still], np.cumsum(differs[still]), compared + fitting
    return rows


@kernel
def _pack_bits(key: Ints, least: int, skipped: int, taken: int, shift: int, digit: Ints) -> None:
    for row in range(len(key)):
        digit[row] |= (((key[row] - least) >> skipped) & ((1 << taken) - 1)) << shift


@kernel
def _pack_items(sets: Sets, rows: Ints, skipped: int, taken: int, item_bits: int, keys: Ints) -> None:
    """Append some of each row's items to its key. Zero stands for the end of a list, which sorts before any item."""
    for at in range(len(rows)):
        start = sets.starts[rows[at]] + skipped
        present, key = max(min(sets.starts[rows[at] + 1] - start, taken), 0), keys[at]
        for i in range(present):
            key = key << item_bits | (int64(sets.items[np.uint64(start + i)]) + 1)
        keys[at] = key << (item_bits * (taken - present))
