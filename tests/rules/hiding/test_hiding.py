import json
import math
import stat
from collections import Counter
from fractions import Fraction
from itertools import product
from pathlib import Path

import duckdb
import numpy as np
import oracles
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from mlxtend.frequent_patterns import apriori
from samples import SALES, basket_cases, baskets_of, leftovers, public

import dbaudit
from dbaudit.rules.hiding import last_items, problems

METHODS = ["wsda", "anneal"]
QUICK = {"steps": 300_000}
SALES_JOB = {"min_support": 0.03, "min_confidence": 0.5} | QUICK


def line(left, right):
    return " => ".join(", ".join(map(str, side)) for side in (left, right) if side)


@settings(max_examples=120)
@given(
    basket_cases(sizes=(3, 25, 70, 300)),
    st.sampled_from(METHODS),
    st.sampled_from([0, 0.05, 0.4]),
    st.sampled_from([0, 0.5, 1]),
    st.randoms(use_true_random=False),
)
def test_no_secret_survives_and_the_report_is_true(case, method, margin, confidence, random):
    baskets, min_count = case
    before, frequent = oracles.rules(baskets, min_count, confidence), oracles.itemsets(baskets, min_count)
    assume(before)
    rules = random.sample(sorted(before), min(len(before), random.choice([1, 3, 12])))
    itemsets = random.sample(sorted(frequent), random.choice([0, 0, 1]))
    secrets = [line(*rule) for rule in rules] + [line((), items) for items in itemsets]
    options = {"min_count": min_count, "min_confidence": confidence, "margin": margin} | QUICK
    hidden = dbaudit.rules.hide(baskets_of(baskets), secrets, method=method, **options)

    output, left = hidden.table["items"].to_pylist(), 1 - Fraction(str(margin))
    lowered = math.ceil(min_count * left)
    assert not oracles.rules(output, lowered, Fraction(str(confidence)) * left) & set(rules)
    assert not oracles.itemsets(output, lowered).keys() & set(itemsets)
    deleted = {(row["basket"] - 1, row["item"]) for row in hidden.deletions.to_pylist()}
    assert output == [[item for item in basket if (at, item) not in deleted] for at, basket in enumerate(baskets)]
    after, report = oracles.rules(output, min_count, confidence), hidden.report
    assert (report["lost_rules"], report["ghost_rules"]) == (len(before - after - set(rules)), len(after - before))
    assert (report["deletions"], report["baskets_touched"]) == (len(deleted), len({basket for basket, _ in deleted}))
    if method == "anneal":
        plain = dbaudit.rules.hide(baskets_of(baskets), secrets, method="wsda", **options).report
        assert report["lost_rules"] + report["ghost_rules"] <= plain["lost_rules"] + plain["ghost_rules"]


def test_wsda_takes_the_fewest_deletions_from_the_lightest_baskets():
    baskets = baskets_of([[1, 2, 3]] * 4 + [[1, 2]] * 4 + [[1]] * 2)
    options = {"method": "wsda", "margin": 0, "min_confidence": 0.6}
    by_confidence = dbaudit.rules.hide(baskets, ["1 => 2"], min_count=2, **options).deletions
    assert by_confidence.to_pylist() == [
        {"basket": basket, "item": 2} for basket in (5, 6, 7)
    ]  # floor(8 - 0.6 * 10) + 1
    assert len(dbaudit.rules.hide(baskets, ["1 => 2"], min_count=7, **options).deletions) == 2  # 8 - 7 + 1


def test_a_seed_fixes_the_result():
    runs = [
        dbaudit.rules.hide(SALES, ["bread => butter", "pasta => cheese"], seed=seed, **SALES_JOB).table
        for seed in (1, 1, 2)
    ]
    assert runs[0] == runs[1] != runs[2]


def test_long_form_keeps_order_types_and_baskets_and_drops_every_copy():
    table = pa.table({
        "line": range(9), "item": pa.array([2, 1, 2, 1, 2, 2, 1, 1, 2], pa.int16()), "total": [9.5] * 9,
        "basket": list("bbbaaaccc"),
    })  # fmt: skip
    hidden = dbaudit.rules.hide(table, ["1 => 2"], min_count=1, min_confidence=0.5, keep=["line"])
    assert hidden.table.schema == table.drop_columns("total").schema
    deleted = {(row["basket"], row["item"]) for row in hidden.deletions.to_pylist()}
    assert hidden.table.to_pylist() == [
        row for row in table.drop_columns("total").to_pylist() if (row["basket"], row["item"]) not in deleted
    ]
    assert set(hidden.table["basket"].to_pylist()) == set("abc")


