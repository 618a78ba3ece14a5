import json
from pathlib import Path

import duckdb
import oracles
import pyarrow as pa
import pytest
from samples import SALES, as_dict, leftovers, opened

import dbaudit

LINES = pa.Table.from_pylist(
    [
        dict(zip(["shop", "till", "item", "name", "sold"], row, strict=True))
        for row in [
            *[
                ("a", 1, "m", "Milk", 1),
                ("a", 1, "b", "Bread", 1),
                ("a", 1, "POST", None, 1),
                ("a", 1, "m", "milk?", 2),
            ],
            *[("b", 1, "m", "Milk ", 1), ("b", 1, "b", "", 1), ("a", 2, "POST", None, 1), ("b", 2, "M ", None, -1)],
        ]
    ]
)
TASK = {"basket": ["shop", "till"], "ignore_items": "POST", "label": "name", "where": "sold > 0"}


def test_baskets_of_several_columns_with_ignored_items_and_labels(sql):
    found = dbaudit.itemsets.mine(LINES, min_count=1, **TASK)
    assert as_dict(found) == oracles.itemsets([["m", "b"], ["m", "b"], []], 1)
    assert set(found["support"].to_pylist()) == {2 / 3}
    assert sorted(found["labels"].to_pylist()) == [["Bread"], ["Bread", "Milk"], ["Milk"]]

    sql.from_arrow(LINES).create("lines")
    sql.execute("""
        CREATE VIEW chosen AS SELECT (shop, till) AS basket, * FROM lines WHERE sold > 0;
        CREATE VIEW lists AS FROM dbaudit_lists('chosen', 'basket', 'item', ignore := ['POST']);
        CREATE VIEW found AS FROM dbaudit_itemsets('lists', NULL, 'items', min_count := 1);
        CREATE VIEW names AS FROM dbaudit_labels('chosen', 'item', 'name')""")
    in_sql = sql.sql("FROM dbaudit_labelled('found', 'names')").to_arrow_table().to_pylist()
    assert sorted(in_sql, key=str) == sorted(found.to_pylist(), key=str)


def test_labels_stay_home_and_come_back_on_rules():
    dbaudit.itemsets.outsource(LINES, min_count=2, job="j", output="out", **TASK)
    assert not any(b"Milk" in path.read_bytes() for path in Path("out").iterdir())
    rules = dbaudit.verify("j", dbaudit.answer("out"), min_confidence=0.5).result
    expected = dbaudit.rules.mine(LINES, min_count=2, min_confidence=0.5, **TASK)
    assert sorted(rules.to_pylist(), key=str) == sorted(expected.to_pylist(), key=str)
    assert sorted(rules["consequent_labels"].to_pylist()) == [["Bread"], ["Milk"]]


def test_an_ignored_item_that_is_absent_is_pointed_out(caplog):
    dbaudit.itemsets.mine(SALES, min_count=50, ignore_items=["milk", "Soap"])
    assert "'Soap', which no basket has" in caplog.text


def test_the_profile_finds_oddities_and_sizes(sql):
    long = pa.table(
        {"basket": [9] * 99 + list(range(50)), "item": [f"i{n}" for n in range(96)] + ["I 1", "i2", "i2"] + ["x"] * 50}
    )
    facts = dbaudit.itemsets.profile(long)
    assert (facts["baskets"], facts["items"], facts["longest"], facts["repeats"]) == (50, 98, 98, 2)
    assert facts["lookalike_examples"] == [["I 1", "i1"]]
    assert facts["very_long_examples"] == [{"basket": 9, "items": 98}]
    assert [row["itemsets"] for row in facts.pop("sizes")][-2:] == [1, None]
    sql.from_arrow(long).create("long")
    assert sql.sql("FROM dbaudit_profile('long', 'basket', 'item')").to_arrow_table().to_pylist() == [facts]
    for row in dbaudit.itemsets.profile(SALES)["sizes"]:
        assert row["itemsets"] == len(dbaudit.itemsets.mine(SALES, min_support=row["min_support"]))


@pytest.mark.parametrize(("kind", "name"), [("csv", "data.csv"), ("fimi", "data.dat")])
def test_providers_without_parquet_get_every_basket(kind, name):
    options = {"min_support": 0.2, "scheme": "one-to-one"}  # which leaves some baskets empty
    job = dbaudit.itemsets.outsource(SALES, job="j", output="out", data_format=kind, **options)
    assert name in Path("out/README.txt").read_text()
    assert len(Path("out", name).read_text().splitlines()) == job["baskets"] + (kind == "csv")
    result = dbaudit.verify("j", dbaudit.answer("out")).result
    assert as_dict(result) == as_dict(dbaudit.itemsets.mine(SALES, min_support=0.2))


def test_rare_items_do_not_leave():
    dbaudit.itemsets.outsource(SALES, min_support=0.2, scheme="one-to-one", job="j", output="out")
    tokens = {token for basket in opened("out")[1]["items"].to_pylist() for token in basket}
    frequent = duckdb.sql(f"SELECT item FROM '{SALES}' GROUP BY item HAVING count(*) >= 80").fetchall()
    assert len(tokens) == len(frequent) < 20


def test_a_dry_run_measures_exposure_and_records_nothing(cli):
    task = ("itemsets", "outsource", SALES, "--min-support", 0.03, "--scheme", "one-to-one", "--dry-run")
    told = json.loads(cli(*task, "--json").stdout)
    assert len(told["sample"]) == 5
    assert max(attack["top"] for attack in told["exposure"]["attacks"]) > 0.3
    assert "re-identified" in cli(*task).stdout
    assert leftovers() == []


def test_items_that_differ_only_by_case_or_spaces_are_mentioned(caplog):
    dbaudit.itemsets.mine(pa.table({"items": [["tea", "milk"], ["bread"]]}), min_count=1)
    assert not caplog.text
    found = dbaudit.itemsets.mine(pa.table({"items": [["tea", "milk"], ["Milk "]]}), min_count=1, max_length=1)
    assert (len(found), "'Milk ' and 'milk' differ only" in caplog.text) == (3, True)
