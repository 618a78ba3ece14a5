"""Ctrl-C ends work that would run for days. Endless work has its own process, so it cannot hang the run."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
from samples import READINGS, SALES

import dbaudit
from dbaudit.database import stages

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="a process cannot send itself Ctrl-C")

# Several scans, so that DuckDB's workers hold one whichever the main thread takes.
SCANS = " UNION ALL ".join(f"SELECT max(hash(range + {at})) AS id FROM range(1000000000000000)" for at in range(4))
COUNTING = "WITH RECURSIVE r(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM r) SELECT max(id) AS id FROM r"
PRELUDE = """
import dbaudit, duckdb, os, signal, sys, threading
from dbaudit.cli import main, shell
from dbaudit.io import databases
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored

def press():
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()

def press_in(module, name):
    original = getattr(module, name)
    setattr(module, name, lambda *args: press() or original(*args))
"""


@pytest.fixture
def usual_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def status_of(code, *arguments):
    done = subprocess.run([sys.executable, "-c", PRELUDE + code, *map(str, arguments)], capture_output=True, timeout=90)
    return done.returncode, done.stderr.decode().strip().rpartition("\n")[2]


@pytest.mark.parametrize(
    ("source", "query"),
    [(READINGS, SCANS), ("a.duckdb", SCANS), ("a.sqlite", COUNTING)],
    ids=["file", "DuckDB", "SQLite"],
)
def test_a_query_of_a_command(source, query):
    for engine, path in ((duckdb, "a.duckdb"), (sqlite3, "a.sqlite")):
        with closing(engine.connect(path)) as con:
            con.execute("CREATE TABLE t (id INT)")
    command = ("outliers", "mine", source, "--query", query, "--p", 0.9, "--d", 5)
    assert status_of("press_in(databases, 'select'); main.run()", *command) == (130, "")


def test_a_query_in_the_shell():
    assert status_of("press_in(shell, '_run'); main.run()", "shell", "-c", SCANS) == (130, "")


@pytest.mark.parametrize(
    "work",
    [
        "press_in(databases, 'read_table'); dbaudit.outliers.mine('t', p=0.9, d=5, con=con)",
        "with dbaudit.interruptible(con): press(); con.execute('FROM t').fetchall()",
    ],
    ids=["function", "own SQL"],
)
def test_a_borrowed_connection_is_stopped_and_still_works(work):
    code = (
        "con = duckdb.connect(); con.execute('CREATE VIEW t AS ' + sys.argv[1])\n"
        f"try:\n    {work}\n"
        "except KeyboardInterrupt:\n"
        "    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler\n"
        "    sys.exit(con.execute('SELECT 42').fetchone()[0])"
    )
    assert status_of(code, SCANS) == (42, "")


@pytest.mark.parametrize("value", ["hash(range)", "pressed(range)"], ids=["in SQL", "in a Python function"])
def test_a_relation_given_as_a_source(value):
    code = (
        "con = duckdb.connect(config={'threads': 1})\n"
        "con.create_function('pressed', lambda n: signal.raise_signal(signal.SIGINT), ['BIGINT'], 'BIGINT')\n"
        "rows = con.sql(f'SELECT max({sys.argv[1]}) AS x FROM range(1000000000000000)')\n"
        "mine = dbaudit.outliers.mine; 'pressed' in sys.argv[1] or press(); mine(rows, p=0.9, d=5)"
    )
    assert status_of(code, value) == (-signal.SIGINT, "KeyboardInterrupt")


def test_a_search_leaves_no_output():
    code = (
        "from dbaudit.rules.hiding.kernels import anneal\n"
        "step = anneal.run_stage\n"
        "def endless(board, search, large, heat, until, from_best):\n"
        "    until and os.kill(os.getpid(), signal.SIGINT)\n"
        "    step(board, search, large, heat, until and 1e18, from_best)\n"
        "anneal.run_stage = endless\n"
        "dbaudit.rules.hide(sys.argv[1], 'bread => butter', min_count=12, min_confidence=0.5, output='out.csv')"
    )
    dbaudit.rules.hide(SALES, "bread => butter", min_count=12, min_confidence=0.5)  # compiles the kernels
    assert (status_of(code, SALES), Path("out.csv").exists()) == ((-signal.SIGINT, "KeyboardInterrupt"), False)


def test_ctrl_c_while_a_kernel_loads_leaves_no_lock_held():
    code = (
        "from llvmlite.binding import ffi\n"
        "from dbaudit.itemsets.kernels import sets\n"
        "once = [signal.SIGINT]\n"
        "ffi.register_lock_callback(lambda: once and signal.raise_signal(once.pop()), lambda: None)\n"
        "work = lambda: sets.in_order(sets.of_lists([[2, 1]]))\n"
        "try:\n    work()\n"
        "except KeyboardInterrupt:\n"
        "    other = threading.Thread(target=work, daemon=True); other.start(); other.join(60)\n"
        "    os._exit(1 if other.is_alive() else 42)"
    )
    assert status_of(code) == (42, "")


def test_no_kernel_starts_until_the_innermost_block_is_left(usual_handler):
    con = duckdb.connect()
    with dbaudit.interruptible(con):  # as the shell's, which lasts as long as its database is open
        with dbaudit.interruptible(con):
            with pytest.raises(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
            with pytest.raises(KeyboardInterrupt):
                dbaudit.itemsets.mine(SALES, min_count=12)
        assert len(dbaudit.itemsets.mine(SALES, min_count=12))


def test_ctrl_c_while_duckdb_calls_python_is_no_input_error(usual_handler):
    class Pressing:
        def __arrow_c_stream__(self, requested_schema=None):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), stages.opened(given=Pressing()) as stage:
        stage.fetch("FROM given")


def test_a_handler_that_does_not_raise_stops_nothing(usual_handler):
    heard, con = [], duckdb.connect()
    con.create_function("press", lambda n: signal.raise_signal(signal.SIGINT) or n, ["INT"], "INT", side_effects=True)
    signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    with dbaudit.interruptible(con):
        rows = con.execute("SELECT sum(press(1)) FROM range(5000)").fetchall()
    assert (rows, bool(heard)) == ([(5000,)], True)
