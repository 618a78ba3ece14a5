import json
from collections import Counter
from itertools import combinations
from pathlib import Path

import duckdb
import numpy as np
import oracles
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlxtend.frequent_patterns import fpgrowth
from samples import SALES, as_dict, basket_cases, baskets_of, leftovers, opened, public, report_of, rule_set, totals
from scipy.stats import spearmanr

import dbaudit
from dbaudit.database import queries
from dbaudit.itemsets import reading
from dbaudit.itemsets.forms import BasketChoices

SCHEMES = ["padded", "one-to-n", "one-to-one"]


@settings(max_examples=18)
@given(basket_cases(), st.sampled_from(SCHEMES))
def test_a_round_trip_equals_mining(tmp_path_factory, case, scheme):
    (baskets, min_count), folder, con = case, tmp_path_factory.mktemp("job"), duckdb.connect()
    options = {"scheme": scheme, "k": 3, "max_growth": 1e6}
    dbaudit.itemsets.outsource(baskets_of(baskets), min_count=min_count, job="job", output=folder, con=con, **options)
    assert as_dict(dbaudit.verify("job", dbaudit.answer(folder), con=con).result) == oracles.itemsets(
        baskets, min_count
    )
    if scheme == "padded":
        supports = Counter(token for basket in opened(folder)[1]["items"].to_pylist() for token in set(basket))
        assert all(tokens >= 3 for tokens in Counter(supports.values()).values())


@pytest.mark.parametrize("scheme", SCHEMES)
def test_any_one_change_is_rejected(scheme):
    for job in ("job", "other"):
        dbaudit.itemsets.outsource(SALES, min_count=12, scheme=scheme, job=job, output=job)
    right = dbaudit.answer("job")
    added = pa.table(
        {"items": [sorted(set(right["items"].combine_chunks().flatten().to_pylist()))], "count": [12]}, right.schema
    )
    for answer, expected in [
        (right[:-1], {"missing": 1}),
        (pa.concat_tables([right, added]), {"not_frequent": 1}),
        (pa.concat_tables([right, right[:1]]), {"duplicate": 1}),
        (right.set_column(1, "count", [right["count"].to_numpy() - (np.arange(len(right)) == 9)]), {"wrong_count": 1}),
        (other := dbaudit.answer("other"), {"wrong_job": len(other)}),
    ]:
        report = report_of(dbaudit.verify, "job", answer)
        assert (totals(report), report.result) == (expected, None)
    repaired = report_of(dbaudit.verify, "job", right[:3], repair=True).result
    assert as_dict(repaired) == as_dict(dbaudit.itemsets.mine(SALES, min_count=12))
    rules = dbaudit.verify("job", right, min_confidence=0.5).result
    assert rule_set(rules) == rule_set(dbaudit.rules.mine(SALES, min_count=12, min_confidence=0.5))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_round_trip_in_sql(sql, scheme):
    sql.from_arrow(reading.read(SALES, BasketChoices()).table.rename_columns(["count", "items", "k"])).create("sales")
    source = ("job", "sales", "count", "items")
    sql.execute(
        "INSERT INTO dbaudit_jobs " + queries.call("dbaudit_plan_itemsets", *source, min_support=0.05, scheme=scheme)
    )
    with pytest.raises(duckdb.Error, match="needs its item map first"):
        sql.execute("INSERT INTO dbaudit_baskets " + queries.call("dbaudit_mask", *source))
    sql.execute("INSERT INTO dbaudit_items " + queries.call("dbaudit_map_items", *source))
    sql.execute("INSERT INTO dbaudit_baskets " + queries.call("dbaudit_mask", *source))
    dbaudit.jobs.export("job", "out", con=sql)
    sql.from_arrow(dbaudit.answer("out")).create("answer")
    expected = as_dict(dbaudit.itemsets.mine(SALES, min_support=0.05))
    assert as_dict(sql.sql("FROM dbaudit_recover_itemsets('job', 'answer')").to_arrow_table()) == expected
    assert as_dict(dbaudit.verify("job", "answer", con=sql).result) == expected
    sql.execute("UPDATE answer SET count = count + 1 WHERE rowid = 0")
    assert sql.sql("SELECT code, count FROM dbaudit_verify_itemsets('job', 'answer')").fetchall() == [
        ("wrong_count", 1)
    ]
    with pytest.raises(duckdb.Error, match="rejected: wrong_count"):
        sql.sql("FROM dbaudit_recover_itemsets('job', 'answer')").fetchall()
    with pytest.raises(duckdb.Error, match="no job named nobody"):
        sql.sql("FROM dbaudit_verify_itemsets('nobody', 'answer')").fetchall()


def powerset(items):
    return [set(subset) for size in range(len(items) + 1) for subset in combinations(items, size)]


