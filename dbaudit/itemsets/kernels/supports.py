"""Counts of given itemsets, frequent or not.

Common items have bitsets. An itemset of common items is counted by ANDing them; any other by looking into the few
baskets of its rarest item.
"""

import numpy as np

from dbaudit.itemsets.kernels import sets
from dbaudit.itemsets.kernels.sets import Sets, intersect
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Int32s, Ints, Words
from dbaudit.runtime.jit import kernel


def count(baskets: Sets, supports: Ints, itemsets: Sets) -> Ints:
    """How many baskets hold each itemset. Neither may repeat an item, and no itemset may be empty."""
    common = supports * 256 >= baskets.size
    slots, words = np.where(common, np.cumsum(common) - 1, -1).astype(np.int32), -(-baskets.size // 64)
    pieces = threads.spans(itemsets.size, -(-itemsets.size // (4 * threads.count())))
    spare = int(common.sum())
    bits = np.zeros((spare + len(pieces)) * words, np.uint64)  # each piece has a bitset of its own to work in
    sets.fill_bits(baskets, slots, words, bits)
    holders, counts = sets.transpose(baskets, supports), np.empty(itemsets.size, np.int64)
    threads.run(
        lambda at: _count(baskets, holders, slots, words, bits, (spare + at) * words, itemsets, *pieces[at], counts),
        range(len(pieces)),
    )
    return counts


@kernel
def _count(
    baskets: Sets, holders: Sets, slots: Int32s, words: int, bits: Words, spare: int, itemsets: Sets,
    first: int, last: int, counts: Ints,
) -> None:  # fmt: skip
    member = np.full(len(slots), -1, np.int64)
    for i in range(first, last):
        items = itemsets.items[itemsets.starts[i] : itemsets.starts[i + 1]]
        rarest, fewest = 0, len(baskets.starts)
        for item in items:
            member[item] = i
            if holders.starts[item + 1] - holders.starts[item] < fewest:
                rarest, fewest = item, holders.starts[item + 1] - holders.starts[item]
        counts[i] = fewest
        if slots[rarest] >= 0:
            joined = slots[rarest] * words
            for item in items:
                if item != rarest:
                    counts[i], joined = intersect(bits, joined, slots[item] * words, spare, words), spare
        elif len(items) > 1:
            for basket in holders.items[holders.starts[rarest] : holders.starts[rarest + 1]]:
                held = 0
                for item in baskets.items[baskets.starts[basket] : baskets.starts[basket + 1]]:
                    held += member[np.uint32(item)] == i
                counts[i] -= held < len(items)
