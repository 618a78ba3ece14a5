"""What `save` says it wrote is there, once, and with every value as it was."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from samples import SALES

import dbaudit

ROWS = pa.table({"x": range(1000)})


def stored(path, query="SELECT x FROM result ORDER BY job"):
    with closing((sqlite3 if path.endswith("sqlite") else duckdb).connect(path)) as con:
        return [cell for (cell,) in con.execute(query).fetchall()]


def at_once(work, names):
    start = threading.Barrier(len(names))
    with ThreadPoolExecutor(len(names)) as pool:
        return list(pool.map(lambda name: (start.wait(), work(name))[1], names))


def test_a_commit_that_a_reader_blocks_can_be_tried_again():
    with closing(sqlite3.connect("a.sqlite", timeout=0)) as con, closing(sqlite3.connect("a.sqlite")) as reader:
        con.execute("CREATE TABLE other (x)")
        reader.execute("BEGIN").execute("SELECT * FROM other").fetchall()
        with pytest.raises(dbaudit.UnfinishedError):
            dbaudit.save(ROWS, con, job="j")
        reader.rollback()
        assert dbaudit.save(ROWS, con, job="j")
    assert len(stored("a.sqlite")) == len(ROWS)


@pytest.mark.parametrize("path", ["a.duckdb", "a.sqlite"])
def test_threads_add_each_job_once_to_a_new_file_and_to_an_old_one(path):
    for names in ("aabb", "cccc"):
        assert sum(at_once(lambda job: dbaudit.save(ROWS, path, job=job), names)) == len(set(names))
    assert stored(path, "SELECT count(*) FROM result GROUP BY job") == [len(ROWS)] * 3


def test_cursors_of_one_connection_add_each_job_once():
    con = duckdb.connect()
    for names in ("aaaa", "bbbb", "cccc"):
        assert sum(at_once(lambda job: dbaudit.save(ROWS, con.cursor(), job=job), names)) == 1
    assert con.execute("SELECT count(*) FROM result").fetchall() == [(3 * len(ROWS),)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pa.array([Decimal("12345678901234567890123")]), "12345678901234567890123"),
        (pa.array([Decimal("0.12345678901234567891")]), "0.12345678901234567891"),
        (pa.array([2**64 - 1], pa.uint64()), str(2**64 - 1)),
        (pa.array([2**63 - 1], pa.uint64()), 2**63 - 1),
        (pa.array([Decimal("1234567890123456789.00")]), 1234567890123456789),
        (pa.array([Decimal("12.30")]), 12.3),
    ],
    ids=lambda value: "" if isinstance(value, pa.Array) else str(value),
)
def test_sqlite_gets_as_text_the_numbers_that_it_would_round(cells, expected):
    dbaudit.save(pa.table({"x": cells}), "a.sqlite", job="a")
    assert stored("a.sqlite") == [expected]


@pytest.mark.parametrize(
    ("path", "first", "second", "expected"),
    [
        ("a.duckdb", 1, 12.5, [1, 12.5]),
        ("a.duckdb", None, "tea", [None, "tea"]),
        ("a.duckdb", None, "7", [None, "7"]),
        ("a.duckdb", 7, "007", ["7", "007"]),
        ("a.duckdb", 1.5, 2, [1.5, 2]),
        ("a.duckdb", 1, None, [1, None]),
        ("a.duckdb", [], ["tea"], [[], ["tea"]]),
        ("a.duckdb", [1], [1.5], [[1], [1.5]]),
        ("a.duckdb", 2**53 + 1, 0.5, None),
        ("a.sqlite", 1, 12.5, [1, 12.5]),
        ("a.sqlite", None, 0.1 + 0.2, [None, 0.1 + 0.2]),
        ("a.sqlite", 1, Decimal("12345678901234567890123"), None),
        ("a.sqlite", 0.5, 2**53 + 1, None),
        ("a.sqlite", 7, "007", None),
    ],
    ids=str,
)
def test_appending_keeps_every_value_or_is_refused(path, first, second, expected):
    dbaudit.save(pa.table({"x": [first]}), path, job="a")
    if expected:
        dbaudit.save(pa.table({"x": [second]}), path, job="b")
    else:
        with pytest.raises(dbaudit.InputError, match="cannot hold the new values exactly"):
            dbaudit.save(pa.table({"x": [second]}), path, job="b")
    assert stored(path) == (expected or [first])


def test_a_job_that_is_written_again_may_widen_a_column():
    dbaudit.save(pa.table({"x": [1]}), "a.duckdb", job="a")
    dbaudit.save(pa.table({"x": [1.5]}), "a.duckdb", job="a", force=True)
    assert stored("a.duckdb") == [1.5]


def test_a_new_result_file_is_in_the_format_of_duckdb_1_4():
    dbaudit.save(ROWS, "a.duckdb")
    assert stored("a.duckdb", "SELECT tags['storage_version'] FROM duckdb_databases() WHERE path NOTNULL") == [
        "v1.4.0+"
    ]


def test_any_source_can_be_saved_under_a_name():
    Path("in.csv").write_text("x\ntea\n")
    for at, source in enumerate([pd.DataFrame({"x": ["tea"]}), duckdb.connect().sql("SELECT 'tea' AS x"), "in.csv"]):
        assert dbaudit.save(table=source, output="a.sqlite", name=f"t{at}")
        assert stored("a.sqlite", f"SELECT x FROM t{at}") == ["tea"]


def test_a_job_folder_gets_its_missing_parents():
    dbaudit.itemsets.outsource(SALES, min_count=12, job="j", output="outbox/2025/march")
    dbaudit.jobs.export("j", "copies/march")
    assert dbaudit.answer("outbox/2025/march") == dbaudit.answer("copies/march")
    with pytest.raises(dbaudit.InputError, match="is not a folder"):
        dbaudit.jobs.export("j", "audits.duckdb/march")
