"""What format 1 stored must open in every release. Never make `fixtures/format1.tar.gz` again; add one for each format.

It has a DuckDB and a SQLite ledger with these jobs, their folders, and the answers that were accepted at the time.
"""

import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
from samples import READINGS, ROOT, SALES

import dbaudit
from dbaudit.io import sources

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
@pytest.mark.parametrize("migrated", [False, True])
def test_a_stored_job_is_answered_verified_and_exported(engine, job, migrated):
    if migrated:
        dbaudit.install(f"audits.{engine}")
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


def formats(ledger):
    return sources.read(ledger, "dbaudit_ledger")["format"].to_pylist()


@pytest.mark.parametrize("engine", ["duckdb", "sqlite"])
def test_reading_and_verifying_leave_the_format_as_it_is(engine):
    assert dbaudit.verify("plain", f"{engine}/plain.csv", db=f"audits.{engine}").accepted
    assert formats(f"audits.{engine}") == [1]


@pytest.mark.parametrize("engine", ["duckdb", "sqlite"])
def test_a_read_only_ledger_verifies(engine):
    before = Path(f"audits.{engine}").read_bytes()
    opened = (
        duckdb.connect("audits.duckdb", read_only=True)
        if engine == "duckdb"
        else sqlite3.connect("file:audits.sqlite?mode=ro", uri=True)
    )
    with closing(opened) as con:
        for _ in range(2):
            assert all(dbaudit.verify(job, f"{engine}/{job}.csv", con=con).accepted for job in ("plain", "padded"))
            dbaudit.register(con)
        if engine == "duckdb":
            con.execute(
                "CREATE TEMP TABLE answer AS FROM 'duckdb/plain.csv'; CREATE TEMP VIEW short AS FROM answer LIMIT 0"
            )
            assert con.sql("FROM dbaudit_verify_outliers('plain', 'answer')").fetchall() == []
            assert ("missing_outlier",) in con.sql(
                "SELECT code FROM dbaudit_verify_outliers('plain', 'short')"
            ).fetchall()
    assert Path(f"audits.{engine}").read_bytes() == before


def test_migrating_leaves_only_the_public_macros_under_their_prefix():
    dbaudit.outliers.outsource(READINGS, job="new", **POINTS)
    with duckdb.connect("audits.duckdb") as con:
        stored = con.sql("SELECT function_name FROM duckdb_functions() WHERE function_name ^@ 'dbaudit'").fetchall()
        assert set(stored) == set(con.sql("SELECT name FROM dbaudit_catalogue() WHERE stock_shell").fetchall())
        assert con.sql("SELECT dbaudit_version()").fetchall() == [(dbaudit.__version__,)]


@pytest.mark.parametrize("engine", ["duckdb", "sqlite"])
def test_a_job_that_was_made_before_is_used_again_with_its_folder(engine):
    again = {"job": "plain", "output": f"{engine}/plain", "db": f"audits.{engine}", "if_exists": "reuse"}
    tolerance = dbaudit.jobs.show("plain", db=again["db"]).tolerance
    assert dbaudit.outliers.outsource(READINGS, tolerance=tolerance, **POINTS, **again).reused


# Migrates a copy of the ledger again and again, and is killed a few steps later each time.
KILLER = """
import itertools, os, shutil, signal, sys
import dbaudit.hosting.installing

def watch(frame, event, function):
    in_the_ledger = "ledger" in frame.f_code.co_filename or "connections" in frame.f_code.co_filename
    if event == "return" and in_the_ledger and next(steps) == turn:
        os.kill(os.getpid(), signal.SIGKILL)

for turn in itertools.count(5, 6):
    ledger = shutil.copy(f"audits.{sys.argv[1]}", f"killed {turn}.{sys.argv[1]}")
    if not (child := os.fork()):
        steps = itertools.count()
        sys.setprofile(watch)
        dbaudit.install(ledger)
        os._exit(0)
    if not os.waitpid(child, 0)[1]:
        break
"""


@pytest.mark.thorough
@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
@pytest.mark.parametrize("engine", ["duckdb", "sqlite"])
def test_a_kill_during_migration_loses_nothing(engine):
    subprocess.run([sys.executable, "-c", KILLER, engine], check=True)
    left = list(Path().glob(f"killed *.{engine}"))
    assert len(left) >= 4
    assert {formats(ledger)[0] for ledger in left} == {1, 2}
    for ledger in left:
        for _ in range(2):
            assert all(dbaudit.verify(job, f"{engine}/{job}.csv", db=ledger).accepted for job in ("plain", "padded"))
            dbaudit.install(ledger)
        assert (formats(ledger), len(dbaudit.jobs.overview(db=ledger))) == ([2], len(JOBS))


def test_a_job_with_no_limit_on_growth_is_read_in_both_formats():
    with duckdb.connect("audits.duckdb") as con:
        con.execute("""UPDATE dbaudit_jobs SET spec = replace(spec, '"max_growth": 20.0', '"max_growth": Infinity')""")
        assert con.sql("FROM dbaudit_jobs WHERE contains(spec, 'Infinity')").fetchall()
    dbaudit.itemsets.outsource(SALES, min_count=40, max_growth=float("inf"), job="new", output="new")
    assert all(
        dbaudit.verify(job, dbaudit.answer(folder)).accepted
        for job, folder in [("padded", "duckdb/padded"), ("new", "new")]
    )
