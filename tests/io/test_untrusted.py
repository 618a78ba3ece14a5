"""Files from the other party are refused or judged. Nothing else may happen."""

import gzip
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import READINGS, SALES, as_dict, report_of

import dbaudit
from dbaudit.io import delimited, lists, sources
from dbaudit.rules.hiding import parsing

POINTS = {"p": 0.9, "d": 5, "columns": ["x", "y"]}


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """A ledger with the jobs `rows` and `sets`, their folders, and their right answers as CSV."""
    place, con = tmp_path_factory.mktemp("jobs"), duckdb.connect()
    dbaudit.install(con)
    dbaudit.outliers.outsource(READINGS, job="rows", output=place / "rows", con=con, tolerance=0.5, **POINTS)
    dbaudit.itemsets.outsource(SALES, job="sets", output=place / "sets", con=con, min_support=0.2, k=2)
    for job in ("rows", "sets"):
        dbaudit.save(dbaudit.answer(place / job), place / f"{job}.csv")
    return place, con


def zeros(path):
    with gzip.open(path, "wb", 1) as file:
        file.write(b"tag,items\n")
        file.writelines(b"0" * (1 << 24) for _ in range(48))


def repeated_text(path):
    column = pa.DictionaryArray.from_arrays(pa.repeat(0, 100_000), ["x" * 1_000_000])
    pq.write_table(pa.table({"tag": column, "items": column}), path, store_schema=False)


def many_rows(path):
    with pq.ParquetWriter(path, pa.schema({"tag": pa.int8()})) as writer:
        for _ in range(50):
            writer.write_table(pa.table({"tag": pa.nulls(1 << 20, pa.int8())}))


def nested(path):
    value = 1
    for _ in range(40):
        value = [value]
    pq.write_table(pa.table({"tag": [value], "items": [value]}), path)


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "tag", 1
    book.save(path)


def sparse(path):
    with path.open("wb") as file:
        file.truncate(1 << 36)


def database(*statements):
    def write(path):
        with closing((sqlite3 if path.suffix == ".sqlite" else duckdb).connect(path)) as con:
            for statement in statements:
                con.execute(statement)

    return write


def linked(path):
    path.mkdir()
    (path / "part.csv").symlink_to(READINGS)


ENDLESS = "CREATE VIEW a AS WITH RECURSIVE r(tag) AS (SELECT 1 UNION ALL SELECT tag + 1 FROM r) SELECT * FROM r"
HOSTILE = {
    "bomb.csv.gz": (zeros, "limit"),
    "text.parquet": (repeated_text, "limit"),
    "rows.parquet": (many_rows, "limit"),
    "huge.csv": (sparse, "limit"),
    "far.xlsx": (far_cell, "limit|workbook"),
    "deep.parquet": (nested, "nested 40 deep"),
    "deep.json": (lambda path: path.write_text("[" * 100_000), "cannot read"),
    "wide.csv": (lambda path: path.write_text("tag,items" + ",c" * 20_000 + "\n"), "columns"),
    "empty.parquet": (Path.touch, "cannot read"),
    "cut.parquet": (lambda path: (nested(path), os.truncate(path, 500)), "cannot read"),
    "csv.parquet": (lambda path: shutil.copy(READINGS, path), "cannot read"),
    "zip.csv": (lambda path: zipfile.ZipFile(path, "w").close(), "not text"),
    "view.duckdb": (database(ENDLESS), "plain table"),
    "view.sqlite": (database(ENDLESS), "plain table"),
    "computed.duckdb": (database("CREATE TABLE a (n INT, tag AS (repeat('x', n)))"), "plain table"),
    "computed.sqlite": (database("CREATE TABLE a (n INT, tag AS (zeroblob(n)))"), "plain table"),
    "parts": (linked, "link"),
    "pipe.csv": (os.mkfifo, "device"),
}


