"""Guessing which token stands for which item. A guess gives each known item a token of its own."""

import numpy as np

from dbaudit.runtime.arrays import Floats, Ints
from dbaudit.runtime.jit import kernel, step

_POPULATION, _GENERATIONS = 12, 40


def by_frequency(known: Floats, seen: Floats) -> Ints:
    """The order-keeping match of descending supports that has the least total log ratio."""
    cost = np.abs(np.log(known[:, None] / seen))
    total = cost.copy()
    for item in range(1, len(known)):
        total[item] += np.append(np.inf, np.minimum.accumulate(total[item - 1])[:-1])
    guess, stop = np.empty(len(known), np.int64), len(seen)
    for item in reversed(range(len(known))):
        guess[item] = stop = int(np.argmin(total[item, :stop]))
    return guess


def by_evolution(
    start: Ints, single: Floats, known: Floats, seen: Floats, padding: Floats, rng: np.random.Generator
) -> Ints:
    """A genetic search for the guess that best explains the known itemsets, with every child polished by swaps.

    `single[item, token]` is the cost of a match. `known` and `seen` hold pair counts, 0 where unknown. A pair of
    tokens is expected in its items' baskets, and in `padding[i, t] * padding[j, u]` fake ones.
    """
    items, tokens = single.shape
    first = np.append(start, np.setdiff1d(np.arange(tokens), start))

    def polished(order: Ints) -> tuple[float, Ints]:
        return _polish(order, single, known, seen, padding), order

    def mutated(order: Ints) -> Ints:
        order, at = order.copy(), int(rng.integers(items))
        rng.shuffle(order[max(at - 6, 0) : at + 6])
        return order

    population = [polished(first.copy()), *(polished(mutated(first)) for _ in range(_POPULATION - 1))]
    for _ in range(_GENERATIONS):
        (_, mother), (_, father) = (population[at] for at in rng.choice(_POPULATION, 2, replace=False))
        child, inherited = mother.copy(), rng.random(tokens) < 0.5
        child[~inherited] = father[~np.isin(father, mother[inherited])]
        population = sorted([*population, polished(mutated(child))], key=lambda scored: scored[0])[:_POPULATION]
    return population[0][1][:items]


@step
def _misfit(
    item: int, order: Ints, single: Floats, known: Floats, seen: Floats, padding: Floats, pairs: float
) -> float:
    if item >= len(known):
        return 0.0
    token = order[item]
    total = 0.0
    for other in range(len(known)):
        if known[item, other] > 0:
            expected = known[item, other] + padding[item, token] * padding[other, order[other]]
            found = seen[token, order[other]]
            total += ((found - expected) / (found + expected)) ** 2
    return float(single[item, token] + pairs * total)


@kernel
def _polish(order: Ints, single: Floats, known: Floats, seen: Floats, padding: Floats) -> float:
    """Swap the tokens of items of similar rank while that helps, and return the guess's cost."""
    for _ in range(12):
        improved = False
        for item in range(len(known)):
            for other in range(item + 1, len(order)):
                if single[item, order[other]] > single[item, order[item]] + 0.05:
                    continue
                before = _misfit(item, order, single, known, seen, padding, 1.0)
                before += _misfit(other, order, single, known, seen, padding, 1.0)
                order[item], order[other] = order[other], order[item]
                after = _misfit(item, order, single, known, seen, padding, 1.0)
                if after + _misfit(other, order, single, known, seen, padding, 1.0) < before - 1e-12:
                    improved = True
                else:
                    order[item], order[other] = order[other], order[item]
        if not improved:
            break
    cost = 0.0
    for item in range(len(known)):
        cost += _misfit(item, order, single, known, seen, padding, 0.5)
    return cost
