"""The same behaviour with the data and the ledger in DuckDB and in SQLite."""

import json
import math
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from samples import SALES, as_dict, cloud, leftovers, report_of, table_of, totals

import dbaudit
from dbaudit.io import connections, databases, sources
from dbaudit.itemsets import reading
from dbaudit.itemsets.forms import BasketChoices

AWKWARD = ['it\'s "a"; DROP TABLE x. é', "select", "<script>[red]x[/red]", "=1+1"]


@pytest.fixture(params=["data.duckdb", "data.sqlite"])
def path(request):
    return Path(request.param)


@pytest.fixture
def con(path):
    with connections.connected(path) as opened:
        yield opened


def test_an_outlier_round_trip_with_awkward_names(con):
    points = cloud(800, 7) / 3
    table = table_of(points).rename_columns([AWKWARD[0], "p", "d", "tag", "count", *AWKWARD[1:]])
    dbaudit.save(table, con, AWKWARD[0])
    task = {"p": 0.8, "d": 14, "id": AWKWARD[0], "con": con}
    expected = dbaudit.outliers.mine(AWKWARD[0], **task)
    assert len(expected)
    dbaudit.outliers.outsource(AWKWARD[0], all_columns=True, job=AWKWARD[0], output="out", **task)
    dbaudit.save(dbaudit.answer("out"), con, "d")
    assert dbaudit.verify(AWKWARD[0], "d", con=con).result == expected
    assert set(totals(report_of(dbaudit.verify, AWKWARD[0], dbaudit.answer("out")[1:], con=con))) < {
        "missing_outlier",
        "missing_decoy",
    }
    assert [past["verdict"] for past in dbaudit.jobs.show(AWKWARD[0], con=con)["verdicts"]] == ["accepted", "rejected"]
    dbaudit.jobs.drop(AWKWARD[0], con=con)
    assert len(dbaudit.jobs.overview(con=con)) == 0


@pytest.mark.parametrize("scheme", ["padded", "one-to-n"])
def test_an_itemset_round_trip_with_awkward_names(con, scheme):
    rng = np.random.default_rng(0)
    dbaudit.save(
        pa.table({"count": rng.integers(0, 60, 200), "items": rng.choice(AWKWARD, 200).tolist()}), con, "items"
    )
    task = {"basket": "count", "item": "items", "min_count": 5, "con": con}
    expected = dbaudit.itemsets.mine("items", **task)
    dbaudit.itemsets.outsource("items", scheme=scheme, job="job", output="out", **task)
    dbaudit.save(dbaudit.answer("out"), con, "answer")
    dbaudit.save(dbaudit.verify("job", "answer", con=con).result, con, "tag")
    assert dbaudit.itemsets.check("items", "tag", **task).accepted
    assert as_dict(dbaudit.verify("job", "answer", con=con).result) == as_dict(expected)
    assert len(dbaudit.rules.from_itemsets("tag", min_confidence=0, con=con)) == 50
    assert dbaudit.itemsets.exposure("job", con=con)["attacked_items"] == 4


def test_a_callers_transaction_is_respected(con):
    con.execute("BEGIN")
    con.execute("CREATE TEMP TABLE t AS SELECT 1 AS id, 0 AS x UNION ALL SELECT 2, 0 UNION ALL SELECT 3, 9")
    con.execute("CREATE TEMP VIEW v AS SELECT * FROM t")
    with pytest.raises(dbaudit.InputError, match="no table 'absent'"):
        dbaudit.outliers.mine("absent", p=0.6, d=1, con=con)
    assert dbaudit.outliers.mine("v", p=0.6, d=1, con=con)["id"].to_pylist() == [3]
    assert (
        dbaudit.outliers.outsource("v", p=0.6, d=1, all_columns=True, job="job", output="out", con=con)["folder"]
        is None
    )
    con.execute("ROLLBACK")
    assert not databases.has_table(con, "dbaudit_jobs")
    assert not Path("out").exists()