@pytest.mark.parametrize("name", HOSTILE)
@pytest.mark.thorough
def test_a_hostile_answer_is_refused(jobs, name):
    write, cause = HOSTILE[name]
    write(Path(name))
    for job in ("rows", "sets"):
        with pytest.raises(dbaudit.InputError, match=cause):
            dbaudit.verify(job, name, con=jobs[1])


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
@pytest.mark.parametrize("name", ["bomb.csv.gz", "text.parquet"])
@pytest.mark.thorough
def test_a_bomb_stays_under_the_memory_cap(name):
    HOSTILE[name][0](Path(name))
    code = (
        "import resource as r, subprocess, sys; done = subprocess.run(sys.argv[1:]);"
        "print(done.returncode, r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    check = ["-m", "dbaudit", "outliers", "check", READINGS, name, "--p", "0.9", "--d", "5", "--columns", "x"]
    status, kilobytes = map(int, subprocess.check_output([sys.executable, "-c", code, sys.executable, *check]).split())
    assert (status, kilobytes < 1.2 * 2**20) == (2, True)


@pytest.mark.parametrize("last", ["", "sys.stdout.buffer.write(b'\\xff' * 6)"], ids=["between batches", "inside one"])
def test_a_reader_that_dies_midway_accuses_nobody(jobs, monkeypatch, last):
    dbaudit.save(sources.read(jobs[0] / "rows.csv"), "answer.parquet")
    dying = (
        "import os, sys, pyarrow as pa\n"
        "def half(stream, table, size):\n"
        f"    stream.write_batch(table.to_batches()[0][:3]); {last}\n"
        "    sys.stdout.flush(); os._exit(1)\n"
        "pa.ipc.RecordBatchStreamWriter.write_table = half\n"
    )
    Path("sitecustomize.py").write_text(dying)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    with pytest.raises(dbaudit.InputError, match="damaged"):
        dbaudit.verify("rows", "answer.parquet", con=jobs[1])


def test_a_databases_own_macros_never_run(jobs):
    dbaudit.save(sources.read(jobs[0] / "rows.csv"), "answer.duckdb")
    names = ("current_database", "current_schema", "duckdb_views", "duckdb_tables")
    database(*(f"CREATE MACRO {name}() AS {'TABLE SELECT' * ('duck' in name)} error('ran')" for name in names))(
        Path("answer.duckdb")
    )
    assert dbaudit.verify("rows", "answer.duckdb", con=jobs[1]).accepted


def test_names_and_cells_stay_text(jobs):
    evil = """x"'); COPY (SELECT 1) TO 'owned.csv'; --"""
    for job, table in (("rows", {"tag": [evil], evil: [evil]}), ("sets", {"items": [[evil]], evil: [evil]})):
        assert not report_of(dbaudit.verify, job, pa.table(table), con=jobs[1]).accepted
    assert not list(Path().iterdir())


@st.composite
def damaged(draw, text):
    """A few bytes cut, repeated or replaced."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        stop = start + draw(st.sampled_from([0, 1, 7, 60, 10**6]))
        noise = st.sampled_from(
            [b"", b'"', b"\n", b",", b";", b"[", b"]", b"-", b"\0", b"\xff", b"9" * 30, b"nan", b"e999"]
        )
        text = text[:start] + draw(noise | st.just(text[start:stop] * 2)) + text[stop:]
    return text


@pytest.mark.parametrize("job", ["rows", "sets"])
@settings(max_examples=60)
@given(st.data())
def test_a_damaged_answer_is_accepted_only_if_it_says_the_same(jobs, job, data):
    right = (jobs[0] / f"{job}.csv").read_bytes()
    Path("answer.csv").write_bytes(text := data.draw(damaged(right)))
    try:
        dbaudit.verify(job, "answer.csv", con=jobs[1], record=False)
    except (dbaudit.InputError, dbaudit.AnswerRejected):
        assert text != right
    else:
        assert claims_in(text, job) == claims_in(right, job)


def claims_in(text, job):
    """The tags, or each line's tokens, that a text names; read without dbaudit."""
    if job == "rows":
        return sorted(re.findall(rb"[0-9a-f]{32}", text.replace(b"-", b"")))
    return sorted(filter(None, (sorted(re.findall(rb"\d{7}", line)) for line in text.splitlines())))


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["x", "tag", "outliers", "itemsets", "../a", "';--", "\ud800", "\0", 10**400]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)


@pytest.mark.parametrize("job", ["rows", "sets"])
@settings(max_examples=80)
@given(st.data())
def test_any_request_is_answered_or_refused(jobs, job, data):
    request = json.loads((jobs[0] / job / "request.json").read_text())
    request[data.draw(st.sampled_from([*request, "file"]))] = data.draw(VALUES)
    Path("request.json").write_text(json.dumps(request))
    Path("data.csv").exists() or dbaudit.save(pq.read_table(jobs[0] / job / "data.parquet"), "data.csv")
    with suppress(dbaudit.InputError):
        assert dbaudit.answer(".").column_names in (["tag", "strict"], ["items", "count"])


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("data.parquet", repeated_text, "limit"),
        ("data.parquet", lambda path: path.symlink_to(READINGS), "link"),
        (
            "data.parquet",
            lambda path: pq.write_table(pa.table({"tag": ["a"], "x": [1], "y": [1]}), path),
            "1 rows, not the",
        ),
        ("request.json", lambda path: path.write_text("[" * 100_000), "not valid JSON"),
        ("request.json", sparse, "1 MiB"),
    ],
)
@pytest.mark.thorough
def test_a_hostile_folder_is_refused(jobs, name, change, cause):
    shutil.copytree(jobs[0] / "rows", "job")
    Path("job", name).unlink()
    change(Path("job", name))
    with pytest.raises(dbaudit.InputError, match=cause):
        dbaudit.answer("job")


