"""Weight-based sorting distortion, after section 5.1 of the WSDA paper.

For each secret, the baskets that hold it are weighed by the confidences of the other strong rules they hold that
share an item with it. The commonest item of its consequent is deleted from the lightest ones. Hiding one rule can
expose another, so the passes repeat until all are hidden; each deletes something, so they end.
"""

import numpy as np

from dbaudit.rules.hiding.kernels.board import Board, close_basket, collect, flip, need, open_basket, supports
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Floats, Int32s, Ints, int64
from dbaudit.runtime.jit import kernel


def hide(board: Board, strength: Floats, item_supports: Ints) -> None:
    """`strength` gives, for each frequent itemset, the summed confidence of its strong rules that are not secret."""
    exposed = True
    while exposed:
        exposed = False
        for secret in range(board.secrets.size):
            consequent = board.secrets.at(secret)[board.cuts[secret] :]
            victim = int(consequent[np.argmax(item_supports[consequent])])
            baskets = board.supporters.at(secret)
            if count := _need(board, secret):
                weights, entries = _weighed(board, secret, victim, strength, baskets)
                lightest = np.argsort(weights, kind="stable")[:count]
                delete(board, baskets[lightest].astype(np.int64), entries[lightest])
                exposed = True


def _spans(board: Board, baskets: int) -> list[tuple[int, int]]:
    """A basket may hold every frequent itemset, so these keep a call short enough for Ctrl-C."""
    return threads.spans(baskets, (1 << 23) // (len(board.counts) + 1) + 1)


def _weighed(board: Board, secret: int, victim: int, strength: Floats, baskets: Int32s) -> tuple[Floats, Ints]:
    weights, entries = np.full(len(baskets), np.inf), np.empty(len(baskets), np.int64)

    def weigh(span: tuple[int, int]) -> None:
        own, some = board._replace(place=board.place.copy(), touched=np.empty_like(board.touched)), slice(*span)
        _weigh(own, secret, victim, strength, baskets[some], weights[some], entries[some])

    threads.run(weigh, _spans(board, len(baskets)))
    return weights, entries


def delete(board: Board, baskets: Ints, entries: Ints) -> None:
    for start, stop in _spans(board, len(baskets)):
        _delete(board, baskets[start:stop], entries[start:stop])


@kernel
def _need(board: Board, secret: int) -> int:
    return need(board, secret)


@kernel
def _weigh(
    board: Board, secret: int, victim: int, strength: Floats, baskets: Int32s, weights: Floats, entries: Ints
) -> None:
    """Weigh those of the baskets that can still lose `victim`."""
    for at in range(len(baskets)):
        basket = int64(baskets[at])
        open_basket(board, basket)
        if supports(board, secret) and not board.pinned[board.place[victim]]:
            weights[at], entries[at] = 0.0, board.place[victim]
            for item in board.secrets.items[board.secrets.starts[secret] : board.secrets.starts[secret + 1]]:
                for found in range(collect(board, basket, int64(item))):
                    weights[at] += strength[board.touched[found, 0]]
                board.place[item] = -1  # so that no itemset is counted twice
        close_basket(board, basket)


@kernel
def _delete(board: Board, baskets: Ints, entries: Ints) -> None:
    for at in range(len(baskets)):
        flip(board, baskets[at], entries[at])