@pytest.mark.parametrize("method", METHODS)
def test_no_basket_vanishes(method):
    table = pa.table({"basket": [1, 2, 2, 3, 3, 4, 4], "item": list("aababac")})
    options = {"min_confidence": 0.5, "margin": 0, "method": method}
    kept = dbaudit.rules.hide(table, ["a", "b"], min_count=3, **options).table
    assert set(kept["basket"].to_pylist()) == {1, 2, 3, 4}
    with pytest.raises(dbaudit.InputError, match="as_lists=True"):
        dbaudit.rules.hide(table, ["a", "b"], min_count=2, **options)
    listed = dbaudit.rules.hide(table, ["a", "b"], min_count=2, as_lists=True, **options).table
    assert listed["basket"].to_pylist() == [1, 2, 3, 4]


@settings(max_examples=40)
@given(basket_cases(sizes=(25, 70)), st.randoms(use_true_random=False))
def test_long_form_is_refused_or_keeps_every_basket(case, random):
    rows = [{"basket": at, "item": item} for at, basket in enumerate(case[0]) for item in basket]
    assume(rows)
    secrets = [str(row["item"]) for row in random.choices(rows, k=3)]
    try:
        hidden = dbaudit.rules.hide(pa.Table.from_pylist(rows), secrets, min_count=5, min_confidence=0.5, **QUICK)
    except dbaudit.InputError as error:
        assume("as_lists=True" not in str(error))
        raise
    assert set(hidden.table["basket"].to_pylist()) == {row["basket"] for row in rows}


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, unique=True), max_size=6), st.integers(0, 3))
def test_pins_are_found_whenever_they_exist(baskets, room):
    kept = last_items.assign(baskets, room)
    assert isinstance(kept, list) == any(
        max(Counter(choice).values(), default=0) <= room for choice in product(*baskets)
    )
    if isinstance(kept, list):
        assert all(item in basket for item, basket in zip(kept, baskets, strict=True))
        assert max(Counter(kept).values(), default=0) <= room


@pytest.mark.parametrize(
    ("secret", "message"),
    [
        ("braed => butter", "'braed'.*nearest is 'bread'"),
        ("Bread => butter", "nearest is 'bread'"),
        ("bread -> butter", "in no basket"),
        ("bread =>", "neither a rule"),
        ("bread => bread", "both sides"),
        ("", "names no rule"),
    ],
)
def test_a_doubtful_secret_is_an_error(secret, message):
    with pytest.raises(dbaudit.InputError, match=message):
        dbaudit.rules.hide(SALES, [secret], output="out.csv", **SALES_JOB)
    assert leftovers() == []


def test_secrets_as_lines_and_as_tables():
    baskets = baskets_of([["a, b", "x => y", "c "]] * 3, pa.string())
    Path("lines.txt").write_bytes('\ufeff\r\n"a, b", "x => y" => c\r\n'.encode())
    Path("table.csv").write_text('antecedent,consequent\n"[""x => y"",""a, b""]","[""c ""]"\n')
    for sensitive in ("lines.txt", "table.csv", pa.table({"antecedent": [["a, b", "x => y"]], "consequent": [["c "]]})):
        (secret,) = dbaudit.rules.hide(baskets, sensitive, min_count=1, min_confidence=1).report["secrets"]
        assert (secret["antecedent"], secret["consequent"]) == (["a, b", "x => y"], ["c "])


@pytest.mark.parametrize("method", METHODS)
def test_a_rule_that_is_already_hidden_stays_hidden(method):
    baskets = baskets_of([[1, 2]] * 4 + [[3, 1]] * 6)  # hiding 3 => 1 by deleting 1 would raise 1 => 2
    report = dbaudit.rules.hide(
        baskets, ["1 => 2", "3 => 1"], min_count=1, min_confidence=0.5, margin=0, method=method
    ).report
    assert [secret["already_hidden"] for secret in report["secrets"]] == [True, False]
    assert all((secret["after"]["confidence"] or 0) < 0.5 for secret in report["secrets"])


def test_a_faulty_search_writes_nothing(monkeypatch):
    search = problems.deletions
    monkeypatch.setattr(problems, "deletions", lambda *args: tuple(part[1:] for part in search(*args)))
    with pytest.raises(dbaudit.UnfinishedError, match="still minable"):
        dbaudit.rules.hide(SALES, ["bread => butter"], method="wsda", output="out.csv", **SALES_JOB)
    assert leftovers() == []


