import json
import math
from pathlib import Path

import duckdb
import numpy as np
import oracles
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import SALES, as_dict, basket_cases, baskets_of, public, rule_set

import dbaudit
from dbaudit.database import queries
from dbaudit.io import outputs
from dbaudit.itemsets.kernels import miner

KINDS, LENGTHS = st.sampled_from(["all", "closed", "maximal"]), st.sampled_from([None, None, 1, 2, 3])
CONFIDENCES = st.sampled_from([0, 0.3, 0.5, 0.8, 1])


@settings(max_examples=400)
@given(basket_cases(sizes=(1, 3, 25, 70, 300, 1000)), KINDS, LENGTHS)
def test_the_miner_agrees_with_brute_force(case, kind, max_length):
    baskets, min_count = case
    found = dbaudit.itemsets.mine(baskets_of(baskets), min_count=min_count, kind=kind, max_length=max_length)
    assert as_dict(found) == oracles.itemsets(baskets, min_count, kind, max_length)
    assert found["support"].to_pylist() == [count / len(baskets) for count in found["count"].to_pylist()]


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_nested_sparse_tables_and_running_out_of_room(monkeypatch, kind):
    rng = np.random.default_rng(0)
    baskets = [[*rng.choice(3, 2), *rng.integers(3, 150, 3), *[999] * (i % 9 > 0)] for i in range(6000)]
    baskets += [[0, 1, 2]] * 9000 + [[0], [1], [2]] * 3000
    baskets = [[int(item) for item in basket] for basket in baskets]
    monkeypatch.setattr(miner, "FIRST_ROOM", 64)
    assert as_dict(dbaudit.itemsets.mine(baskets_of(baskets), min_count=2, kind=kind)) == oracles.itemsets(
        baskets, 2, kind
    )


@settings(max_examples=100)
@given(basket_cases(), CONFIDENCES, st.booleans())
def test_rules_agree_with_brute_force(case, confidence, single):
    baskets, min_count = case
    options = {"min_confidence": confidence, "single_consequent": single}
    found = dbaudit.rules.mine(baskets_of(baskets), min_count=min_count, **options)
    expected = {rule for rule in oracles.rules(baskets, min_count, confidence) if not single or len(rule[1]) == 1}
    assert rule_set(found) == expected
    itemsets = dbaudit.itemsets.mine(baskets_of(baskets), min_count=min_count)
    assert dbaudit.rules.from_itemsets(itemsets, **options).to_pylist() == found.to_pylist()


@settings(max_examples=25)
@given(basket_cases(sizes=(1, 3, 25, 70)), KINDS, LENGTHS, CONFIDENCES)
def test_the_macros_agree_with_brute_force(sql, case, kind, max_length, confidence):
    baskets, min_count = case
    sql.register("sales", baskets_of(baskets))
    call = queries.call(
        "dbaudit_itemsets", "sales", None, "items", min_count=min_count, kind=kind, max_length=max_length
    )
    assert as_dict(sql.sql(call).to_arrow_table()) == oracles.itemsets(baskets, min_count, kind, max_length)
    call = queries.call("dbaudit_rules", "sales", None, "items", min_count=min_count, min_confidence=confidence)
    assert rule_set(sql.sql(call).to_arrow_table()) == oracles.rules(baskets, min_count, confidence)


@pytest.fixture
def mine(sql_or_none):
    def run(what, table, **options):
        if (sql := sql_or_none) is None:
            return getattr(dbaudit, what).mine(table, **options)
        sql.register("sales", table)
        columns = ("basket", "item") if "item" in table.column_names else (None, "items")
        return sql.sql(queries.call(f"dbaudit_{what}", "sales", *columns, **options)).to_arrow_table()

    return run


def test_the_definitions_at_their_edges(mine):
    assert as_dict(mine("itemsets", baskets_of([[1]] * 7 + [[]] * 18), min_support=0.28)) == {(1,): 7}
    assert as_dict(mine("itemsets", baskets_of([[1]] * 7 + [[]] * 19), min_support=0.28)) == {}
    assert ((1,), (2,)) in rule_set(
        mine("rules", baskets_of([[1, 2]] * 44 + [[1]] * 11), min_count=1, min_confidence=0.8)
    )
    assert len(mine("itemsets", baskets_of([list(range(11))] * 3), min_support=1)) == 2047
    long = pa.table({"basket": ["a", "a", "b", "a"], "item": ["007", "7", "7", "007"]})
    assert as_dict(mine("itemsets", long, min_count=1)) == {("007",): 1, ("7",): 2, ("007", "7"): 1}