TEXT = st.lists(
    st.sampled_from(
        [
            *"\"'\\,;|\t\n []{}()=>*.-1a\u00e9",
            " => ",
            "items",
            "tag",
            "#SUP: ",
            "frozenset(",
            "np.int64(",
            "count",
            "rules",
        ]
    ),
    max_size=25,
).map("".join)


@pytest.mark.filterwarnings("ignore:invalid escape")
@settings(max_examples=1000)
@given(TEXT)
def test_the_text_parsers_raise_only_input_errors(text):
    from dbaudit.itemsets import peer_formats

    Path("a.txt").write_text(text)
    for parse in (
        lambda: delimited.parse(text, ["tag"]),
        lambda: lists.split_fields(text, ","),
        lambda: lists.parse_cells(pa.chunked_array([[text]]), {"a"}),
        lambda: parsing.read([text], pa.array(["a", "1"]), None, "--sensitive"),
        lambda: peer_formats.read(Path("a.txt"), None, None, False, set, int),
        lambda: peer_formats.read(Path("a.txt"), None, None, True, set, int),
    ):
        with suppress(dbaudit.InputError):
            assert parse() is not None


@given(
    st.lists(
        st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), min_size=1), max_size=3), min_size=1
    )
)
def test_lists_of_any_names_survive_json_and_python_cells(baskets):
    for spell in (json.dumps, repr):
        assert lists.parse_cells(pa.chunked_array([list(map(spell, baskets))])).to_pylist() == baskets


def test_no_key_or_item_map_shows_anywhere(jobs, cli, caplog):
    dbaudit.itemsets.outsource(SALES, job="sets", output="sets", min_support=0.1)
    dbaudit.outliers.outsource(READINGS, job="rows", output="rows", **POINTS)
    shown = [path.read_bytes().decode("latin-1") for job in ("sets", "rows") for path in Path(job).iterdir()]
    for job in ("sets", "rows"):
        dbaudit.save(dbaudit.answer(job)[2:], f"{job}.csv")
        assert cli("verify", job, f"{job}.csv", "--provider-report", f"{job}.html").returncode == 1
        shown += [
            Path(f"{job}.html").read_text(),
            cli("verify", job, READINGS).stderr,
            cli("jobs", "show", job, "--json").stdout,
        ]
    with duckdb.connect("audits.duckdb") as con:
        con.execute("CREATE TABLE r AS FROM 'rows.csv'; CREATE TABLE s AS SELECT items::INT[] AS items FROM 'sets.csv'")
        keys = con.sql("SELECT key FROM dbaudit_jobs UNION SELECT key FROM dbaudit_ledger")
        keys = keys.select("unnest([key, _dbaudit_pad(key, '36')[:16], _dbaudit_pad(key, '5c')[:16]])")
        hidden = [
            spelt for (key,) in keys.fetchall() for spelt in (key.hex(), key.hex().upper(), key.decode("latin-1"))
        ]
        hidden += [text[:24] for (text,) in keys.select("#1::VARCHAR").fetchall()]
        for query in (
            "recover_outliers('rows', 'r')",
            "recover_itemsets('sets', 's')",
            "outbox('sets')",
            "request('sets')",
        ):
            shown.append(str(con.sql(f"EXPLAIN FROM dbaudit_{query}").fetchall()))
            for analyse in ("", "EXPLAIN ANALYZE"):
                try:
                    rows = con.execute(f"{analyse} FROM dbaudit_{query}").fetchall()
                    shown.append(str(rows) if analyse else "")
                except duckdb.Error as error:
                    shown.append(str(error))
    hidden += [
        item for (item,) in as_dict(dbaudit.itemsets.mine(SALES, min_support=0.1, max_length=1)) if len(item) > 4
    ]
    assert [secret for secret in hidden if any(secret in text for text in [*shown, caplog.text])] == []
