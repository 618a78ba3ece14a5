import json
from pathlib import Path

import duckdb
import numpy as np
import oracles
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import PAYMENTS, cloud, leftovers, matrix_of, opened, report_of, table_of, totals

import dbaudit

COLUMNS = ["x0", "x1", "x2"]


def gappy(seed=0, rows=500):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(3, (rows, 3)) * [1, 40, 1e4] + [0, 1e3, 5]
    values[rng.random(values.shape) < 0.02] = np.nan
    return values, pa.table(table_of(values).to_pandas().assign(note=lambda frame: "n" + frame["id"].astype(str)))


def prepared(values, scale, nulls):
    """The ids that are mined, and their points."""
    ids = np.flatnonzero(~np.isnan(values).any(axis=1) | (nulls == "median"))
    values = np.where(np.isnan(values), np.nanmedian(values, axis=0), values)[ids]
    spread = {
        "none": 1,
        "standard": values.std(axis=0),
        "robust": np.subtract(*np.percentile(values, [75, 25], axis=0)),
    }
    return ids + 1, values / spread[scale]


@pytest.mark.parametrize("nulls", ["drop", "median"])
@pytest.mark.parametrize(("scale", "d"), [("none", 9000), ("standard", 1.3), ("robust", 1.6)])
def test_scaling_and_gaps_follow_the_definition(sql, scale, d, nulls):
    values, table = gappy()
    ids, points = prepared(values, scale, nulls)
    expected = ids[np.array(oracles.outliers(points, 0.9, d)) - 1]
    options = {"p": 0.9, "d": d, "columns": COLUMNS, "scale": scale, "nulls": nulls}
    found, summary = dbaudit.outliers.survey(table, keep="note", **options)
    assert found == table.take(expected - 1).replace_schema_metadata()
    assert summary["not_audited"] == sorted(set(range(1, 501)) - set(ids))
    assert list(summary["shares"].values()) == pytest.approx(points.var(axis=0) / points.var(axis=0).sum(), abs=1e-4)
    assert totals(report_of(dbaudit.outliers.check, table, found[1:], **options)) == {"missing_outlier": 1}

    sql.from_arrow(table).create("t")
    named = f"0.9, {d}, scale := '{scale}', nulls := '{nulls}'"
    shares = sql.sql(f"FROM dbaudit_shares('t', {COLUMNS}, '{scale}', '{nulls}')").fetchall()
    assert dict(shares) == summary["shares"]
    sql.execute(f"CREATE TABLE found AS FROM dbaudit_outliers('t', 'id', {COLUMNS}, {named}, keep := ['note'])")
    assert sql.table("found").to_arrow_table().to_pylist() == found.to_pylist()
    assert sql.sql(f"FROM dbaudit_check_outliers('t', 'id', {COLUMNS}, 'found', {named})").fetchall() == []


@settings(max_examples=12)
@given(
    st.integers(0, 99),
    st.sampled_from(["standard", "robust"]),
    st.sampled_from(["drop", "median"]),
    st.sampled_from(["parquet", "csv"]),
    st.booleans(),
)
def test_a_scaled_job_needs_only_its_request_and_comes_back_exactly(
    tmp_path_factory, seed, scale, nulls, kind, snapshot
):
    table, folder, con = gappy(seed)[1], tmp_path_factory.mktemp("job"), duckdb.connect()
    options = {"neighbours": 30, "d": 1.5, "columns": COLUMNS, "scale": scale, "nulls": nulls, "keep": "note"}
    dbaudit.outliers.outsource(table, job="j", output=folder, con=con, data_format=kind, snapshot=snapshot, **options)
    request = json.loads((folder / "request.json").read_text())
    sent = (pd.read_csv if kind == "csv" else pd.read_parquet)(folder / f"data.{kind}")
    assert list(sent) == ["tag", *COLUMNS]
    answer = sent[oracles.far_counts(sent[request["columns"]].to_numpy(), request["d"]) >= request["min_far"]]
    report = dbaudit.verify("j", answer, con=con, explain=True, source=table[::-1])
    assert report.result.to_pylist() == dbaudit.outliers.mine(table, explain=True, **options).to_pylist()
    assert len(report.facts["not_audited"]) == (nulls == "drop") * (500 - len(table.drop_null()))
    assert ("not audited" in report.proved) == (nulls == "drop")


