"""Wildcards, protected rules, and the views that a recipient would mine."""

import math
from fractions import Fraction

import duckdb
import oracles
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from samples import SALES, basket_cases, rule_set

import dbaudit

JOB = {"min_support": 0.03, "min_confidence": 0.5}
QUICK = {"steps": 300_000}


def lists_of(table, least=0):
    found = {}
    for row in table.to_pylist():
        if row["quantity"] > least:
            found.setdefault(row["basket"], []).append(row["item"])
    return list(found.values())


@settings(max_examples=60)
@given(basket_cases(sizes=(25, 70, 300)), st.sampled_from(["wsda", "anneal"]), st.randoms(use_true_random=False))
def test_no_match_of_a_wildcard_is_minable_in_any_view(case, method, random):
    rows = [(at, item, random.choice([1, 2, 2, 2])) for at, basket in enumerate(case[0]) for item in basket]
    table = pa.table(list(map(list, zip(*rows, strict=True))) or [[]] * 3, names=["basket", "item", "quantity"])
    assume(lists_of(table, 1) and (rules := oracles.rules(lists_of(table), math.ceil(len(lists_of(table)) / 10), 0.5)))
    (a, *_), (c, *_) = random.choice(sorted(rules))
    secret, matches = random.choice(
        [
            (f"* => {c}", lambda left, right: c in right),
            (f"{a} => *", lambda left, right: left == (a,)),
            (f"{a}, * => {c}", lambda left, right: a in left and c in right),
            (f"*, {a} => *", lambda left, right: a in left),
        ]
    )
    options = {"keep": "quantity", "also_where": "quantity > 1", "method": method, "min_support": 0.1}
    hidden = dbaudit.rules.hide(table, secret, min_confidence=0.5, **options, **QUICK)
    for baskets in (lists_of(hidden.table), lists_of(hidden.table, 1)):
        left = oracles.rules(baskets, max(math.ceil(Fraction("0.095") * len(baskets)), 1), 0.475)
        assert not [rule for rule in left if matches(*rule)]
    assert len(lists_of(hidden.table)) == len(lists_of(table))
    assert hidden.report["secrets"]


def test_a_rule_that_cleaning_would_bring_back_stays_hidden():
    rows = [(n, item, 1) for n in range(30) for item in "ab"] + [(n, "a", -1) for n in range(30, 100)]
    table = pa.table(list(map(list, zip(*rows, strict=True))), names=["basket", "item", "quantity"])
    for views, comes_back in (([], True), (["quantity > 0"], False)):
        hidden = dbaudit.rules.hide(table, "a => b", keep="quantity", also_where=views, **JOB, **QUICK)
        assert (
            (("a",), ("b",)) in rule_set(dbaudit.rules.mine(hidden.table, where="quantity > 0", **JOB))
        ) == comes_back


def test_each_rule_that_would_be_lost_can_be_protected():
    secrets, before = (
        ["bread, butter => milk", "pasta => cheese", "milk => bread"],
        rule_set(dbaudit.rules.mine(SALES, **JOB)),
    )
    lost = dbaudit.rules.hide(SALES, secrets, **JOB, **QUICK).report["lost_examples"]
    assert lost
    for rule in lost[:4]:
        hidden = dbaudit.rules.hide(SALES, secrets, protect=pa.Table.from_pylist([rule]), **JOB, **QUICK)
        after = rule_set(dbaudit.rules.mine(hidden.table, **JOB))
        assert (tuple(rule["antecedent"]), tuple(rule["consequent"])) in after & before
        assert (("milk",), ("bread",)) not in after
        assert hidden.report["protected"] == [rule]


@pytest.mark.parametrize(
    ("secret", "options", "cause"),
    [
        ("* => butter", {"protect": "bread => butter"}, "is a secret"),
        ("bread => butter", {"protect": "soap => wine"}, "not minable to begin with"),
        (["bread, butter"], {"protect": "bread => butter"}, "no way was found"),
        ("* => *", {}, "names no item"),
        ("bread => butter", {"also_where": "quantity > 99"}, "keeps no row"),
        ("bread => butter", {"also_where": "quantiy > 1"}, "also_where"),
    ],
)
def test_what_cannot_be_promised_is_refused(tmp_path, secret, options, cause):
    with pytest.raises(dbaudit.InputError, match=cause):
        dbaudit.rules.hide(SALES, secret, output="out.csv", **JOB, **QUICK, **options)
    assert not list(tmp_path.iterdir())


def test_ignored_items_are_not_published_and_a_basket_may_have_two_columns():
    table = duckdb.sql(f"SELECT basket % 2 AS shop, basket // 2 AS till, item FROM '{SALES}'").to_arrow_table()
    hidden = dbaudit.rules.hide(table, "bread => butter", basket=["shop", "till"], ignore_items="soap", **JOB, **QUICK)
    gone = hidden.deletions.to_pylist()
    assert gone
    assert hidden.table.to_pylist() == [row for row in table.to_pylist() if row["item"] != "soap" and row not in gone]
