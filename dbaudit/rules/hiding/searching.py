"""Makes the anneal search small: it watches only the rules within reach, and handles equal baskets in bundles."""

from typing import NamedTuple

import numpy as np

from dbaudit import progress
from dbaudit.itemsets.kernels import sets
from dbaudit.itemsets.kernels.lattice import Lattice, Rules
from dbaudit.rules.hiding.kernels import anneal
from dbaudit.rules.hiding.kernels.board import ANTECEDENT, JOINT, Board, copy_of
from dbaudit.rules.hiding.secrets import Bar
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Bools, Ints

_CHAINS = 2  # independent searches, whatever the number of cores
_STEPS = 205_000_000  # for each, and up to eight times that on dense data, where an itemset has many rules
_PATIENCE = 1_000_000_000  # steps for the greedy start
_BUNDLES = 6  # a typical secret is hidden by about this many bundles of the largest size


class Watched(NamedTuple):
    """The rules to care for."""

    rules: Rules
    strong: Bools  # whether each holds now
    weights: Ints


def _within_reach(board: Board, lattice: Lattice, rules: Rules, strong: Bools, bar: Bar) -> Bools:
    """The rules whose status could change if every secret were hidden by support, through any one of its items."""
    excess = np.maximum(board.tallies[:, JOINT] - board.bar[0] + 1, 0)
    by_item = np.bincount(board.secrets.items, np.repeat(excess, board.secrets.lengths), len(board.place))
    fall = np.bincount(lattice.itemsets.owners(), by_item[lattice.itemsets.items], len(lattice.counts))
    joint, antecedent = lattice.counts[rules.whole], lattice.counts[rules.antecedent]
    spare = joint - float(bar.confidence) * antecedent
    lost = np.minimum(spare, joint - bar.min_count) < fall[rules.whole]
    return np.where(strong, lost, spare + float(bar.confidence) * fall[rules.antecedent] >= 0)


def _bundle_of(kinds: Ints, largest: int) -> Ints:
    """Number each basket's bundle. Equal baskets go in bundles of 1, 1, 2, 2, 4, 4 and so on up to `largest`, so that
    a count can still be met exactly."""
    order = np.argsort(kinds, kind="stable")
    rank = np.arange(len(kinds)) - np.searchsorted(kinds[order], kinds[order])
    sizes = np.minimum(2 ** np.minimum(np.arange(rank.max(initial=0) + 1) // 2, 40), largest)
    bundles = np.empty(len(kinds), np.int64)
    bundles[order] = np.cumsum(np.isin(rank, np.cumsum(sizes) - sizes)) - 1
    return bundles


def _bundled(board: Board, matters: Bools) -> tuple[Board, Ints]:
    """The board with only the items that matter and a basket for each bundle; and each basket's bundle."""
    codes, owners = len(matters), board.baskets.owners()
    numbers = np.random.default_rng(0).integers(2**62, size=(2, codes)) * matters
    kinds = np.add.reduceat(numbers[board.pinned.astype(np.int8), board.baskets.items], board.baskets.starts[:-1])
    joint = board.tallies[:, JOINT]
    by_confidence = np.where(board.cuts > 0, joint - board.bar[1] / board.bar[2] * board.tallies[:, ANTECEDENT], joint)
    bundles = _bundle_of(kinds, max(int(np.median(np.minimum(joint - board.bar[0], by_confidence))) // _BUNDLES, 1))

    firsts = np.unique(bundles, return_index=True)[1]
    baskets, _ = sets.tidy(board.baskets.take(firsts), np.where(matters, np.arange(codes), -1).astype(np.int32), codes)
    pinned = np.full(len(firsts), -1)
    pinned[bundles[owners[board.pinned]]] = board.baskets.items[board.pinned]
    supporters = (np.unique(bundles[board.supporters.at(secret)]) for secret in range(board.secrets.size))
    lengths = baskets.lengths
    return board._replace(
        baskets=baskets,
        weights=np.bincount(bundles),
        gone=np.zeros(len(baskets.items), np.bool_),
        pinned=baskets.items == pinned[baskets.owners()],
        supporters=sets.of_lists([found[np.argsort(lengths[found], kind="stable")].tolist() for found in supporters]),
    ), bundles


def deletions(board: Board, lattice: Lattice, cared_for: Watched, bar: Bar, seed: int, steps: int | None) -> Bools:
    """Which of the board's entries to delete."""
    rules, strong, weights = cared_for
    if not board.baskets.size:
        return board.gone
    watched = _within_reach(board, lattice, rules, strong, bar)
    whole, antecedent, matters = rules.whole[watched], rules.antecedent[watched], np.zeros(len(board.place), np.bool_)
    matters[lattice.itemsets.take(np.unique(whole).astype(np.int64)).items] = matters[board.secrets.items] = True
    small, bundles = _bundled(board, matters)
    numbers, entries = np.arange(len(whole), dtype=np.int32), len(small.gone)
    watching = sets.grouped(
        np.concatenate([whole, antecedent]), np.concatenate([numbers, numbers]), len(lattice.counts)
    )
    budget = steps or int(_STEPS * np.clip(2 * len(whole) / (len(lattice.counts) + 1) - 4, 1, 8))
    stop = np.zeros(1, np.int64)

    def chain(number: int) -> anneal.Search:
        return anneal.Search(
            whole=whole,
            antecedent=antecedent,
            strong=strong[watched],
            weights=weights[watched].astype(np.int32),
            watching=watching,
            thresholds=np.array([bar.min_count, float(bar.confidence)]),
            heights=small.counts.astype(np.float64),
            marked=np.empty(len(small.counts) + 1, np.int64),
            is_marked=np.zeros(len(small.counts), np.bool_),
            costs=np.empty(len(whole), np.int32),
            fresh=np.empty(len(whole), np.int32),
            stamps=np.zeros(len(whole), np.int64),
            totals=np.zeros(anneal.HURRY + 1),
            state=np.random.default_rng([seed, number]).integers(2**62, size=1),
            log=np.empty(2 * entries + 2, np.int64),
            owners=small.baskets.owners(),
            deleted=np.empty(entries, np.int64),
            places=np.empty(entries, np.int64),
            ways=np.full(board.secrets.size, -1),
            best=np.zeros(entries, np.bool_),
            stop=stop,
        )

    chains = [chain(number) for number in range(_CHAINS)]
    running = [anneal.stages(copy_of(small), search, budget, max(steps or 0, _PATIENCE)) for search in chains]
    for stage in range(anneal.STAGES):
        threads.run(next, running, stop=stop)
        progress.advance("Hiding", stage + 1, anneal.STAGES)
    best = min(chains, key=lambda search: search.totals[anneal.RECORD])
    pairs = best.owners[best.best] << 32 | small.baskets.items[best.best]
    return np.isin(bundles[board.baskets.owners()] << 32 | board.baskets.items, pairs)
