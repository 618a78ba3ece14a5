"""The state of a hiding search: which entries are deleted, and every count that matters, kept up to date.

Deleting item x from a basket lowers the count of just the frequent itemsets that hold x and lie in that basket.
They are found by growing {x} through a hash table of extensions, so nothing is stored for each basket. Deletions
only lower counts, so no other itemset can ever matter.
"""

from typing import NamedTuple

import numpy as np

from dbaudit.itemsets.kernels.lattice import ABSENT, Lattice, cell_of, child
from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.runtime.arrays import Bools, Ints, int64
from dbaudit.runtime.jit import inlined, kernel, step

JOINT, ANTECEDENT = range(2)  # columns of Board.tallies


class Board(NamedTuple):
    baskets: Sets  # those that hold a secret's antecedent, cut down to the items that matter
    weights: Ints  # how many equal baskets each stands for; they are changed together
    gone: Bools  # by entry
    pinned: Bools  # by entry: it must stay, or its basket would vanish
    extensions: Ints  # a trie from (itemset, any item) to the itemset that has both
    openings: Ints  # by itemset, a bit for each item that extends it, modulo 64; it spares most misses in the trie
    counts: Ints  # by frequent itemset
    secrets: Sets  # each with its antecedent first; a secret itemset has none
    cuts: Ints  # the length of each antecedent
    tallies: Ints
    supporters: Sets  # by secret, the baskets that held it at the start
    involving: Sets  # by item, the secrets that have it
    bar: Ints  # a secret is hidden under bar[0] baskets, or under the confidence bar[1] / bar[2]
    place: Ints  # scratch, by item: its entry in the basket at hand, else -1
    touched: Ints  # scratch: itemsets, and for each the entry from which it may grow


def copy_of(board: Board) -> Board:
    changing = ("gone", "counts", "tallies", "place", "touched")
    return board._replace(**{name: getattr(board, name).copy() for name in changing})


def extensions_of(lattice: Lattice) -> tuple[Ints, Ints]:
    openings = np.zeros(len(lattice.counts) + 1, np.int64)  # the last is the empty itemset's
    table = np.zeros((1 << (len(lattice.less) * 2).bit_length(), 2), np.int64)
    _fill_extensions(lattice, table, openings)
    return table, openings


@kernel
def _fill_extensions(lattice: Lattice, table: Ints, openings: Ints) -> None:
    starts, items = lattice.itemsets
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            cell, key = cell_of(table, int64(lattice.less[at]), int64(items[at]))
            table[cell, 0], table[cell, 1] = key, row
            openings[lattice.less[at]] |= 1 << (items[at] & 63)


@inlined
def need(board: Board, secret: int) -> int:
    """How many deletions from its consequent would still be needed to hide a secret; 0 if it is hidden."""
    joint, bar = board.tallies[secret, JOINT], board.bar
    by_support = joint - bar[0] + 1
    if board.cuts[secret]:
        by_support = min(by_support, (joint * bar[2] - bar[1] * board.tallies[secret, ANTECEDENT]) // bar[2] + 1)
    return int64(max(by_support, 0))


@inlined
def open_basket(board: Board, basket: int) -> None:
    for at in range(board.baskets.starts[basket], board.baskets.starts[basket + 1]):
        board.place[board.baskets.items[at]] = -1 if board.gone[at] else at


@inlined
def close_basket(board: Board, basket: int) -> None:
    for at in range(board.baskets.starts[basket], board.baskets.starts[basket + 1]):
        board.place[board.baskets.items[at]] = -1


@inlined
def held(board: Board, secret: int) -> int:
    """How many of a secret's items, from its first, the open basket has."""
    start = board.secrets.starts[secret]
    for at in range(start, board.secrets.starts[secret + 1]):
        if board.place[board.secrets.items[at]] < 0:
            return int64(at - start)
    return int64(board.secrets.starts[secret + 1] - start)


@inlined
def supports(board: Board, secret: int) -> bool:
    return bool(held(board, secret) == board.secrets.starts[secret + 1] - board.secrets.starts[secret])


@step
def collect(board: Board, basket: int, item: int) -> int:
    """List in `touched` the frequent itemsets that have `item` and otherwise lie in the open basket."""
    touched, items, stop = board.touched, board.baskets.items, board.baskets.starts[basket + 1]
    touched[0, 0], touched[0, 1] = child(board.extensions, int64(-1), item), board.baskets.starts[basket]
    size, done = int64(touched[0, 0] != ABSENT), 0
    while done < size:
        openings = board.openings[touched[done, 0]]
        for at in range(touched[done, 1], stop if openings else 0):
            if openings >> (items[at] & 63) & 1 and board.place[items[at]] >= 0 and items[at] != item:
                touched[size, 0], touched[size, 1] = child(board.extensions, touched[done, 0], int64(items[at])), at + 1
                size += touched[size, 0] != ABSENT
        done += 1
    return size


@step
def tally(board: Board, item: int, change: int) -> int:
    """Change the counts of the secrets that `item` completes in the open basket; return the drop in their needs."""
    relief = 0
    for secret in board.involving.items[board.involving.starts[item] : board.involving.starts[item + 1]]:
        count, start, cut = held(board, int64(secret)), board.secrets.starts[secret], board.cuts[secret]
        if count >= cut:
            relief += need(board, int64(secret))
            board.tallies[secret, JOINT] += change * (count == board.secrets.starts[secret + 1] - start)
            for at in range(start, start + cut):
                board.tallies[secret, ANTECEDENT] += change * (board.secrets.items[at] == item)
            relief -= need(board, int64(secret))
    return relief


@step
def flip(board: Board, basket: int, entry: int) -> int:
    """Delete an entry, or put it back. Returns how many itemsets changed, which are then in `touched`."""
    item, change = int64(board.baskets.items[entry]), board.weights[basket] * (1 if board.gone[entry] else -1)
    open_basket(board, basket)
    board.place[item] = entry
    size = collect(board, basket, item)
    for at in range(size):
        board.counts[board.touched[at, 0]] += change
    tally(board, item, change)
    close_basket(board, basket)
    board.gone[entry] = not board.gone[entry]
    return size
