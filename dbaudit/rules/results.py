"""Found rules as a table, with their measures."""

import numpy as np
import pyarrow as pa

from dbaudit.itemsets import baskets
from dbaudit.itemsets.kernels.lattice import Lattice, Rules
from dbaudit.runtime import threads


def as_table(lattice: Lattice, rules: Rules, names: pa.Array, total: int) -> pa.Table:
    named = baskets.as_lists(lattice.itemsets, names)

    def piece(span: tuple[int, int]) -> pa.RecordBatch:
        whole, antecedent, consequent = (rows[slice(*span)] for rows in rules)
        count = lattice.counts.take(whole)
        left, right = (lattice.counts.take(rows).astype(np.float64) for rows in (antecedent, consequent))
        support, confidence, expected = count / total, count / left, right / total
        conviction = np.divide(1 - expected, 1 - confidence, out=np.full(len(count), np.inf), where=count < left)
        return pa.record_batch(
            {
                "antecedent": named.take(antecedent),
                "consequent": named.take(consequent),
                "count": count,
                "support": support,
                "confidence": confidence,
                "lift": confidence / expected,
                "leverage": support - left / total * expected,
                "conviction": conviction,
            }
        )

    return pa.Table.from_batches(threads.run(piece, threads.spans(len(rules.whole), 1 << 15) or [(0, 0)]))
