"""Sets a hiding search up from baskets and secrets, runs it, and returns the deletions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dbaudit.errors import InputError
from dbaudit.itemsets.baskets import Baskets
from dbaudit.itemsets.definitions import rules_of
from dbaudit.itemsets.kernels import lattice as lattices
from dbaudit.itemsets.kernels import sets
from dbaudit.itemsets.kernels.lattice import Lattice, Rules
from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.rules.hiding import last_items, searching, watching
from dbaudit.rules.hiding.kernels import wsda
from dbaudit.rules.hiding.kernels.board import Board, copy_of, extensions_of
from dbaudit.rules.hiding.secrets import Bar, Secret
from dbaudit.runtime.arrays import Bools, Int32s, Ints

_PRECISION = 10**9  # the search's confidence is rounded down to this, which can only hide more


class Search(NamedTuple):
    method: str
    seed: int
    steps: int | None
    protection: int = 1  # how many side effects the loss of a protected rule counts for


@dataclass(frozen=True)
class Problem:
    data: Baskets  # where the secrets are to be hidden: all the baskets, or a view of them
    secrets: list[Secret]
    protected: list[Secret]
    lattice: Lattice  # the frequent itemsets of all the baskets, at `minable`
    limit: int  # on the rules that are watched
    minable: Bar  # where side effects are counted
    hidden: Bar  # the same less the margin
    lengths: Ints | None  # of all the baskets, if none may become empty


def keys_of(rules: Rules) -> Ints:
    return rules.whole.astype(np.int64) << 32 | rules.antecedent


def keys_in(lattice: Lattice, rules: list[Secret]) -> Ints:
    """The keys of those whose items are frequent. An itemset stands as its own antecedent."""
    sides = [[sorted(rule.items) for rule in rules], [list(rule.antecedent or rule.items) for rule in rules]]
    whole, antecedent = (lattices.rows_of(lattice, sets.of_lists(side)) for side in sides)
    return (whole << 32 | antecedent)[whole >= 0]


def _holding(holders: Sets, items: tuple[int, ...], baskets: int) -> Int32s:
    lists = sorted((holders.at(item) for item in items), key=len)
    found, member = lists[0], np.zeros(baskets, np.bool_)
    for other in lists[1:]:
        member[other] = True
        found = found[member[found]]
        member[other] = False
    return found


def _pins(problem: Problem, baskets: Sets, rows: Ints, singles: list[int]) -> Bools:
    pinned = np.zeros(len(baskets.items), np.bool_)
    if problem.lengths is not None and singles:
        secret_items = np.bincount(baskets.owners()[np.isin(baskets.items, singles)], minlength=baskets.size)
        at_risk = np.flatnonzero(secret_items == problem.lengths[rows])
        kept = last_items.assign(
            [sorted(baskets.at(basket).tolist()) for basket in at_risk.tolist()], problem.hidden.min_count - 1
        )
        if isinstance(kept, int):
            raise InputError(
                f"hiding the item {problem.data.names[kept].as_py()!r} would make baskets vanish, which shifts the "
                "recipient's thresholds; add --as-lists to write a list for each basket, which may be empty"
            )
        keeps = np.full(baskets.size, -1)
        keeps[at_risk] = kept
        pinned = baskets.items == keeps[baskets.owners()]
    return pinned


def _board(problem: Problem) -> tuple[Board, Ints]:
    """A board with each basket that holds a secret, and their numbers in the source."""
    data, codes = problem.data, len(problem.data.names)
    singles = [secret.items[0] for secret in problem.secrets if len(secret.items) == 1]
    # Hiding a single item hides every secret that has it.
    secrets = [secret for secret in problem.secrets if len(secret.items) == 1 or not set(singles) & set(secret.items)]
    listed = sets.of_lists([secret.items for secret in secrets])
    holders = sets.transpose(data.sets, data.supports)
    supporters = [_holding(holders, secret.items, data.size) for secret in secrets]
    antecedents = [
        len(_holding(holders, secret.antecedent, data.size)) if secret.antecedent else 0 for secret in secrets
    ]

    member = np.zeros(data.size, np.bool_)
    member[np.concatenate(supporters)] = True
    rows, matters = np.flatnonzero(member), np.zeros(codes, np.bool_)
    matters[problem.lattice.itemsets.items] = matters[listed.items] = True
    baskets, _ = sets.tidy(data.sets.take(rows), np.where(matters, np.arange(codes), -1).astype(np.int32), codes)
    joints = np.array([len(found) for found in supporters])
    extensions, openings = extensions_of(problem.lattice)
    board = Board(
        baskets=baskets,
        weights=np.ones(baskets.size, np.int64),
        gone=np.zeros(len(baskets.items), np.bool_),
        pinned=_pins(problem, baskets, rows, singles),
        extensions=extensions,
        openings=openings,
        counts=problem.lattice.counts.copy(),
        secrets=listed,
        cuts=np.array([len(secret.antecedent) for secret in secrets]),
        tallies=np.column_stack([joints, antecedents]),
        supporters=Sets(sets.starts_of(joints), (np.cumsum(member) - 1)[np.concatenate(supporters)].astype(np.int32)),
        involving=sets.transpose(listed, np.bincount(listed.items, minlength=codes)),
        bar=np.array([problem.hidden.min_count, int(problem.hidden.confidence * _PRECISION), _PRECISION]),
        place=np.full(codes, -1),
        touched=np.empty((len(problem.lattice.counts) + 2, 2), np.int64),
    )
    return board, rows


def _is_rule(rules: Rules, counts: Ints, bar: Bar) -> Bools:
    largest = lattices.largest_antecedents(counts, bar.confidence)
    return (counts[rules.whole] >= bar.min_count) & (counts[rules.antecedent] <= largest[rules.whole])


def _candidates(problem: Problem, search: Search) -> tuple[Rules, Ints]:
    """The rules that are not secret, for anneal with the splits that could become rules; and what each weighs."""
    lattice, confidence = problem.lattice, problem.minable.confidence
    if search.method == "anneal":
        confidence *= 0 if watching.splits(lattice) < min(watching.MOST_SPLITS, problem.limit) else watching.NEARLY
    keys, protected = (
        keys_of(rules_of(lattice, confidence, False, problem.limit, ("--max-length",))),
        keys_in(lattice, problem.protected),
    )
    public = keys[~np.isin(keys, np.concatenate([keys_in(lattice, problem.secrets), protected]))]
    whole, antecedent = (side.astype(np.int32) for side in divmod(np.concatenate([public, protected]), 1 << 32))
    return Rules(whole, antecedent, whole), np.repeat([1, search.protection], [len(public), len(protected)])


def deletions(problem: Problem, search: Search) -> tuple[Ints, Int32s]:
    """The basket and the item of each deletion."""
    start, rows = _board(problem)
    rules, weights = _candidates(problem, search)
    strong, owners = _is_rule(rules, start.counts, problem.minable), start.baskets.owners()
    strength = start.counts[rules.whole] / start.counts[rules.antecedent] * strong * weights**3
    best = copy_of(start)
    wsda.hide(best, np.bincount(rules.whole, strength, len(start.counts)).astype(np.float64), problem.data.supports)

    if search.method == "anneal":
        watched, annealed = searching.Watched(rules, strong, weights), copy_of(start)
        gone = searching.deletions(start, problem.lattice, watched, problem.minable, search.seed, search.steps)
        wsda.delete(annealed, owners[gone], np.flatnonzero(gone))

        def harm(board: Board) -> tuple[int, int]:
            return int(weights[_is_rule(rules, board.counts, problem.minable) != strong].sum()), int(board.gone.sum())

        best = min(annealed, best, key=harm)
    return rows[owners[best.gone]], start.baskets.items[best.gone]