def test_explain_gives_exact_counts_ranks_and_columns(sql):
    points = cloud(600)
    found = dbaudit.outliers.mine(table_of(points), neighbours=10, d=12, explain=True)
    neighbours = len(points) - 1 - oracles.far_counts(points, 12)
    rows = np.flatnonzero(neighbours < 10)
    assert (found["id"].to_pylist(), found["neighbours"].to_pylist()) == (list(rows + 1), list(neighbours[rows]))
    assert found["deviant_column"].to_pylist() == [f"x{j}" for j in abs(points - np.median(points, 0))[rows].argmax(1)]
    assert found.sort_by("rank")["neighbours"].to_pylist() == sorted(neighbours[rows])
    sql.from_arrow(table_of(points)).create("t")
    query = f"FROM dbaudit_outliers('t', 'id', {COLUMNS}, NULL, 12, neighbours := 10, explain := true)"
    assert sql.sql(query).to_arrow_table().to_pylist() == found.drop_columns("score").to_pylist()


@pytest.mark.parametrize("engine", ["csv", "parquet", "duckdb", "sqlite"])
def test_selecting_gives_the_same_from_any_source(engine):
    table = duckdb.sql(f"FROM '{PAYMENTS}'").to_arrow_table()
    dbaudit.save(table, source := f"payments.{engine}")
    chosen = duckdb.sql(f"SELECT payment, amount, hour(paid_at) AS h FROM '{PAYMENTS}' WHERE kind = 'sale'")
    expected = dbaudit.outliers.mine(chosen, id="payment", p=0.99, d=9)
    options = {"id": "payment", "columns": "amount", "features": "h=hour(paid_at::TIMESTAMP)", "p": 0.99, "d": 9}
    assert dbaudit.outliers.mine(source, where="kind = 'sale' AND amount > 0", **options) == expected
    name = "result" if engine in ("duckdb", "sqlite") else "source"
    assert dbaudit.outliers.mine(source, query=f"SELECT * FROM {name} WHERE kind = 'sale';", **options) == expected


def test_an_id_of_several_columns_survives_a_job_and_a_csv():
    points = cloud(400)
    table = table_of(points).drop_columns("id").append_column("shop", [["a, b", "7"] * 200])
    table = table.append_column("till", [np.arange(400) // 2])
    options = {"id": ["shop", "till"], "p": 0.8, "d": 25}
    expected = dbaudit.outliers.mine(table, **options)
    assert matrix_of(expected, COLUMNS).tolist() == points[np.array(oracles.outliers(points, 0.8, 25)) - 1].tolist()
    dbaudit.outliers.outsource(table, all_columns=True, job="j", output="out", **options)
    assert opened("out")[1].column_names == ["tag", *COLUMNS]
    assert dbaudit.verify("j", dbaudit.answer("out")).result == expected
    dbaudit.save(expected, "found.csv")
    assert dbaudit.outliers.check(table, "found.csv", **options).accepted


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": "km_from_home"}, "NULL in row 33 .*nulls="),
        ({"where": "amuont > 1"}, "^where"),
        ({"features": "h=hour(kind)"}, "'kind' has 'sale' in row 1"),
        ({"where": "amount < 0"}, "keeps none"),
        ({"where": "amount"}, "true or false"),
        ({"features": "hour(paid_at)"}, "needs a new name"),
        ({"features": "n=sum(amount)"}, "^features"),
        ({"query": "DROP TABLE source"}, "single SELECT"),
        ({"scale": "minmax"}, "^scale must"),
        ({"neighbours": 3}, "either p= or neighbours="),
    ],
)
def test_bad_choices_name_their_cause(options, cause):
    with pytest.raises(dbaudit.InputError, match=cause):
        dbaudit.outliers.mine(PAYMENTS, **{"id": "payment", "columns": "amount", "p": 0.9, "d": 5} | options)


def test_a_swamping_column_is_plain_to_see(cli):
    pq.write_table(gappy()[1], "t.parquet")
    done = cli("outliers", "mine", "t.parquet", "--p", 0.9, "--d", 9000, "--keep", "note", "--nulls", "drop")
    assert "x2 100.0%" in done.stderr
    assert "x2 swamps" in done.stderr
    assert "Not audited: " in done.stderr


def test_a_dry_run_shows_what_would_leave_and_records_nothing(cli):
    task = ("--id", "payment", "--columns", "amount", "--keep", "note", "--p", 0.99, "--d", 20, "--dry-run", "--json")
    told = json.loads(cli("outliers", "outsource", PAYMENTS, *task).stdout)
    assert [list(row) for row in told["sample"]] == [["tag", "amount"]] * 5
    assert leftovers() == []


@pytest.mark.parametrize("name", ["letter", "kdd100k", "kdd494k", "http", "cover", "mnist"])
def test_suggestions_land_near_the_target(data, name):
    table = pq.read_table(Path(data, f"{name}.parquet"))
    for pair in dbaudit.outliers.suggest(table, target=200).to_pylist():
        assert 200 / 1.5 <= len(dbaudit.outliers.mine(table, p=pair["p"], d=pair["d"])) <= 300
