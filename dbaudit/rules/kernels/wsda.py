"""Weight-based sorting distortion, after section 5.1 of the WSDA paper.

For each secret, the baskets that hold it are weighed by the confidences of the other strong rules they hold that
share an item with it. The commonest item of its consequent is deleted from the lightest ones. Hiding one rule can
expose another, so the passes repeat until all are hidden; each deletes something, so they end.
"""

import numpy as np

from dbaudit.arrays import Floats, Ints, int64
from dbaudit.jit import kernel
from dbaudit.rules.kernels.board import Board, close_basket, collect, flip, need, open_basket, supports


def hide(board: Board, strength: Floats, item_supports: Ints) -> None:
    """`strength` gives, for each frequent itemset, the summed confidence of its strong rules that are not secret."""
    exposed = True
    while exposed:
        exposed = False
        for secret in range(board.secrets.size):
            consequent = board.secrets.at(secret)[board.cuts[secret] :]
            victim = int(consequent[np.argmax(item_supports[consequent])])
            baskets = board.supporters.at(secret)
            weights, entries = np.full(len(baskets), np.inf), np.empty(len(baskets), np.int64)
            if count := _weigh(board, secret, victim, strength, weights, entries):
                lightest = np.argsort(weights, kind="stable")[:count]
                delete(board, baskets[lightest].astype(np.int64), entries[lightest])
                exposed = True


@kernel
def _weigh(board: Board, secret: int, victim: int, strength: Floats, weights: Floats, entries: Ints) -> int:
    """Weigh the supporters that can still lose `victim`, and return how many must."""
    count = need(board, secret)
    for at in range(len(weights) if count else 0):
        basket = int64(board.supporters.items[board.supporters.starts[secret] + at])
        open_basket(board, basket)
        if supports(board, secret) and not board.pinned[board.place[victim]]:
            weights[at], entries[at] = 0.0, board.place[victim]
            for item in board.secrets.items[board.secrets.starts[secret] : board.secrets.starts[secret + 1]]:
                for found in range(collect(board, basket, int64(item))):
                    weights[at] += strength[board.touched[found, 0]]
                board.place[item] = -1  # so that no itemset is counted twice
        close_basket(board, basket)
    return count


@kernel
def delete(board: Board, baskets: Ints, entries: Ints) -> None:
    for at in range(len(baskets)):
        flip(board, baskets[at], entries[at])
