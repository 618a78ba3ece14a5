"""The rules that patterns such as `* => milk` stand for in some baskets."""

from collections.abc import Callable

import numpy as np

from dbaudit.itemsets.definitions import rules_of
from dbaudit.itemsets.kernels.lattice import Lattice
from dbaudit.rules.hiding.secrets import Bar, Pattern, Secret
from dbaudit.runtime.arrays import Bools, Int32s


def expand(
    patterns: list[Pattern], mined: Callable[[], Lattice], bar: Bar, limit: int, shortest: bool = True
) -> list[Secret]:
    """The plain patterns as they are, then the minable rules that match the others, among the itemsets `mined`.

    A rule is no stronger than one with part of its consequent, so to hide them the `shortest` consequents are enough.
    """
    found = [pattern.named for pattern in patterns if not pattern.is_wild]
    if wild := [pattern for pattern in patterns if pattern.is_wild]:
        lattice = mined()
        single = all(len(each.named.consequent) < 2 and (shortest or not each.any_consequent) for each in wild)
        rules = rules_of(lattice, bar.confidence, single, limit, ("--max-length",))
        matches = np.zeros(len(rules.whole), np.bool_)
        for (antecedent, consequent), any_antecedent, any_consequent in wild:
            size = None if any_consequent and not shortest else max(len(consequent), 1)
            left = _fits(lattice, rules.antecedent, antecedent, None if any_antecedent else len(antecedent))
            matches |= left & _fits(lattice, rules.consequent, consequent, size)
        sides = zip(rules.antecedent[matches], rules.consequent[matches], strict=True)
        found += sorted(Secret(*(tuple(lattice.itemsets.at(row).tolist()) for row in rows)) for rows in sides)
    return list(dict.fromkeys(found))


def _fits(lattice: Lattice, rows: Int32s, items: tuple[int, ...], size: int | None) -> Bools:
    itemsets = lattice.itemsets
    fits = np.bincount(itemsets.owners()[np.isin(itemsets.items, items)], minlength=itemsets.size) == len(items)
    return np.asarray((fits if size is None else fits & (itemsets.lengths == size))[rows])


def covers(pattern: Pattern, rule: Secret) -> bool:
    sides = zip(pattern.named, (pattern.any_antecedent, pattern.any_consequent), rule, strict=True)
    return bool(rule.antecedent) == bool(pattern.named.antecedent or pattern.any_antecedent) and all(
        set(own) <= set(other) if wild else own == other for own, wild, other in sides
    )
