"""Hiding with few side effects: greedy deletions, then local search on lost + ghost rules.

Each rule that could be lost or appear has a cost that jumps when it does, and that slopes on both sides of the jump
so that the search can feel which baskets use up a rule's spare count. First each secret in turn has its deletions
put back and is hidden again greedily in every way there is (by each of its items, which decides between support and
confidence, or by a mix); the best way stays. Then annealing swaps single deletions. Every state that is kept hides
all the secrets. Work is counted in steps, one for each itemset or rule looked at, so a seed fixes the result.
"""

from typing import NamedTuple

import numpy as np

from dbaudit import progress
from dbaudit.arrays import Bools, Floats, Int32s, Ints, int64
from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.jit import kernel, step
from dbaudit.rules.kernels import board as b
from dbaudit.rules.kernels.board import FIRST_JOINT, JOINT, Board

SOFT, DAMAGE, DELETED, STEPS, LOGGED, STAMP = range(6)  # of Search.totals
_PER_DELETION = 1e-4  # the tie-break
_SLOPE, _REACH = 0.2, 6.0  # how much of a rule's cost slopes, and over about how many baskets
_HOT, _COLD = 0.25, 0.01
_ANY = -1


class Search(NamedTuple):
    whole: Int32s  # by rule, its itemset and its antecedent's
    antecedent: Int32s
    strong: Bools  # whether it was a rule to begin with
    watching: Sets  # by itemset, the rules whose status turns on its count
    thresholds: Floats  # the least count and confidence
    costs: Floats  # by rule
    stamps: Ints
    totals: Floats
    state: Ints  # the random generator's
    log: Ints  # the entries flipped since the last state that was kept
    owners: Ints  # by entry, its basket
    deleted: Ints  # the deleted entries, and by entry its place among them
    places: Ints


def hide(board: Board, search: Search, steps: int) -> None:
    """Leave the best state found in `board.gone`. The board's counts are then stale."""
    _start(board, search)
    rng, secrets = np.random.default_rng(int(search.state[0])), board.secrets.size
    exposure = int(np.maximum(board.tallies[:, JOINT] - board.bar[0] + 1, 0) @ (board.secrets.lengths + 1))
    tries = 2
    for sweep in range(1000):
        before = search.totals[STEPS]
        for secret in rng.permutation(secrets):
            _rehide(board, search, int(secret), tries)
            progress.advance("Hiding", int(min(search.totals[STEPS], steps - 1)), steps)
            if sweep and search.totals[STEPS] > steps / 2:
                break
        _repair(board, search, tries)
        if search.totals[STEPS] > steps / 2 or not exposure:
            break
        tries = int(np.clip(tries * steps / 8 / (search.totals[STEPS] - before + 1), 2, 48))
        if sweep >= 7:
            break

    best, record = board.gone.copy(), np.array([search.totals[DAMAGE] + _PER_DELETION * search.totals[DELETED]])
    start = search.totals[STEPS]
    budget = min(steps - start, 100_000 * search.totals[DELETED] * (1 + len(search.costs) / 50))
    for stage in range(100 if budget > 0 else 0):
        _anneal(board, search, _HOT * (_COLD / _HOT) ** (stage / 99), start + budget * (stage + 1) / 100, best, record)
        progress.advance("Hiding", int(min(search.totals[STEPS], steps - 1)), steps)
    progress.advance("Hiding", steps, steps)
    board.gone[:] = best


@step
def _random(search: Search, below: int) -> int:
    """SplitMix64, scaled to the range."""
    search.state[0] += -7046029254386353131
    z = np.uint64(search.state[0])
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int64(((z >> np.uint64(32)) * np.uint64(below)) >> np.uint64(32))


@step
def _cost(search: Search, counts: Ints, rule: int) -> float:
    """Above 1/2 if the rule is lost or a ghost."""
    joint = counts[np.uint32(search.whole[rule])]
    by_confidence = joint - search.thresholds[1] * counts[np.uint32(search.antecedent[rule])]
    spare = min(joint - search.thresholds[0], by_confidence) + 1e-7
    slope = _SLOPE * _REACH / (_REACH + abs(spare))
    return float(slope if (spare > 0) == search.strong[rule] else 1.0 - slope)


@step
def _reprice(board: Board, search: Search, size: int, keep: bool) -> float:
    """The change in cost now that the `size` touched itemsets have new counts."""
    search.totals[STAMP] += 1
    stamp, change, damage, steps = int64(search.totals[STAMP]), 0.0, 0, 40 + 8 * size
    for at in range(size):
        first, last = search.watching.starts[board.touched[at, 0]], search.watching.starts[board.touched[at, 0] + 1]
        steps += last - first
        for watcher in range(np.uint64(first), np.uint64(last)):
            rule = np.uint32(search.watching.items[watcher])
            if search.stamps[rule] != stamp:
                search.stamps[rule] = stamp
                cost = _cost(search, board.counts, int64(rule))
                change += cost - search.costs[rule]
                if keep:
                    damage += int64(cost > 0.5) - int64(search.costs[rule] > 0.5)
                    search.costs[rule] = cost
    search.totals[STEPS] += steps
    search.totals[DAMAGE] += damage
    return change


@step
def _flip(board: Board, search: Search, entry: int, logged: bool) -> None:
    search.totals[SOFT] += _reprice(board, search, b.flip(board, search.owners[entry], entry), True)
    count = int64(search.totals[DELETED])
    if board.gone[entry]:
        search.deleted[count], search.places[entry] = entry, count
    else:
        last = search.deleted[count - 1]
        search.deleted[search.places[entry]], search.places[last] = last, search.places[entry]
    search.totals[DELETED] += 1 if board.gone[entry] else -1
    if logged:
        search.log[int64(search.totals[LOGGED])] = entry
        search.totals[LOGGED] += 1