@pytest.mark.parametrize(
    "mapping",
    [
        [[1, 4, 5], [2], [3, 5]],  # the slides' examples; an item's own token is first
        [[1, 2], [3, 2], [4, 2]],
        [[1, 3], [2, 3]],
        [[1], [2], [3]],
        [[1, 5, 6], [2, 5], [3, 6], [4, 5, 6]],
    ],
)
def test_the_one_to_n_transformation_is_valid_and_complete(mapping):
    con = duckdb.connect()
    dbaudit.install(con)
    tokens = range(1, max(map(max, mapping)) + 3)  # the last two are fake
    rows = [
        (t, "shared" if at else "own", str(code), code)
        for code, image in enumerate(mapping)
        for at, t in enumerate(image)
    ]
    con.executemany(
        "INSERT INTO dbaudit_items VALUES ('j', ?, ?, ?, ?, 0, NULL)",
        rows + [(t, "fake", None, None) for t in tokens[-2:]],
    )
    con.register("draws", baskets_of(map(list, powerset(tokens)), pa.int32()))
    for basket in powerset(range(len(mapping))):
        made = con.sql(
            f"SELECT _dbaudit_transform(_dbaudit_image({sorted(basket)}::INT[], l), d.items, l)"
            " FROM draws d, _dbaudit_item_lists('j') l"
        ).fetchall()
        valid = {
            tuple(sorted(sent))
            for sent in powerset(tokens)
            if {code for code, image in enumerate(mapping) if set(image) <= sent} == basket
        }
        assert {tuple(sent) for (sent,) in made} == valid


def test_one_to_n_really_draws_every_valid_basket():
    con, options = duckdb.connect(), {"shared": 1, "fakes": 1, "extra": 3}
    baskets = baskets_of([[], [1], [2], [1, 2]] * 1000)
    dbaudit.itemsets.outsource(baskets, min_count=1, scheme="one-to-n", job="job", output="out", con=con, **options)
    assert len({tuple(basket) for basket in opened("out")[1]["items"].to_pylist()}) == 2**4


@pytest.mark.parametrize("scheme", SCHEMES)
def test_no_name_id_order_or_rank_leaves(scheme):
    rng, con = np.random.default_rng(0), duckdb.connect()
    items = np.sort(rng.geometric(0.01, 20_000))
    long = pa.table(
        {"basket": [f"secret basket {i}" for i in range(len(items))], "item": [f"secret {item:04}" for item in items]}
    )
    dbaudit.itemsets.outsource(long, min_count=5, scheme=scheme, job="secret", output="out", con=con)
    request, sent = opened("out")
    assert (sent.column_names, set(request)) == (["items"], {"format", "task", "rows", "min_count"})
    assert not any(b"secret" in path.read_bytes() for path in Path("out").iterdir())
    codes = dict(con.sql("SELECT token, code FROM dbaudit_items WHERE kind = 'own'").fetchall())
    assert abs(spearmanr(list(codes), list(codes.values())).statistic) < 0.3
    firsts = [codes[own[0]] for basket in sent["items"].to_pylist() if (own := [t for t in basket if t in codes])]
    assert abs(spearmanr(firsts, range(len(firsts))).statistic) < 0.4


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_blow_up_is_refused_before_anything_is_written(scheme):
    with pytest.raises(dbaudit.InputError, match=r"limit of 20,?000,?000"):
        dbaudit.itemsets.outsource(baskets_of([list(range(40))]), min_count=1, scheme=scheme, job="job", output="out")
    assert leftovers() == []


def test_masking_that_multiplies_the_answer_is_refused():
    with pytest.raises(dbaudit.InputError, match="--max-growth"):
        dbaudit.itemsets.outsource(SALES, min_count=2, scheme="one-to-n", shared=20, extra=9, job="job", output="out")
    assert leftovers() == []


def test_exposure_tells_the_schemes_apart(cli):
    rng = np.random.default_rng(0)
    shares = 0.3 * 0.9 ** np.arange(30)
    baskets = baskets_of([np.flatnonzero(row).tolist() for row in rng.random((20_000, 30)) < shares])
    found = {}
    for scheme in SCHEMES:
        dbaudit.itemsets.outsource(baskets, min_count=20, scheme=scheme, job=scheme)
        measured = json.loads(cli("itemsets", "exposure", scheme, "--noise", 0, "--json").stdout)
        found[scheme] = [attack["top"] for attack in measured["attacks"]]
    assert found["one-to-one"] == [1, 1, 1]
    assert found["one-to-n"][2] >= 0.9
    assert found["padded"][0] <= 0.5
    assert dbaudit.itemsets.exposure("padded", known=0.5)["attacked_items"] < 25
    assert "does not protect against" in " ".join(cli("itemsets", "exposure", "padded").stdout.split())


def mlxtend_provider(folder):
    request, sent = opened(folder)
    column = sent["items"].combine_chunks()
    tokens, columns = np.unique(column.flatten().to_numpy(), return_inverse=True)
    matrix = np.zeros((len(sent), len(tokens)), np.bool_)
    matrix[column.value_parent_indices().to_numpy(), columns] = True
    found = fpgrowth(pd.DataFrame(matrix, columns=tokens), (request["min_count"] - 0.5) / len(sent), use_colnames=True)
    found.to_csv("answer.csv")
    return "answer.csv"


@pytest.mark.parametrize(
    ("name", "support", "scheme"),
    [
        *(("groceries.csv", 0.005, scheme) for scheme in SCHEMES),
        *(("retail.dat", 0.005, scheme) for scheme in SCHEMES[:2]),
        ("T10I4D100K.dat", 0.01, "padded"),
        ("online_retail.csv.gz", 0.02, "padded"),
    ],
)
def test_round_trips_on_public_data(data, name, support, scheme):
    source = public(data, name) | {"min_support": support}
    dbaudit.itemsets.outsource(**source, scheme=scheme, job="job", output="out")
    expected = as_dict(dbaudit.itemsets.mine(**source))
    for answer in (dbaudit.answer("out"), mlxtend_provider("out")):
        assert as_dict(dbaudit.verify("job", answer).result) == expected
