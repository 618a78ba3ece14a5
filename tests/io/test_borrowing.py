"""The caller's database is borrowed: it keeps its locks, its settings, its transaction and its way of finding names."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from samples import SALES

import dbaudit
from dbaudit.io import connections

POINTS = "SELECT 1 AS id, 0 AS x UNION ALL SELECT 2, 0 UNION ALL SELECT {}, 9"
TASK = {"p": 0.6, "d": 1}
JOB = TASK | {"all_columns": True, "job": "j"}
SETTINGS = "SELECT name, value FROM duckdb_settings()"
posix = pytest.mark.skipif(os.name != "posix", reason="these locks are POSIX's")


def outliers(source, **options):
    return dbaudit.outliers.mine(source, **TASK, **options)["id"].to_pylist()


def is_locked(path):
    """Asked from another process, since a process is never kept out by its own locks."""
    code = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+b'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    return b"BlockingIOError" in subprocess.run([sys.executable, "-c", code, path], capture_output=True).stderr


@posix
@pytest.mark.parametrize(("engine", "path"), [(duckdb, "a.duckdb"), (sqlite3, "a.sqlite")], ids=["DuckDB", "SQLite"])
def test_an_open_database_keeps_its_lock_as_source_ledger_output_and_answer(engine, path):
    with closing(engine.connect(path)) as con:
        if engine is sqlite3:
            con.execute("PRAGMA journal_mode = WAL")
        con.execute(f"CREATE TABLE t AS {POINTS.format(3)}")
        assert is_locked(path)
        assert (outliers(path, table="t"), is_locked(path)) == ([3], True)
        dbaudit.outliers.outsource(path, table="t", output="out", db=path, **JOB)
        assert is_locked(path)
        assert (dbaudit.save(dbaudit.answer("out"), path, "answer"), is_locked(path)) == (True, True)
        assert (dbaudit.verify("j", path, answer_table="answer", db=path).accepted, is_locked(path)) == (True, True)
        assert con.execute("SELECT verdict FROM dbaudit_verdicts").fetchall() == [("accepted",)]
    assert not is_locked(path)


@posix
def test_descriptors_do_not_pile_up_and_are_closed_once_the_database_is():
    def descriptors():
        return sum(entry.exists() and entry.samefile("a.duckdb") for entry in list(Path("/dev/fd").iterdir()))

    with duckdb.connect("a.duckdb") as con:
        con.execute(f"CREATE TABLE t AS {POINTS.format(3)}")
        assert [outliers("a.duckdb") and descriptors() for _ in range(3)] == [2] * 3
    dbaudit.itemsets.mine(SALES, min_count=12)
    assert descriptors() == 0


@posix
@pytest.mark.parametrize("way", ["read-only", "settings", "attached", "attached read-only"])
def test_a_duckdb_file_is_shared_or_else_the_connection_is_asked_for(way):
    with duckdb.connect("a.duckdb") as con:
        con.execute(f"CREATE TABLE t AS {POINTS.format(3)}; CREATE TABLE answer AS SELECT 3 AS id")
    opening = {
        "read-only": lambda: duckdb.connect("a.duckdb", read_only=True),
        "settings": lambda: duckdb.connect("a.duckdb", config={"threads": 1}),
        "attached": lambda: duckdb.connect().execute("ATTACH 'a.duckdb'; USE a"),
        "attached read-only": lambda: duckdb.connect().execute("ATTACH 'a.duckdb' (READ_ONLY); USE a"),
    }
    with opening[way]() as con:
        for work in (
            lambda: outliers("a.duckdb", table="t"),
            lambda: dbaudit.outliers.check("t", "a.duckdb", answer_table="answer", con=con, **TASK),
        ):
            if way == "read-only":
                work()
            else:
                with pytest.raises(dbaudit.InputError, match="give that connection as con="):
                    work()
            assert is_locked("a.duckdb")
        assert outliers("t", con=con) == [3]


def test_a_shared_file_keeps_its_settings():
    with duckdb.connect("a.duckdb") as con:
        before = con.execute(SETTINGS).fetchall()
        dbaudit.itemsets.outsource(SALES, min_count=12, job="j", db="a.duckdb", threads=1)
        assert con.execute(SETTINGS).fetchall() == before


def test_names_mean_what_they_mean_to_duckdb():
    con = duckdb.connect()
    con.execute("CREATE SCHEMA archive; CREATE SCHEMA work")
    for id, table in enumerate(["archive.t", "main.t", "archive.old", '"odd.name"'], 3):
        con.execute(f"CREATE TABLE {table} AS {POINTS.format(id)}")
    con.execute("USE work; BEGIN")
    Path("f.csv").write_text("id,x\n1,0\n2,0\n9,9\n")
    for name in ("old", "name", "con", "no.such"):  # some are names of Python variables
        with pytest.raises(dbaudit.InputError):
            outliers(name, con=con)
    names = ("t", "T", "archive.t", "memory.archive.t", "odd.name", "f.csv")
    assert [outliers(name, con=con) for name in names] == [[4], [4], [3], [3], [6], [9]]
    con.execute("COMMIT")


@pytest.mark.parametrize("engine", [duckdb, sqlite3], ids=["DuckDB", "SQLite"])
def test_save_writes_the_table_that_the_name_means(engine):
    with closing(engine.connect(":memory:")) as con:
        con.execute("CREATE SCHEMA archive" if engine is duckdb else "ATTACH ':memory:' AS archive")
        dbaudit.save(pa.table({"x": [1]}), con, "archive.old")
        dbaudit.save(pa.table({"x": [2]}), con, "t")
        dbaudit.save(pa.table({"x": [3]}), con, "temp.t")
        dbaudit.save(pa.table({"x": [4]}), con, "t", force=True)
        with pytest.raises(dbaudit.InputError, match="the ledger's"):
            dbaudit.save(pa.table({"x": [5]}), con, "archive.dbaudit_jobs")
        assert con.execute("SELECT x FROM t").fetchall() == [(4,)]
        con.execute("DROP TABLE temp.t")
        assert con.execute("SELECT * FROM archive.old, t").fetchall() == [(1, 2)]


def test_the_ledger_is_found_along_the_search_path():
    con = duckdb.connect()
    dbaudit.itemsets.outsource(SALES, min_count=12, job="j", output="out", con=con)
    con.execute("CREATE SCHEMA work; USE work")
    assert dbaudit.verify("j", dbaudit.answer("out"), con=con).accepted
    dbaudit.itemsets.outsource(SALES, min_count=12, job="k", con=con)
    assert con.execute("SELECT count(*) FROM main.dbaudit_jobs, main.dbaudit_verdicts").fetchall() == [(2,)]


def test_sqlite_factories_and_converters_change_nothing_and_are_kept(monkeypatch):
    for kind in ("TEXT", "INTEGER", "KG"):
        monkeypatch.setitem(sqlite3.converters, kind, lambda _: object())
    with closing(sqlite3.connect(":memory:", detect_types=sqlite3.PARSE_DECLTYPES | sqlite3.PARSE_COLNAMES)) as con:
        con.text_factory, con.row_factory = bytes, lambda *_: {}
        dbaudit.save(table := pa.table({"id": ["a", "b", "c"], "weight [kg]": [0, 0, 9]}), con, "t")
        dbaudit.outliers.outsource("t", output="out", con=con, **JOB)
        assert dbaudit.verify("j", dbaudit.answer("out"), con=con).result.to_pylist() == table[2:].to_pylist()
        assert con.text_factory is bytes


def test_sqlite_needs_no_list_of_tables_which_came_with_version_3_37():
    with closing(sqlite3.connect(":memory:")) as con:
        con.set_authorizer(lambda _, name, *more: sqlite3.SQLITE_DENY * ("table_list" in str(name)))
        con.execute(f"CREATE TABLE t AS {POINTS.format(3)}")
        assert outliers("t", con=con) == [3]
        with pytest.raises(dbaudit.InputError, match=r"the database has: t$"):
            outliers("absent", con=con)


def never_committing(path):
    """`sqlite3.connect(autocommit=False)`, or before Python 3.12 a connection that behaves like it."""
    if sys.version_info >= (3, 12):
        return sqlite3.connect(path, autocommit=False)

    class Connection(sqlite3.Connection):
        autocommit = False

        def rollback(self):
            self.execute("ROLLBACK")
            self.execute("BEGIN")

    con = sqlite3.connect(path, isolation_level=None, factory=Connection)
    con.execute("BEGIN")
    return con


def test_without_autocommit_our_work_is_committed_unless_the_caller_has_some_pending():
    with closing(never_committing("a.sqlite")) as con:
        assert dbaudit.itemsets.outsource(SALES, min_count=12, job="kept", output="out", con=con)["folder"]
        for pending in ("CREATE TABLE mine (x)", "CREATE TEMP TABLE mine (x)"):
            con.execute(pending)
            assert not dbaudit.itemsets.outsource(SALES, min_count=12, job="lost", output="no", con=con)["folder"]
            con.rollback()
        dbaudit.jobs.export("kept", "again", con=con)
        assert con.in_transaction
    assert dbaudit.jobs.overview(db="a.sqlite")["name"].to_pylist() == ["kept"]


def test_the_sqlite_aggregates_take_the_length_and_limit_that_their_refusal_advises(caplog):
    with closing(sqlite3.connect(":memory:")) as con:
        dbaudit.register(con)
        dbaudit.save(pa.table({"b": [1, 1, 1], "i": [1, 2, 3]}), con, "t")

        def size(call):
            return len(json.loads(con.execute(f"SELECT {call} FROM t").fetchone()[0]))

        assert [size(f"dbaudit_itemsets(b, i, 1{more})") for more in ("", ", 2", ", NULL, 7")] == [7, 6, 7]
        assert [size(f"dbaudit_rules(b, i, 1, 0.5{more})") for more in ("", ", 2, 99")] == [12, 6]
        for call, said in (("1, NULL, 6", "limit of 6"), ("1, 2, 3, 4", "[, max_length[, limit]]")):
            with pytest.raises(sqlite3.OperationalError):
                size(f"dbaudit_itemsets(b, i, {call})")
            assert said in caplog.text


@pytest.mark.parametrize("folder", ["blockchain", "Could not set lock on file"])
@pytest.mark.parametrize("role", ["source", "answer", "ledger"])
def test_a_damaged_database_is_bad_input_wherever_it_lies(monkeypatch, folder, role):
    monkeypatch.setattr(connections, "PATIENCE", 0.1)
    Path(folder).mkdir()
    dbaudit.save(table := pa.table({"id": [1], "x": [0]}), path := Path(folder, "a.duckdb"))
    path.write_bytes(path.read_bytes()[:13000])
    work = {
        "source": lambda: outliers(path),
        "answer": lambda: dbaudit.outliers.check(table, path, **TASK),
        "ledger": lambda: dbaudit.jobs.overview(db=path),
    }
    with pytest.raises(dbaudit.InputError):
        work[role]()


def test_a_file_that_is_in_use_under_windows_is_waited_for(monkeypatch):
    def refuse(*_, **__):
        raise duckdb.IOException(
            'IO Error: Cannot open file "a": in use\n\nFile is already open in \nC:\\p.exe (PID 7)'
        )

    dbaudit.save(pa.table({"x": [0]}), "a.duckdb")
    monkeypatch.setattr(connections, "PATIENCE", 0.1)
    monkeypatch.setattr(duckdb, "connect", refuse)
    with pytest.raises(dbaudit.UnfinishedError, match=r"in use by another process \(PID 7\)"):
        dbaudit.jobs.overview(db="a.duckdb")
