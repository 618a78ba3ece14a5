"""Found rules as a table, with their measures."""

import numpy as np
import pyarrow as pa

from dbaudit import formulas
from dbaudit.itemsets import baskets
from dbaudit.itemsets.kernels import ordering
from dbaudit.itemsets.kernels.lattice import Lattice, Rules
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Ints


def as_table(lattice: Lattice, rules: Rules, names: pa.Array, total: int, ordered: bool = True) -> pa.Table:
    """The rules, surest first if `ordered`."""
    named = baskets.as_lists(lattice.itemsets, names)
    order = _surest_first(lattice, rules) if ordered else np.arange(len(rules.whole))

    def piece(span: tuple[int, int]) -> pa.RecordBatch:
        whole, antecedent, consequent = (rows.take(order[slice(*span)]) for rows in rules)
        count, left, right = (lattice.counts.take(rows) for rows in (whole, antecedent, consequent))
        support, left_support, right_support = (formulas.support(each, total) for each in (count, left, right))
        confidence = formulas.confidence(count, left)
        return pa.record_batch(
            {
                "antecedent": named.take(antecedent),
                "consequent": named.take(consequent),
                "count": count,
                "support": support,
                "confidence": confidence,
                "lift": formulas.lift(confidence, right_support),
                "leverage": formulas.leverage(support, left_support, right_support),
                "conviction": formulas.conviction(confidence, right_support),
            }
        )

    return pa.Table.from_batches(threads.run(piece, threads.spans(len(order), 1 << 15) or [(0, 0)]))


def _surest_first(lattice: Lattice, rules: Rules) -> Ints:
    """The rules by falling confidence and count. Unless they are very many, ties go by antecedent and consequent."""
    count = lattice.counts.take(rules.whole)
    # Positive floats are in the order of their bits. Two ratios of numbers up to n are equal or differ by one part in
    # n squared, so the later bits decide nothing, and a shorter key sorts faster.
    confidence = formulas.confidence(count, lattice.counts.take(rules.antecedent)).view(np.int64)
    confidence >>= max(51 - 2 * int(lattice.counts.max(initial=0)).bit_length(), 0)
    keys = [np.negative(key, out=key) for key in (confidence, count)]
    if formulas.is_fully_ordered(len(count)):
        is_side = np.zeros(lattice.itemsets.size, np.bool_)
        is_side[rules.antecedent] = is_side[rules.consequent] = True
        sides, ranks = np.flatnonzero(is_side), np.empty(len(is_side), np.int64)
        ranks[sides[ordering.as_lists(lattice.itemsets.take(sides), np.zeros_like(sides))]] = np.arange(len(sides))
        keys += [ranks.take(rules.antecedent), ranks.take(rules.consequent)]
    return ordering.by_keys(keys)