def test_one_file_as_source_ledger_answer_and_output(cli, path):
    dbaudit.save(reading.read(SALES, BasketChoices()).table, path, "sales")
    source = (path, "--table", "sales", "--min-count", 12)
    assert cli("itemsets", "outsource", *source, "--job", "j", "-o", "j", "--db", path).returncode == 0
    assert cli("answer", "j", "-o", path, "--output-table", "answer").returncode == 0
    assert cli("verify", "j", path, "--answer-table", "answer", "--db", path, "-o", path).returncode == 0
    assert cli("itemsets", "check", source[0], path, *source[1:], "--answer-table", "result").returncode == 0
    for table in ("sales", "dbaudit_jobs"):
        assert cli("itemsets", "mine", *source, "-o", path, "--output-table", table, "--force").returncode == 2
    Path("secrets.txt").write_text("bread => butter")
    hide = ("rules", "hide", *source, "--sensitive", "secrets.txt", "--min-confidence", 0.5, "--method", "wsda")
    assert cli(*hide, "-o", path, "--output-table", "public").returncode == 0
    assert (
        len(sources.read(path, "public"))
        < len(sources.read(path, "sales"))
        == len(reading.read(SALES, BasketChoices()).table)
    )


def test_a_read_only_ledger_still_verifies(path):
    dbaudit.itemsets.outsource(SALES, min_count=12, job="job", output="out", db=path)
    before = path.read_bytes()
    with connections.connected(path, read_only=True) as con:
        assert dbaudit.verify("job", dbaudit.answer("out"), con=con).accepted
    assert (path.read_bytes(), leftovers()) == (before, [path.name, "out"])


def test_register_from_many_threads():
    con = duckdb.connect()
    dbaudit.save(reading.read(SALES, BasketChoices()).table, con, "sales")

    def work(_):
        cursor = con.cursor()
        dbaudit.register(cursor)
        return cursor.sql(
            "SELECT count(*) FROM dbaudit_itemsets('sales', 'basket', 'item', min_count := 12)"
        ).fetchall()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(6))) == [[(len(dbaudit.itemsets.mine(SALES, min_count=12)),)]] * 6


@pytest.fixture
def lite():
    with closing(sqlite3.connect(":memory:")) as con:
        con.row_factory = sqlite3.Row
        dbaudit.register(con)
        dbaudit.register(con)
        yield con


def test_sqlite_mixed_columns_are_read_rightly_or_refused_by_name(lite):
    lite.execute("CREATE TABLE t (id, x, note)")
    lite.executemany("INSERT INTO t VALUES (?, ?, ?)", [(1, 0, 7), (2, 0.5, "7"), (3, 9, None)])
    assert dbaudit.outliers.mine("t", p=0.6, d=1, exclude="note", con=lite).to_pylist() == [{"id": 3, "x": 9.0}]
    with pytest.raises(dbaudit.InputError, match="'note' mixes integers and text"):
        dbaudit.outliers.mine("t", p=0.6, d=1, con=lite)
    with pytest.raises(dbaudit.InputError, match="'note' mixes"):
        dbaudit.itemsets.mine("t", basket="id", item="note", min_count=1, con=lite)


def test_sqlite_functions(lite, caplog):
    def one(query):
        return lite.execute(query).fetchone()[0]

    table = table_of(cloud(500, 2))
    dbaudit.save(table, lite, "points")
    dbaudit.save(reading.read(SALES, BasketChoices()).table, lite, "sales")
    expected = dbaudit.outliers.mine(table, p=0.8, d=20)
    assert json.loads(one("SELECT dbaudit_outliers(id, 0.8, 20, x0, x1) FROM points")) == expected["id"].to_pylist()
    assert one("SELECT dbaudit_distance(json_array(0, 1), json_array(1, 2))") == math.sqrt(2)
    assert (
        json.loads(one("SELECT dbaudit_itemsets(basket, item, 0.05) FROM sales"))
        == dbaudit.itemsets.mine(SALES, min_support=0.05).to_pylist()
    )
    rules = one("SELECT count(*) FROM json_each((SELECT dbaudit_rules(basket, item, 12, 0.5) FROM sales))")
    assert rules == len(dbaudit.rules.mine(SALES, min_count=12, min_confidence=0.5))

    dbaudit.outliers.outsource("points", p=0.8, d=20, all_columns=True, job="job", output="out", con=lite)
    dbaudit.save(dbaudit.answer("out"), lite, "answer")
    assert json.loads(one("SELECT dbaudit_recover('job', 'answer')")) == expected.to_pylist()
    lite.execute("DELETE FROM answer WHERE tag = dbaudit_tag('job', ?)", [expected["id"][0].as_py()])
    assert one("SELECT dbaudit_verify('job', 'answer') ->> '$.findings[0].code'") == "missing_outlier"
    with pytest.raises(sqlite3.OperationalError):
        one("SELECT dbaudit_recover('job', 'answer')")
    assert "rejected: missing_outlier" in caplog.text
