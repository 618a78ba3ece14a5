import json
import math
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import duckdb
import numpy as np
import oracles
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given, settings
from samples import cloud, outlier_cases, table_of

import dbaudit
from dbaudit import progress
from dbaudit.database import queries
from dbaudit.outliers.kernels.index import Index


@settings(max_examples=300)
@given(outlier_cases(sizes=(1, 2, 3, 7, 40, 300, 1500), widths=(1, 2, 3, 9, 30)))
def test_the_miner_agrees_with_brute_force(case):
    points, p, d = case
    assert dbaudit.outliers.mine(table_of(points), p=p, d=d)["id"].to_pylist() == oracles.outliers(points, p, d)


@settings(max_examples=30)
@given(outlier_cases())
def test_the_macro_agrees_with_brute_force(sql, case):
    points, p, d = case
    table = table_of(points)
    sql.register("points", table)
    found = sql.sql(queries.call("dbaudit_outliers", "points", "id", table.column_names[1:], p, d)).to_arrow_table()
    assert (
        found.to_pylist() == table.take(pa.array(oracles.outliers(points, p, d), pa.int64()).to_numpy() - 1).to_pylist()
    )


@settings(max_examples=60)
@given(outlier_cases(sizes=(1, 40, 1500), widths=(1, 3, 30)))
def test_far_counts_are_exact_and_bracketed_by_rounding(case):
    points, _, d = case
    points = points.astype(np.float64)
    probes = points[:50] + d * (np.arange(len(points[:50])) % 3 == 0)[:, None]
    expected = [oracles.far_counts(points, d * scale, probes) for scale in (1, 1 + 1e-9, 1 - 1e-9)]
    assert np.array_equal(Index(points, d, 1).far_counts(probes).T, expected)


@pytest.mark.parametrize("seed", range(8))
def test_rows_settled_by_moments_are_truly_ordinary(seed):
    rng = np.random.default_rng(seed)
    points = [rng.normal(size=(9000, 3)), rng.exponential(size=(9000, 2)), rng.integers(0, 2, (9000, 4)) * 1.8][
        seed % 3
    ]
    points, d, min_far = points + 1e9 * (seed > 4), 3.0, [7200, 4500][seed % 2]
    index = Index(points, d, min_far)
    expected = np.flatnonzero(oracles.far_counts(points, d) >= min_far)
    assert np.array_equal(index.outliers(), expected)
    assert index.doubtful().sum() < len(points) / 2


def test_wide_tables_whose_stragglers_are_regrouped():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(6000, 30)) * rng.uniform(0.7, 1.5, (6000, 1))
    assert dbaudit.outliers.mine(table_of(points), p=0.99, d=7)["id"].to_pylist() == oracles.outliers(points, 0.99, 7)


def test_a_sentinel_value_does_not_blur_its_neighbours():
    points = np.random.default_rng(0).normal(size=(3000, 2))
    points[::500] = [1e140, -1e30]
    assert dbaudit.outliers.mine(table_of(points), p=0.99, d=0.4)["id"].to_pylist() == oracles.outliers(
        points, 0.99, 0.4
    )


def test_thresholds_are_exact_decimals(sql):
    assert math.ceil(0.07 * 100) == 8
    table = table_of([[0]] * 93 + [[9]] * 7)
    assert len(dbaudit.outliers.mine(table, p=0.07, d=1)) == 100
    assert sql.sql("SELECT _dbaudit_at_least(0.07::DOUBLE, 100), _dbaudit_at_least(0.28, 25)").fetchall()[0] == (7, 7)


def test_every_kind_of_source_gives_the_same_result():
    table = table_of(cloud(500))
    con = duckdb.connect()
    con.from_arrow(table).create("points")
    pyarrow.csv.write_csv(table, "points.csv")
    expected = dbaudit.outliers.mine(table, p=0.8, d=25)
    assert len(expected)
    for source in (pd.DataFrame(table.to_pydict()), pl.from_arrow(table), con.table("points"), "points.csv"):
        assert dbaudit.outliers.mine(source, p=0.8, d=25) == expected
    assert dbaudit.outliers.mine("points", p=0.8, d=25, con=con) == expected


def test_decimals_and_booleans_are_numbers():
    table = pa.table(
        {"id": ["a", "b", "c"], "x": [Decimal("0.1"), Decimal("0.2"), Decimal("0.2")], "on": [True, False, False]}
    )
    assert dbaudit.outliers.mine(table, p=0.6, d=1) == table[:1]


def test_row_numbers_never_mine_the_id():
    table = pa.table({"id": [100, 5000, 90000], "x": [0, 0, 9]})
    assert dbaudit.outliers.mine(table, p=0.6, d=1, row_numbers=True).to_pylist() == [{"row": 3, "x": 9}]


def test_mining_from_several_threads_at_once():
    table = table_of(cloud(20_000))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: dbaudit.outliers.mine(table, p=0.99, d=9), range(8)))
    assert all(result == results[0] for result in results)


def test_progress_is_reported_to_the_end():
    calls = []
    with progress.listen(lambda *call: calls.append(call)):
        dbaudit.outliers.mine(table_of(cloud(20_000)), p=0.99, d=9)
    assert len(calls) > 1
    assert calls[-1][1] == calls[-1][2]


@pytest.mark.parametrize("number", range(6))
def test_reference_jobs(data, number):
    job = json.loads((data / "reference.json").read_text())["outliers"][number]
    expected = pyarrow.csv.read_csv(data / job["file"].replace(".parquet", ".outliers.csv"))["id"].to_pylist()
    assert dbaudit.outliers.mine(data / job["file"], p=job["p"], d=job["d"])["id"].to_pylist() == expected
