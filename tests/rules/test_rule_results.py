"""Rules come in one order, and with the same measures to the last bit, through every interface."""

import math

import numpy as np
import oracles
import pyarrow as pa
import pytest
from hypothesis import given, settings
from samples import basket_cases, baskets_of

import dbaudit
from dbaudit import formulas
from dbaudit.database import queries

TIED = [["b", "B", "é", "a"], ["Z", "b", "a", "e"], ["e", "é", "B", "Z"], ["a", "ab"], ["ab", "b", "Z"], ["a"], ["a"]]


def expected_rules(baskets, min_count):
    counts = {tuple(sorted(items)): count for items, count in oracles.itemsets(baskets, min_count).items()}
    total, rows = len(baskets), []
    for antecedent, consequent, *_ in oracles.rules(baskets, min_count, 0.2):
        sides = sorted(antecedent), sorted(consequent)
        count, left, right = (counts[tuple(sorted(items))] for items in (sides[0] + sides[1], *sides))
        lift, leverage = count / left / (right / total), count / total - left / total * (right / total)
        conviction = (1 - right / total) / (1 - count / left) if count < left else math.inf
        rows.append((*sides, count, count / total, count / left, lift, leverage, conviction))
    return sorted(rows, key=lambda row: (-row[4], -row[2], row[0], row[1]))


def listed(table):
    return [tuple(row.values()) for row in table.to_pylist()]


@settings(max_examples=60)
@given(basket_cases())
def test_rules_come_by_confidence_count_antecedent_and_consequent(case):
    baskets, min_count = case
    found = dbaudit.rules.mine(baskets_of(baskets), min_count=min_count, min_confidence=0.2)
    assert listed(found) == expected_rules(baskets, min_count)


@pytest.mark.parametrize("hostile", [False, True])
def test_the_macros_give_that_order_and_those_measures(sql, hostile, hostile_settings):
    if hostile:
        sql.execute(hostile_settings)
    sql.register("sales", baskets_of(TIED, pa.string()))
    sql.register("itemsets", dbaudit.itemsets.mine(baskets_of(TIED, pa.string()), min_count=1))
    mined = queries.call("dbaudit_rules", "sales", None, "items", min_count=1, min_confidence=0.2)
    for call in (mined, queries.call("dbaudit_rules_from_itemsets", "itemsets", 0.2)):
        assert listed(sql.sql(call).to_arrow_table()) == expected_rules(TIED, 1)


@pytest.mark.parametrize("half", [500, 2**19 - 2, 2**23 - 2])
def test_the_closest_confidences_are_told_apart(half):
    counts = [2 * half + 1, 2 * half + 1, 2 * half - 1, half + 1, half]
    itemsets = pa.table({"items": [[1], [2], [3], [1, 2], [1, 3]], "count": counts})
    found = dbaudit.rules.from_itemsets(itemsets, min_confidence=0.5)
    assert found["antecedent"].to_pylist() == [[3], [1], [2]]


def test_a_large_result_is_surest_first_on_any_number_of_threads(sql_or_none):
    baskets = baskets_of([np.flatnonzero(row).tolist() for row in np.random.default_rng(0).random((60, 11)) < 0.8])

    def mine(baskets, threads):
        if (sql := sql_or_none) is None:
            return dbaudit.rules.mine(baskets, min_count=1, min_confidence=0, threads=threads)
        sql.register("sales", baskets)
        sql.execute(f"SET threads = {threads}")
        return sql.sql(
            queries.call("dbaudit_rules", "sales", None, "items", min_count=1, min_confidence=0)
        ).to_arrow_table()

    one, two = mine(baskets, 1), mine(baskets, 2)
    assert len(one) == 3**11 - 2**12 + 1 > formulas.FULLY_ORDERED
    assert one.equals(two) or sql_or_none is not None  # SQL leaves the ties of so large a result in any order.
    assert one.equals(one.sort_by([("confidence", "descending"), ("count", "descending")]))
