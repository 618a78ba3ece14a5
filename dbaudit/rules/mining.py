"""`rules mine`."""

from fractions import Fraction
from typing import Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import calls, threads, thresholds
from dbaudit.errors import InputError
from dbaudit.io import columns, lists, sources
from dbaudit.itemsets import baskets, forms, labels
from dbaudit.itemsets.goals import LIMIT, Goal, rules_of
from dbaudit.itemsets.kernels import sets
from dbaudit.itemsets.kernels.lattice import Lattice, Rules, link, of_frequent


def confidence_of(value: thresholds.Share) -> Fraction:
    return thresholds.fraction(value, "--min-confidence", allow_zero=True, allow_one=True)


@calls.public
def mine(
    source: sources.Source,
    *,
    min_confidence: thresholds.Share,
    min_support: thresholds.Share | None = None,
    min_count: int | None = None,
    max_length: int | None = None,
    single_consequent: bool = False,
    limit: int = LIMIT,
    **reading: Unpack[forms.Reading],
) -> pa.Table:
    """The association rules of baskets, with consequents of every size unless `single_consequent`."""
    goal, confidence = Goal(min_support, min_count, "all", max_length, limit), confidence_of(min_confidence)
    data = baskets.read(source, reading)
    lattice = lattice_of(data, goal)
    rules = as_table(lattice, rules_of(lattice, confidence, single_consequent, limit), data.names, data.size)
    return labels.added(rules, data.labels)


@calls.public
def from_itemsets(
    itemsets: sources.Source,
    *,
    min_confidence: thresholds.Share,
    single_consequent: bool = False,
    limit: int = LIMIT,
    table: str | None = None,
    con: sources.Connection | None = None,
    **running: Unpack[calls.Running],
) -> pa.Table:
    """The rules of a whole result of `itemsets.mine` or `verify`."""
    confidence, given = confidence_of(min_confidence), sources.read(itemsets, table, con, ["items"])
    name, *figures = (columns.require(given, name, " in the itemsets") for name in ("items", "count", "support"))
    column = given[name] if lists.is_list(given[name].type) else lists.typed(lists.parse_cells(given[name]))
    counts, supports = (np.array(pc.cast(figure, pa.float64())) for figure in columns.numbers(given, figures))
    total = round(counts.max() / supports.max()) if len(counts) and supports.min() > 0 else 1
    if pc.list_flatten(column).null_count or not (np.allclose(counts, supports * total, 1e-9) and np.all(counts >= 1)):
        raise InputError("the itemsets need items, and a count and an unrounded support that agree, in every row")
    data = baskets.of_lists(column)
    lattice = link(sets.in_order(data.sets), counts.astype(np.int64)) if data.sets.lengths.all() else 0
    if isinstance(lattice, int):
        raise InputError(
            f"the itemset {column[lattice].as_py()} is empty, repeated or lacks a subset; rules need all the frequent "
            "itemsets, not just the closed or maximal ones"
        )
    return as_table(lattice, rules_of(lattice, confidence, single_consequent, limit), data.names, total)


def lattice_of(data: baskets.Counted, goal: Goal) -> Lattice:
    return of_frequent(*goal.search(data).itemsets(len(data.names)))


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
