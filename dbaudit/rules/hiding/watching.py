"""How long the rules are that hiding keeps an eye on, to count and to lessen its side effects."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from dbaudit.itemsets.baskets import Baskets
from dbaudit.itemsets.definitions import Definition
from dbaudit.itemsets.kernels import lattice as lattices
from dbaudit.itemsets.kernels.lattice import Lattice

NEARLY = Fraction(9, 10)  # Rules that reach this share of the confidence could be brought out by deletions.
MOST_SPLITS = 4_000_000  # Every way to split the itemsets into rules is watched, if there are no more than this.


def splits(lattice: Lattice) -> float:
    return float(np.sum(2.0**lattice.itemsets.lengths))


def within_reach(data: Baskets, goal: Definition, confidence: Fraction) -> tuple[Definition, Lattice]:
    """The goal and its itemsets. If those or their rules would pass its limit, it gets a cap on their length."""

    def mined(capped: Definition) -> Lattice | None:
        found = capped.attempt(data)
        return found and lattices.of_frequent(*found.itemsets(len(data.names)))

    lattice = mined(goal)
    if lattice and (splits(lattice) <= goal.limit or lattices.split(lattice, confidence * NEARLY, False, goal.limit)):
        return goal, lattice
    best, most = None, min(MOST_SPLITS, goal.limit)
    for length in range(2, goal.max_length or 64):
        lattice = mined(replace(goal, max_length=length, limit=most))
        if not lattice or splits(lattice) > most:
            break
        best = replace(goal, max_length=length), lattice
    if best is None:
        raise goal.refusal()
    return best
