"""What format 1 stored must open in every release. Never make `fixtures/format1.tar.gz` again; add one for each format.

It has a DuckDB and a SQLite ledger with these jobs, their folders, and the answers that were accepted at the time.
"""

import tarfile
from pathlib import Path

import duckdb
import pytest
from samples import READINGS, ROOT, SALES

import dbaudit

POINTS = {"p": 0.9, "d": 5, "columns": ["x", "y"], "keep": "site"}
JOBS = {
    "plain": (dbaudit.outliers, READINGS, POINTS),
    "scaled-no-snapshot": (dbaudit.outliers, READINGS, POINTS | {"d": 2, "scale": "robust", "nulls": "median"}),
    "parquet-snapshot": (dbaudit.outliers, READINGS, POINTS),
    "padded": (dbaudit.itemsets, SALES, {"min_count": 40, "label": "item"}),
    "one-to-n-no-snapshot": (dbaudit.itemsets, SALES, {"min_count": 40}),
}


@pytest.fixture(autouse=True)
def unpacked(in_empty_folder):
    with tarfile.open(ROOT / "fixtures" / "format1.tar.gz") as archive:
        archive.extractall(filter="data")


@pytest.mark.parametrize("engine", ["duckdb", "sqlite"])
@pytest.mark.parametrize("job", JOBS)
def test_a_stored_job_is_answered_verified_and_exported(engine, job):
    subject, source, options = JOBS[job]
    ledger = {"db": f"audits.{engine}", "source": "snapshots" if job == "parquet-snapshot" else source}
    assert [past["verdict"] for past in dbaudit.jobs.show(job, db=ledger["db"])["verdicts"]] == ["accepted"]
    expected = sorted(subject.mine(source, **options).to_pylist(), key=str)
    dbaudit.jobs.export(job, "again", **ledger)
    for answer in (Path(engine, f"{job}.csv"), dbaudit.answer(Path(engine, job)), dbaudit.answer("again")):
        assert sorted(dbaudit.verify(job, answer, **ledger).result.to_pylist(), key=str) == expected


def test_a_stored_ledger_takes_the_current_macros_and_new_jobs():
    dbaudit.install("audits.duckdb")
    dbaudit.outliers.outsource(READINGS, job="new", output="new", **POINTS)
    assert dbaudit.verify("new", dbaudit.answer("new")).accepted
    with duckdb.connect("audits.duckdb") as con:
        con.execute("CREATE TABLE answer AS FROM 'duckdb/plain.csv'")
        assert con.sql("FROM dbaudit_verify_outliers('plain', 'answer')").fetchall() == []