def test_a_rules_measures(mine):
    rules = mine("rules", baskets_of([[1, 2]] * 3 + [[1]] + [[]] * 4), min_count=1, min_confidence=0.5).to_pylist()
    assert sorted(rules, key=lambda rule: rule["antecedent"]) == [
        {
            "antecedent": [1],
            "consequent": [2],
            "count": 3,
            "support": 0.375,
            "confidence": 0.75,
            "lift": 2,
            "leverage": 0.1875,
            "conviction": 2.5,
        },
        {
            "antecedent": [2],
            "consequent": [1],
            "count": 3,
            "support": 0.375,
            "confidence": 1,
            "lift": 2,
            "leverage": 0.1875,
            "conviction": math.inf,
        },
    ]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (baskets_of([[1]]), {"min_support": 0}, "support must be"),
        (baskets_of([[1]]), {"min_support": 10}, "support must be"),
        (baskets_of([[1]]), {"min_support": math.nan}, "support must be"),
        (baskets_of([[1]]), {"min_count": 0}, "count must be"),
        (baskets_of([[1]]), {}, "give either"),
        (baskets_of([]), {"min_count": 1}, "no baskets"),
        (baskets_of([[1, None]]), {"min_count": 1}, "NULL"),
        (baskets_of([[1], None]), {"min_count": 1}, "NULL"),
        (pa.table({"basket": [1, None], "item": [1, 2]}), {"min_count": 1}, "NULL"),
        (pa.table({"basket": [1, 2], "item": [1, None]}), {"min_count": 1}, "NULL"),
        (baskets_of([list(range(40))]), {"min_count": 1}, "limit of 20,?000,?000 itemsets.*max.length"),
    ],
)
def test_bad_input_is_refused(mine, table, options, message):
    with pytest.raises((dbaudit.InputError, duckdb.Error), match=message):
        mine("itemsets", table, **options)


def test_the_options_that_a_refusal_names_do_help():
    basket = baskets_of([list(range(40))])
    assert len(dbaudit.itemsets.mine(basket, min_count=1, kind="closed")) == 1
    assert len(dbaudit.itemsets.mine(basket, min_count=1, max_length=2)) == 40 + 780
    holes = baskets_of([[item for item in range(40) if item != hole] for hole in range(40)] + [list(range(40))])
    assert len(dbaudit.itemsets.mine(holes, min_count=1, kind="maximal")) == 1
    with pytest.raises(dbaudit.InputError, match="limit of 5,000 rules"):
        dbaudit.rules.mine(baskets_of([list(range(10))]), min_count=1, min_confidence=1, limit=5000)


def test_rules_need_all_the_itemsets():
    closed = dbaudit.itemsets.mine(baskets_of([[1, 2], [1, 2, 3]]), min_count=1, kind="closed")
    with pytest.raises(dbaudit.InputError, match="closed or maximal"):
        dbaudit.rules.from_itemsets(closed, min_confidence=0.5)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", "basket,item\n1,7\n2,007\n1,007\n1,7\n", {}),
        ("a.csv", "Sales\n\nBasket; Item\n1; 7\n;\n2; 007\n1; 007\n", {}),
        ("a.csv", 'items\n"[""7"",""007""]"\n"[""007""]"\n', {}),
        ("a.dat", "7 007 \r\n007\r\n\r\n", {}),
        ("a.txt", "7, 007\n007,\n", {"format": "baskets"}),
        ("a.txt", "7;007\n\n007\n", {"format": "baskets", "blank_lines": "skip"}),
    ],
)
def test_every_form_of_baskets(name, content, options):
    Path(name).write_bytes(content.encode())
    found = dbaudit.itemsets.mine(name, min_support=0.5, **options)
    assert as_dict(found) == {("007",): 2, ("7",): 1, ("007", "7"): 1}


def test_a_file_of_lines_is_never_misread():
    Path("a.csv").write_text("milk,bread\n\nmilk\ntea,milk,jam\n")
    for layout in (None, "baskets"):
        with pytest.raises(dbaudit.InputError, match="blank_lines"):
            dbaudit.itemsets.mine("a.csv", min_count=1, format=layout)
    counted = dbaudit.itemsets.mine("a.csv", min_count=3, format="baskets", blank_lines="count")
    assert counted["support"].to_pylist() == [0.75]


def test_rules_from_a_saved_result(cli):
    outputs.write(dbaudit.itemsets.mine(SALES, min_count=9), Path("itemsets.csv"))
    direct = cli("rules", "mine", SALES, "--min-count", 9, "--min-confidence", 0.5).stdout
    assert sorted(
        cli("rules", "mine", "itemsets.csv", "--from-itemsets", "--min-confidence", 0.5).stdout.splitlines()
    ) == sorted(direct.splitlines())
    assert direct.count("\n") > 10


def test_reference_counts(data):
    reference = json.loads((data / "reference.json").read_text())
    for job in reference["itemsets"]:
        for kind, key in (("all", "itemsets"), ("closed", "closed"), ("maximal", "maximal")):
            assert (
                len(dbaudit.itemsets.mine(**public(data, job["file"]), min_count=job["min_count"], kind=kind))
                == job[key]
            )
    for job in reference["rules"]:
        for single, key in ((False, "rules"), (True, "single_consequent")):
            options = {
                "min_count": job["min_count"],
                "min_confidence": job["min_confidence"],
                "single_consequent": single,
            }
            assert len(dbaudit.rules.mine(**public(data, job["file"]), **options)) == job[key]