@step
def _undo(board: Board, search: Search, back_to: int) -> None:
    while search.totals[LOGGED] > back_to:
        search.totals[LOGGED] -= 1
        _flip(board, search, search.log[int64(search.totals[LOGGED])], False)


@step
def _score(search: Search) -> float:
    return float(search.totals[SOFT] + _PER_DELETION * search.totals[DELETED])


@step
def _delete_one(board: Board, search: Search, secret: int, way: int, tries: int) -> None:
    """Delete the best of `tries` random entries that weaken a secret; `way` is a place among its items, or any."""
    supporters = board.supporters.items[board.supporters.starts[secret] : board.supporters.starts[secret + 1]]
    start, length = board.secrets.starts[secret], board.secrets.starts[secret + 1] - board.secrets.starts[secret]
    short = min(len(supporters), 2 * (board.tallies[secret, FIRST_JOINT] - board.tallies[secret, JOINT]) + 16)
    best, least, tried, draws, at = -1, np.inf, 0, 0, 0
    while best < 0 or (tried < tries and draws < 8 * tries):
        # Supporters are listed shortest first, and short baskets are the likeliest to be harmless.
        draws += 1
        at = (at + 1) % len(supporters) if draws > 64 else _random(search, short if _random(search, int64(2)) else len(supporters))
        basket = int64(supporters[at])
        item = int64(board.secrets.items[start + (way if way >= 0 else _random(search, length))])
        b.open_basket(board, basket)
        entry = board.place[item]
        if b.supports(board, secret) and not board.pinned[entry]:
            tried, price = tried + 1, 0.0
            if tries > 1:
                size = b.collect(board, basket, item)
                for found in range(size):
                    board.counts[board.touched[found, 0]] -= 1
                price = _reprice(board, search, size, False) + 0.01
                for found in range(size):
                    board.counts[board.touched[found, 0]] += 1
                relief = max(b.tally(board, item, int64(-1)), 0.3)
                b.tally(board, item, int64(1))
                price = price / relief if price > 0 else price * relief
            if price < least:
                best, least = entry, price
        b.close_basket(board, basket)
    search.totals[STEPS] += 10 * draws
    _flip(board, search, best, True)


@step
def _hide_one(board: Board, search: Search, secret: int, way: int, tries: int) -> None:
    while b.need(board, secret):
        _delete_one(board, search, secret, way, tries)


@step
def _mend(board: Board, search: Search, wanted: Bools, tries: int) -> None:
    """Hide whichever of the `wanted` secrets are exposed, until none is."""
    exposed = True
    while exposed:
        exposed = False
        for secret in range(len(wanted)):
            while wanted[secret] and b.need(board, secret):
                exposed = True
                _delete_one(board, search, secret, int64(_ANY), tries)
        search.totals[STEPS] += len(wanted)


@kernel
def _start(board: Board, search: Search) -> None:
    for rule in range(len(search.costs)):
        search.costs[rule] = _cost(search, board.counts, rule)


@kernel
def _repair(board: Board, search: Search, tries: int) -> None:
    search.totals[LOGGED] = 0
    _mend(board, search, np.ones(len(board.cuts), np.bool_), tries)


@kernel
def _rehide(board: Board, search: Search, secret: int, tries: int) -> None:
    """Put back the deletions that serve a secret, try every way to hide it, and keep the best if it is no worse."""
    hidden = np.empty(len(board.cuts), np.bool_)
    for other in range(len(hidden)):
        hidden[other] = b.need(board, other) == 0
    least, winner = _score(search) if hidden[secret] else np.inf, np.empty(0, np.int64)
    search.totals[LOGGED], won = 0, False
    items = board.secrets.items[board.secrets.starts[secret] : board.secrets.starts[secret + 1]]
    for basket in board.supporters.items[board.supporters.starts[secret] : board.supporters.starts[secret + 1]]:
        for entry in range(board.baskets.starts[basket], board.baskets.starts[basket + 1]):
            for item in items:
                if board.gone[entry] and board.baskets.items[entry] == item:
                    _flip(board, search, entry, True)
    cleared = int64(search.totals[LOGGED])

    for way in range(_ANY, len(items) if len(items) > 1 else 0):
        _hide_one(board, search, secret, way, tries)
        hidden[secret] = True
        _mend(board, search, hidden, tries)
        if _score(search) < least:
            least, winner, won = _score(search), search.log[cleared : int64(search.totals[LOGGED])].copy(), True
        _undo(board, search, cleared)
    for entry in winner:
        _flip(board, search, entry, True)
    if not won:
        _undo(board, search, int64(0))


@kernel
def _anneal(board: Board, search: Search, heat: float, until: float, best: Bools, record: Floats) -> None:
    """Put one deletion back and hide again what that exposes, keeping the change by the Metropolis rule."""
    every, improved = np.ones(len(board.cuts), np.bool_), np.empty(0, np.int64)
    while search.totals[STEPS] < until and search.totals[DELETED]:
        before, search.totals[LOGGED] = _score(search), 0
        _flip(board, search, search.deleted[_random(search, int64(search.totals[DELETED]))], True)
        _mend(board, search, every, int64(2))
        if _score(search) - before > -heat * np.log((_random(search, int64(1 << 30)) + 1) / (1 << 30)):
            _undo(board, search, int64(0))
        elif search.totals[DAMAGE] + _PER_DELETION * search.totals[DELETED] < record[0] - 1e-9:
            record[0] = search.totals[DAMAGE] + _PER_DELETION * search.totals[DELETED]
            improved = search.deleted[: int64(search.totals[DELETED])].copy()
    if len(improved):
        for entry in range(len(best)):
            best[entry] = False
        for entry in improved:
            best[entry] = True