def test_the_command_writes_secrets_only_where_asked(cli):
    Path("secrets.txt").write_text("bread => butter\nbeer, crisps\n")
    command = (
        "rules",
        "hide",
        SALES,
        "--sensitive",
        "secrets.txt",
        "--min-support",
        0.03,
        "--min-confidence",
        0.5,
        "--steps",
        300_000,
    )
    done = cli(*command, "-o", "out.csv")
    assert "These columns leave: basket, item" in done.stdout
    assert leftovers() == ["out.csv", "secrets.txt"]
    assert (
        cli(*command, "-o", SALES, "--force").returncode
        == cli(*command, "-o", "a.json", "--report", "a.json").returncode
        == 2
    )
    assert (
        cli(*command, "-o", "more.csv", "--keep", "quantity", "--report", "r.json", "--deletions", "d.csv").returncode
        == 0
    )
    assert (
        json.loads(Path("r.json").read_text())["deletions"]
        == len(pd.read_csv("d.csv"))
        == len(pd.read_csv(SALES)) - len(pd.read_csv("more.csv"))
    )
    assert {stat.S_IMODE(Path(name).stat().st_mode) for name in ("r.json", "d.csv")} == {0o600}


@pytest.mark.parametrize("columns", ["'basket', 'item'", "NULL, 'items'"])
def test_the_macro_hides_as_python_does(columns):
    con = duckdb.connect()
    dbaudit.register(con)
    con.read_csv(str(SALES)).create("long")
    grouped = "SELECT list(item ORDER BY item) AS items, 1 AS quantity FROM long GROUP BY basket ORDER BY basket"
    con.execute(f"CREATE TABLE sales AS {grouped if 'NULL' in columns else 'FROM long'}")
    con.execute(
        "CREATE TABLE secrets AS"
        " FROM (VALUES (['bread'], ['butter']), ([], ['beer', 'crisps'])) t(antecedent, consequent)"
    )
    options = "min_support := 0.03, min_confidence := 0.5, steps := 300000, keep := ['quantity']"
    call = f"FROM dbaudit_hide('sales', {columns}, 'secrets', {options})"
    expected = dbaudit.rules.hide("sales", "secrets", con=con, keep=["quantity"], **SALES_JOB).table
    assert con.sql(call).to_arrow_table().to_pylist() == expected.to_pylist()
    con.execute("INSERT INTO secrets VALUES (['braed'], ['milk'])")
    with pytest.raises(duckdb.Error, match="nearest is 'bread'"):
        con.sql(call).fetchall()


def written_baskets(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pandas().groupby("InvoiceNo")["StockCode"].agg(set).tolist()
    return [set(text.split("," if path.suffix == ".csv" else " ")) for text in path.read_text().splitlines()]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("name", "support", "confidence", "output", "total"),
    [
        ("groceries.csv", 0.005, 0.3, "out.csv", 9835),
        ("retail.dat", 0.003, 0.5, "out.dat", 88162),
        ("mushroom.dat", 0.4, 0.7, "out.dat", 8124),
        ("chess.dat", 0.9, 0.95, "out.dat", 3196),
        ("T10I4D100K.dat", 0.004, 0.6, "out.dat", 100_000),
        ("online_retail.csv.gz", 0.01, 0.5, "out.parquet", 25_900),
    ],
)
def test_an_independent_miner_finds_no_secret_in_the_written_file(
    data, method, name, support, confidence, output, total
):
    job = public(data, name) | {"min_support": support, "min_confidence": confidence}
    rules = dbaudit.rules.mine(**job)
    for size in (5, 20, 100):
        secrets = rules.take(np.random.default_rng(size).choice(len(rules), size, replace=False))
        dbaudit.rules.hide(sensitive=secrets, method=method, steps=3_000_000, output=output, force=True, **job)
        baskets = written_baskets(Path(output))
        assert len(baskets) == total
        sides = [[{*map(str, rule[side])} for side in ("antecedent", "consequent")] for rule in secrets.to_pylist()]
        items = set().union(*(left | right for left, right in sides))
        frame = pd.DataFrame({item: [item in basket for basket in baskets] for item in items})
        for left, right in sides:
            found = apriori(frame[sorted(left | right)], 0.95 * support, use_colnames=True)
            supports = dict(zip(found["itemsets"], found["support"], strict=True))
            assert (
                supports.get(frozenset(left | right), 0) < 0.95 * confidence * supports.get(frozenset(left), 1) - 1e-12
            )
