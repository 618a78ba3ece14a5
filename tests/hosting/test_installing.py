import os
import threading
from pathlib import Path

import duckdb
import oracles
import pytest
from samples import SALES, cloud, table_of

import dbaudit
from dbaudit.database import stages
from dbaudit.outliers.kernels import search
from dbaudit.runtime import threads

QUERY = "SELECT id FROM dbaudit_outliers('points', 'id', ['x0', 'x1', 'x2'], 0.8, 25)"


def test_register_stores_nothing_and_works_on_a_read_only_file(monkeypatch):
    points = cloud(300)
    with duckdb.connect("data.duckdb") as con:
        con.from_arrow(table_of(points)).create("points")
    with duckdb.connect("data.duckdb", read_only=True) as con:
        dbaudit.register(con)
        dbaudit.register(con)
        walks, walk = [], search.walk
        monkeypatch.setattr(search, "walk", lambda *args: walks.append(1) or walk(*args))
        assert [id for (id,) in con.sql(QUERY).fetchall()] == oracles.outliers(points, 0.8, 25)
        assert walks
        con.execute(f"CREATE TEMP TABLE answer AS {QUERY} OFFSET 1")
        check = "SELECT code FROM dbaudit_check_outliers('points', 'id', ['x0', 'x1', 'x2'], 'answer', 0.8, 25)"
        assert con.sql(check).fetchall() == [("missing_outlier",)]


def test_installing_again_keeps_the_key_and_jobs():
    dbaudit.outliers.outsource(table_of(cloud(50)), p=0.8, d=25, all_columns=True, job="job", db="own.duckdb")

    def state():
        with duckdb.connect("own.duckdb") as con:
            return con.sql("FROM dbaudit_ledger, dbaudit_jobs").fetchall()

    before = state()
    dbaudit.install("own.duckdb")
    assert state() == before


def test_a_borrowed_connection_gains_only_the_ledger():
    con = duckdb.connect()
    con.register("points", table_of(cloud(50)))
    state = "SELECT name || value FROM duckdb_settings() UNION ALL SELECT view_name FROM duckdb_views()"
    before = con.sql(state).fetchall()
    dbaudit.outliers.outsource("points", p=0.8, d=25, all_columns=True, job="job", output="out", con=con)
    dbaudit.verify("job", dbaudit.answer("out"), con=con)
    assert con.sql(state).fetchall() == before
    assert con.sql("FROM duckdb_functions() WHERE function_name LIKE 'dbaudit%'").fetchall() == []


@pytest.mark.parametrize("way", ["option", "connection", "SQL"])
def test_a_limit_on_threads_reaches_the_kernels(monkeypatch, way):
    con, walk, seen = duckdb.connect(config={} if way == "option" else {"threads": 1}), search.walk, set()
    monkeypatch.setattr(threads, "cores", lambda: 4)
    monkeypatch.setattr(search, "walk", lambda *args: seen.add((threading.get_ident(), threads.count())) or walk(*args))
    con.from_arrow(table_of(cloud(20_000))).create("t")
    if way == "SQL":
        dbaudit.register(con)
        con.sql("FROM dbaudit_outliers('t', 'id', ['x0', 'x1', 'x2'], 0.8, 25)").fetchall()
    else:
        dbaudit.outliers.mine("t", p=0.8, d=25, con=con, threads=1 if way == "option" else None)
    assert [count for _, count in seen] == [1]


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
def test_what_spills_to_the_disk_is_private():
    with stages.opened() as stage:
        place = Path(stage.one("SELECT current_setting('temp_directory') AS place")["place"])
    assert place.stat().st_mode & 0o777 == 0o700


def test_a_misspelt_option_is_never_passed_over():
    with pytest.raises(TypeError, match="wher"):
        dbaudit.itemsets.mine(SALES, min_count=9, wher="quantity > 1")
