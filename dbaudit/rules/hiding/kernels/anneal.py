"""Hiding with few side effects: greedy deletions, then local search on lost + ghost rules.

Each rule that could be lost or appear has a cost that jumps when it does, and that slopes on both sides of the jump
so that the search can feel which baskets use up a rule's spare count. Each secret has a *way*: the item it is hidden
by, which decides between support and confidence, or a mix of them all. Large moves give one or several secrets
another way, put their deletions back and hide them again greedily. Annealing then swaps single deletions. Every
state that is kept hides all the secrets. Work is counted in steps, about one for each rule looked at, so a seed fixes
the result.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.rules.hiding.kernels import board as b
from dbaudit.rules.hiding.kernels.board import Board
from dbaudit.runtime.arrays import Bools, Floats, Int32s, Ints, boolean, int64
from dbaudit.runtime.jit import inlined, kernel, step

SOFT, DAMAGE, DELETED, LISTED, STEPS, LOGGED, STAMP, RECORD, MARKED, HURRY = range(10)  # of Search.totals
_ONE = 1 << 20  # the cost of a side effect
_PER_DELETION = 1e-4  # the tie-break
_SLOPE, _REACH = 0.2, 6.0  # how much of a rule's cost slopes, and over about how many baskets
_HOT, _COLD = 0.25, 0.01
STAGES, _LARGE_STAGES = 50, 30
_TRIES = 4  # entries priced for each deletion
_ANY = -1


class Search(NamedTuple):
    whole: Int32s  # by rule, its itemset and its antecedent's
    antecedent: Int32s
    strong: Bools  # whether it was a rule to begin with
    weights: Int32s  # how many side effects it counts for
    watching: Sets  # by itemset, the rules whose status turns on its count
    thresholds: Floats  # the least count and confidence
    heights: Floats  # by itemset, its count
    marked: Ints  # the itemsets whose counts have changed since the costs were worked out
    is_marked: Bools
    costs: Int32s  # by rule
    fresh: Int32s
    stamps: Ints
    totals: Floats
    state: Ints  # the random generator's
    log: Ints  # the entries flipped since the last state that was kept
    owners: Ints  # by entry, its basket
    deleted: Ints  # the deleted entries, and by entry its place among them
    places: Ints
    ways: Ints  # by secret, an item or _ANY
    best: Bools  # by entry, the best state so far
    stop: Ints  # one flag, set from outside


def stages(board: Board, search: Search, steps: int, patience: int) -> Iterator[None]:
    """Search, pausing after each of STAGES. The entries to delete are then in `search.best`."""
    search.totals[HURRY] = patience  # past this step, the greedy start no longer prices deletions
    run_stage(board, search, True, 0.0, 0.0, False)
    # A small problem is solved long before the budget is spent, and one too large to price gains nothing from it.
    first, search.totals[HURRY] = search.totals[STEPS], max(1.5 * steps, patience)
    budget = min(steps, 20000 * first) if first < patience else 0
    for stage in range(STAGES):
        large = stage < _LARGE_STAGES
        late = stage / _LARGE_STAGES if large else (stage - _LARGE_STAGES) / (STAGES - _LARGE_STAGES)
        heat = (0.5 + 0.01 * search.totals[DAMAGE]) * (1 - late) ** 2 if large else _HOT * (_COLD / _HOT) ** late
        run_stage(board, search, large, heat, budget * (stage + 1) / STAGES, stage == _LARGE_STAGES)
        yield


@inlined
def _random(search: Search, below: int) -> int:
    """SplitMix64, scaled to the range."""
    search.state[0] += -7046029254386353131
    z = np.uint64(search.state[0])
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int64(((z >> np.uint64(32)) * np.uint64(below)) >> np.uint64(32))


@inlined
def _cost(search: Search, rule: int) -> int:
    """Above _ONE / 2 if the rule is lost or a ghost. Whole numbers, so that sums are exact and can use SIMD."""
    joint, least, confidence = search.heights[np.uint32(search.whole[rule])], search.thresholds[0], search.thresholds[1]
    spare = min(joint - least, joint - confidence * search.heights[np.uint32(search.antecedent[rule])]) + 1e-7
    slope = np.int32(np.float32(_ONE * _SLOPE * _REACH) / (np.float32(_REACH) + np.float32(abs(spare))))
    return int64(slope if (spare > 0) == search.strong[rule] else _ONE - slope)


@inlined
def _mark(board: Board, search: Search, size: int, change: int) -> None:
    """Note new counts for the touched itemsets: the board's, plus `change`."""
    marked = int64(search.totals[MARKED])
    for at in range(size):
        itemset = board.touched[at, 0]
        search.heights[itemset] = board.counts[itemset] + change
        search.marked[marked] = itemset
        marked += not search.is_marked[itemset]
        search.is_marked[itemset] = True
    search.totals[MARKED] = marked
    search.totals[STEPS] += 40 + 12 * size


