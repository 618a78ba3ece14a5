"""Itemsets come in one order through every interface."""

import json
import sqlite3

import numpy as np
import oracles
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import as_dict, basket_cases, baskets_of

import dbaudit
from dbaudit import formulas
from dbaudit.database import queries
from dbaudit.itemsets.kernels import ordering

TIED = [["b", "B", "é", "a"], ["Z", "b", "a", "e"], ["e", "é", "B", "Z"], ["a", "ab"], ["ab", "b", "Z"]] * 2


def in_order(itemsets):
    return sorted(((sorted(items), count) for items, count in itemsets.items()), key=lambda row: (-row[1], row[0]))


def listed(rows):
    return [(row["items"], row["count"]) for row in rows]


@settings(max_examples=100)
@given(basket_cases(), st.sampled_from(["all", "closed", "maximal"]), st.sampled_from([None, 2]))
def test_itemsets_come_commonest_first_and_then_by_their_items(case, kind, max_length):
    baskets, min_count = case
    found = dbaudit.itemsets.mine(baskets_of(baskets), min_count=min_count, kind=kind, max_length=max_length)
    assert listed(found.to_pylist()) == in_order(oracles.itemsets(baskets, min_count, kind, max_length))


def test_long_itemsets_that_differ_only_at_their_ends_are_in_order():
    baskets = [[*range(start, start + 90), 500 + end] for start in (100, 0) for end in (3, 1, 4, 0, 2)]
    found = dbaudit.itemsets.mine(baskets_of(baskets), min_count=1, kind="maximal")
    assert found["items"].to_pylist() == sorted(baskets)


def test_the_macros_give_that_order(sql):
    sql.register("sales", baskets_of(TIED, pa.string()))
    found = sql.sql(queries.call("dbaudit_itemsets", "sales", None, "items", min_count=2)).to_arrow_table()
    assert listed(found.to_pylist()) == in_order(oracles.itemsets(TIED, 2))


def test_the_command_line_and_sqlite_give_that_order(cli):
    expected = in_order(oracles.itemsets(TIED, 2))
    pq.write_table(baskets_of(TIED, pa.string()), "sales.parquet")
    cli("itemsets", "mine", "sales.parquet", "--min-count", 2, "-o", "found.parquet")
    assert listed(pq.read_table("found.parquet").to_pylist()) == expected
    lite = sqlite3.connect(":memory:")
    dbaudit.register(lite)
    lite.execute("CREATE TABLE sales (basket, item)")
    lite.executemany("INSERT INTO sales VALUES (?, ?)", [(at, item) for at, row in enumerate(TIED) for item in row])
    assert (
        listed(json.loads(lite.execute("SELECT dbaudit_itemsets(basket, item, 2) FROM sales").fetchone()[0]))
        == expected
    )
    lite.close()


@settings(max_examples=100)
@given(basket_cases(), st.sampled_from(["all", "closed"]), st.sampled_from([None, 2]))
def test_a_result_too_large_to_order_in_full_is_whole_and_commonest_first(case, kind, max_length):
    baskets, min_count = case
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(formulas, "FULLY_ORDERED", 0)
        found = dbaudit.itemsets.mine(baskets_of(baskets), min_count=min_count, kind=kind, max_length=max_length)
    expected = oracles.itemsets(baskets, min_count, kind, max_length)
    assert as_dict(found) == expected
    assert found["count"].to_pylist() == sorted(expected.values(), reverse=True)


def test_a_large_result_is_the_same_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    baskets = baskets_of([[f"i{item}" for item in rng.choice(30, 14, replace=False)] for _ in range(20)], pa.string())
    one, two = (dbaudit.itemsets.mine(baskets, min_count=1, threads=threads) for threads in (1, 2))
    assert len(one) > formulas.FULLY_ORDERED
    assert one.equals(two)
    assert np.all(np.diff(one["count"].to_numpy()) <= 0)
    dbaudit.itemsets.check(baskets, one, min_count=1)


@pytest.mark.parametrize("bits", [0, 2, 30, 62])
def test_keys_of_any_width_sort_as_tuples_do(bits):
    rng = np.random.default_rng(bits)
    keys = [rng.choice(-rng.integers(0, 1 << bits, 6), 70_000) for _ in range(3)]
    assert np.array_equal(ordering.by_keys(keys), np.lexsort(keys[::-1]))
