"""A job's status and figures say what is so."""

from fractions import Fraction

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dbaudit
from dbaudit import itemsets, jobs, outliers
from dbaudit.outliers import matrices

READINGS = pa.table({"id": np.arange(600), "x": np.r_[np.full(100, 50.0), np.arange(500) / 500]})
SENDING = {"id": "id", "columns": ["x"], "d": 5, "job": "j", "output": "out"}


def status(**ledger):
    return jobs.overview(**ledger)["status"].to_pylist()


def test_only_a_proved_answer_closes_a_job():
    outliers.outsource(READINGS, p=0.6, tolerance=0.4, **SENDING)
    sent = pq.read_table("out/data.parquet")
    right = outliers.mine(sent, id="tag", d=5, neighbours=len(sent) - 360).select(["tag"])
    real = sent.filter(sent["x"].to_numpy() == 50)["tag"][0].as_py()
    wrong = right.filter(np.array(right["tag"].to_pylist()) != real)
    assert dbaudit.verify("j", wrong, level="decoys").accepted
    assert status(pending=True) == ["pending"]
    with pytest.raises(dbaudit.AnswerRejected):
        dbaudit.verify("j", wrong)
    assert status(pending=True) == ["rejected"]
    assert jobs.prune("0m") == {"pruned": [], "waiting": ["j"]}
    with pytest.raises(dbaudit.InputError, match="force=True"):
        jobs.drop("j")
    dbaudit.verify("j", right)
    assert status() == ["accepted"]
    jobs.drop("j")


@pytest.mark.parametrize("claimed", ["", ", level := 'exact'"])
def test_findings_at_level_decoys_cannot_be_recorded_as_a_proof(sql, claimed):
    sql.register("readings", READINGS)
    sql.execute(f"""
        INSERT INTO dbaudit_jobs FROM dbaudit_plan_outliers('j', 'readings', ['x'], 0.6, 5, tolerance := 0.4);
        INSERT INTO dbaudit_rows FROM dbaudit_tag('j', 'readings', 'id', ['x']);
        INSERT INTO dbaudit_rows FROM dbaudit_decoys('j');
        CREATE TABLE answer AS SELECT tag FROM dbaudit_rows WHERE kind = 'far';
        CREATE TABLE findings AS FROM dbaudit_verify_outliers('j', 'answer', level := 'decoys');
        INSERT INTO dbaudit_verdicts FROM dbaudit_verdict('j', 'findings'{claimed})""")
    assert sql.sql("SELECT verdict, level FROM dbaudit_verdicts").fetchall() == [("accepted", "decoys")]
    assert sql.sql("SELECT status FROM dbaudit_job_list()").fetchall() == [("pending",)]
    assert sql.sql("FROM dbaudit_old_jobs(INTERVAL 0 DAY)").fetchall() == []


def test_a_job_has_the_threshold_that_mining_has():
    assert outliers.outsource(READINGS, p=Fraction(5, 6), **SENDING)["min_far"] == 500
    assert len(outliers.mine(READINGS, id="id", d=5, p=Fraction(5, 6))) == 100
    with pytest.raises(dbaudit.InputError, match=r"other options \(min_far\)"):
        outliers.outsource(READINGS, p=5 / 6, if_exists="reuse", **SENDING)


@pytest.mark.parametrize("factor", [1e-170, 1e-300, 1e140])
def test_standard_scaling_does_not_depend_on_a_columns_unit(sql, factor):
    x, y = np.random.default_rng(0).normal(size=(2, 300))
    far = (x - x[:, None]) ** 2 / x.var() + (y - y[:, None]) ** 2 / y.var() > 1.5**2
    expected = np.flatnonzero(far.sum(axis=1) >= 240).tolist()
    table = pa.table({"id": np.arange(300), "x": x * factor, "y": y})
    assert outliers.mine(table, id="id", p=0.8, d=1.5, scale="standard")["id"].to_pylist() == expected
    query = "SELECT id FROM dbaudit_outliers('t', 'id', ['x', 'y'], 0.8, 1.5, scale := 'standard')"
    assert [row for (row,) in sql.register("t", table).sql(query).fetchall()] == expected


def test_deviations_of_tiny_values_are_pooled_across_blocks():
    x = np.r_[np.zeros(50), np.random.default_rng(0).normal(size=100)][:, None]
    deviation = matrices.pooled(map(matrices.moments, np.array_split(x * 1e-170, 3)))[1]
    assert deviation * 1e170 == pytest.approx(x.std())


@pytest.mark.parametrize("baskets", [3000, 20000])
def test_the_size_of_a_result_is_exact_or_marked_as_an_estimate(baskets):
    held = np.random.default_rng(0).random((baskets, 9)) < 0.6
    table = pa.table({"items": [np.flatnonzero(row) for row in held]})
    summary = itemsets.outsource(table, min_support=0.216, k=2, job="j", output="out")
    if baskets == 3000:
        assert summary["plain_itemsets"] == len(itemsets.mine(table, min_support=0.216))
        assert summary["answer_itemsets"] == len(itemsets.mine("out/data.parquet", min_count=summary["min_count"]))
    assert summary["itemsets_estimated"] == jobs.show("j")["itemsets_estimated"] == (baskets == 20000)


def test_a_job_planned_in_python_has_the_column_facts_of_one_planned_in_sql():
    with duckdb.connect() as con:
        dbaudit.install(con)
        con.execute("""CREATE TABLE t AS
            SELECT range AS id, range::TINYINT AS a, if(range = 3, NULL, range / 4)::DECIMAL(6, 2) AS b, range > 5 AS c,
                   if(range = 4, 'nan'::FLOAT, range::FLOAT) AS e FROM range(40);
            INSERT INTO dbaudit_jobs
            FROM dbaudit_plan_outliers('sql', 't', ['a', 'b', 'c', 'e'], 0.9, 30, nulls := 'median')""")
        outliers.outsource("t", con=con, id="id", all_columns=True, p=0.9, d=30, nulls="median", job="j", output="out")
        paths = ["rows", "columns", "scaling", *(f"coordinates.{name}" for name in ("low", "high", "whole", "types"))]
        facts = f"json_extract_string(spec, {[f'$.plan.{path}' for path in paths]})"
        first, second = con.sql(f"SELECT {facts} FROM dbaudit_jobs").fetchall()
    assert first == second
    assert None not in first[0]