@step
def _reprice(search: Search, keep: bool) -> float:
    """The change in cost from the marked itemsets' new counts."""
    marked, starts, costs = search.marked[: int64(search.totals[MARKED])], search.watching.starts, search.costs
    change = damage = visits = 0
    for itemset in marked:
        visits += starts[itemset + 1] - starts[itemset]
        search.is_marked[itemset] = False
    if 3 * visits > len(costs):  # a straight pass over all the rules is then quicker
        fresh = search.fresh
        for rule in range(len(costs)):
            fresh[rule] = _cost(search, rule)
        for rule in range(len(costs)):
            change += int64(fresh[rule] - costs[rule]) * search.weights[rule]
        for rule in range(len(costs) if keep else 0):
            damage += (int64(2 * fresh[rule] > _ONE) - int64(2 * costs[rule] > _ONE)) * search.weights[rule]
            costs[rule] = fresh[rule]
    else:
        search.totals[STAMP] += 1
        stamp = int64(search.totals[STAMP])
        for itemset in marked:
            for watcher in search.watching.items[starts[itemset] : starts[itemset + 1]]:
                if search.stamps[watcher] != stamp:
                    search.stamps[watcher], cost = stamp, _cost(search, int64(watcher))
                    change += (cost - costs[watcher]) * search.weights[watcher]
                    if keep:
                        damage += (int64(2 * cost > _ONE) - int64(2 * costs[watcher] > _ONE)) * search.weights[watcher]
                        costs[watcher] = cost
    search.totals[MARKED] = 0
    search.totals[STEPS] += min(visits, len(costs) // 3)
    search.totals[DAMAGE] += damage
    search.totals[SOFT] += change / _ONE if keep else 0.0
    return change / _ONE


@step
def _flip(board: Board, search: Search, entry: int, logged: bool) -> None:
    """Delete an entry or put it back. Costs are stale until `_reprice` keeps the new ones."""
    _mark(board, search, b.flip(board, search.owners[entry], entry), int64(0))
    count, sign = int64(search.totals[LISTED]), 1 if board.gone[entry] else -1
    if board.gone[entry]:
        search.deleted[count], search.places[entry] = entry, count
    else:
        last = search.deleted[count - 1]
        search.deleted[search.places[entry]], search.places[last] = last, search.places[entry]
    search.totals[LISTED] += sign
    search.totals[DELETED] += sign * board.weights[search.owners[entry]]
    if logged:
        search.log[int64(search.totals[LOGGED])] = entry
        search.totals[LOGGED] += 1


@inlined
def _score(search: Search) -> float:
    return float(search.totals[SOFT] + _PER_DELETION * search.totals[DELETED])


@inlined
def _any_deleted(search: Search) -> int:
    return int64(search.deleted[_random(search, int64(search.totals[LISTED]))])


@step
def _price(board: Board, search: Search, basket: int, item: int) -> float:
    """What deleting an item from the open basket would cost, for each deletion that it spares the secrets."""
    size, weight = b.collect(board, basket, item), board.weights[basket]
    _mark(board, search, size, -weight)
    price = _reprice(search, boolean(False)) + 0.003 * weight
    for found in range(size):
        search.heights[board.touched[found, 0]] += weight
    relief = max(b.tally(board, item, -weight), 0.3)
    b.tally(board, item, weight)
    return float(price / relief if price > 0 else price * relief)


@step
def _weaken(board: Board, search: Search, secret: int, way: int, tries: int) -> None:
    """Delete the cheapest of `tries` random entries that weaken a secret."""
    supporters = board.supporters.items[board.supporters.starts[secret] : board.supporters.starts[secret + 1]]
    start, length = board.secrets.starts[secret], board.secrets.starts[secret + 1] - board.secrets.starts[secret]
    best, least, tried, draws, at = -1, np.inf, 0, 0, 0
    if tries > 1:
        _reprice(search, boolean(True))
    while best < 0 or (tried < tries and draws < 8 * tries):
        # Baskets that are short, or have lost items already, are the likeliest to be harmless.
        draws += 1
        if draws > 64:
            at = (at + 1) % len(supporters)
        else:
            at = _random(search, (len(supporters) >> _random(search, int64(5))) + 1) % len(supporters)
        basket = int64(supporters[at])
        if draws < 16 and search.totals[LISTED] and _random(search, int64(2)):
            basket = search.owners[_any_deleted(search)]
        item = way if way >= 0 else int64(board.secrets.items[start + _random(search, length)])
        b.open_basket(board, basket)
        if b.supports(board, secret) and not board.pinned[board.place[item]]:
            tried, price = tried + 1, _price(board, search, basket, item) if tries > 1 else 0.0
            if price < least:
                best, least = board.place[item], price
        b.close_basket(board, basket)
    search.totals[STEPS] += 10 * draws
    _flip(board, search, best, boolean(True))


@step
def _mend(board: Board, search: Search, tries: int, by_way: bool) -> None:
    """Hide whichever secrets are exposed, until none is."""
    exposed, secrets = True, len(search.ways)
    while exposed:
        exposed, first = False, _random(search, secrets)
        for turn in range(secrets):
            secret = (first + turn) % secrets
            while b.need(board, secret) and not search.stop[0]:
                exposed = True
                tries = tries if search.totals[STEPS] < search.totals[HURRY] else int64(1)
                _weaken(board, search, secret, search.ways[secret] if by_way else int64(_ANY), tries)
        search.totals[STEPS] += secrets
    _reprice(search, boolean(True))


@step
def _note(board: Board, search: Search) -> None:
    harm = search.totals[DAMAGE] + _PER_DELETION * search.totals[DELETED]
    if harm < search.totals[RECORD] - 1e-9:
        search.totals[RECORD] = harm
        search.totals[STEPS] += len(search.best) // 32
        for entry in range(len(search.best)):
            search.best[entry] = board.gone[entry]


@inlined
def _has(board: Board, secret: int, item: int) -> bool:
    found = False
    for at in range(board.secrets.starts[secret], board.secrets.starts[secret + 1]):
        found |= board.secrets.items[at] == item
    return found


@step
def _change_ways(board: Board, search: Search) -> None:
    """Give an item to one, some or all of the secrets that have it, and put back the deletions they no longer need."""
    chosen = _random(search, len(search.ways))
    start, length = board.secrets.starts[chosen], board.secrets.starts[chosen + 1] - board.secrets.starts[chosen]
    item, mixed, share = (
        int64(board.secrets.items[start + _random(search, length)]),
        _random(search, int64(4)) == 0,
        _random(search, int64(4)),
    )
    for secret in range(len(search.ways)):
        if secret != chosen and not (_has(board, secret, item) and _random(search, int64(2)) < share - 1):
            continue
        old, search.ways[secret] = search.ways[secret], _ANY if mixed else item
        for basket in board.supporters.items[board.supporters.starts[secret] : board.supporters.starts[secret + 1]]:
            for entry in range(board.baskets.starts[basket], board.baskets.starts[basket + 1]):
                held = int64(board.baskets.items[entry])
                if board.gone[entry] and (held == old or (old == _ANY and _has(board, secret, held))):
                    _flip(board, search, entry, boolean(True))
        search.totals[STEPS] += 2 * (board.supporters.starts[secret + 1] - board.supporters.starts[secret])


@kernel
def run_stage(board: Board, search: Search, large: bool, heat: float, until: float, from_best: bool) -> None:
    """Make moves until the step `until`, keeping each by the Metropolis rule. The first call hides greedily.

    It is the only kernel here because each would be compiled with its own copy of every step.
    """
    if not search.totals[STEPS]:
        for rule in range(len(search.costs)):
            search.costs[rule] = _cost(search, rule)
        _mend(board, search, int64(_TRIES), large)
        search.totals[RECORD] = np.inf
        _note(board, search)
    if from_best:
        for entry in range(len(search.best)):
            if board.gone[entry] != search.best[entry]:
                _flip(board, search, entry, boolean(False))
        _reprice(search, boolean(True))

    ways, spare = np.empty(len(search.ways), np.int64), True
    for secret in range(len(ways)):  # a basket that loses a secret single item may need all its others to stay
        spare &= board.secrets.starts[secret + 1] - board.secrets.starts[secret] > 1
    while search.totals[STEPS] < until and search.totals[LISTED] and not search.stop[0]:
        before, search.totals[LOGGED] = _score(search), 0
        for secret in range(len(ways)):
            ways[secret] = search.ways[secret]
        if large:
            _change_ways(board, search)
        elif _random(search, int64(5)) or not spare:
            _flip(board, search, _any_deleted(search), boolean(True))
        else:  # one more deletion can save a rule, by lowering only its antecedent's count
            basket = search.owners[_any_deleted(search)]
            first, last = board.baskets.starts[basket], board.baskets.starts[basket + 1]
            entry, left = first + _random(search, last - first), 0
            for at in range(first, last):
                left += not board.gone[at]
            if board.gone[entry] or (left > 2 and not board.pinned[entry]):
                _flip(board, search, entry, boolean(True))
        _mend(board, search, int64(_TRIES if large else 1 + _random(search, int64(2))), large)
        _note(board, search)
        if _score(search) - before > -heat * np.log((_random(search, int64(1 << 30)) + 1) / (1 << 30)):
            for at in range(int64(search.totals[LOGGED]) - 1, -1, -1):
                _flip(board, search, search.log[at], boolean(False))
            _reprice(search, boolean(True))
            for secret in range(len(ways)):
                search.ways[secret] = ways[secret]
