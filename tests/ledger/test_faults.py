"""Real processes that are killed, interrupted, or run out of disk at each step that changes a file."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from samples import READINGS, SALES

import dbaudit
from dbaudit.io import connections, sources

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the faults are made with Linux's means")

# Runs one command again and again, each time in a fork and a fresh copy of the folder `start`, with the fault at a
# later step: before anything is written, linked or inserted, and on both sides of a rename.
DRIVER = """
import itertools, os, resource, shutil, signal, sys
import dbaudit.jobs.exchange, dbaudit.cli.presenting
from dbaudit.cli.main import run
from dbaudit.ledger import backends, job_folder

def strike():
    if next(steps) == turn:
        open("../struck", "w").close()
        if fault == "full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        else:
            os.kill(os.getpid(), getattr(signal, fault))

def watch(owner, name):
    original = getattr(owner, name)
    def watched(*args, **options):
        strike()
        result = original(*args, **options)
        name == "replace" and strike()
        return result
    setattr(owner, name, watched)

fault = sys.argv.pop(1)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
for step in [(os, "replace"), (os, "link"), (job_folder, "write"), (backends.DuckDB, "insert"),
             (backends.SQLite, "insert"), (dbaudit.io.outputs, "write")]:
    watch(*step)
for turn in itertools.count():
    shutil.copytree("start", f"{turn}")
    if not (child := os.fork()):
        os.chdir(f"{turn}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        steps = itertools.count()
        run()
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    if not os.path.exists("struck"):
        break
    os.remove("struck")
"""
FAULTS = {"SIGKILL": {-9}, "SIGINT": {130}, "full": {3, 0}}
OUTLIERS = ("outliers", "outsource", "source.csv", "--p", 0.9, "--d", 5, "--columns", "x,y", "--tolerance", 0.2)
ITEMSETS = ("itemsets", "outsource", "source.csv", "--min-support", 0.1)


def after_each(fault, source, *command):
    """Go into the folder that each faulty run left."""
    top = Path.cwd()
    shutil.copy(source, "start/source.csv")
    done = subprocess.run([sys.executable, "-c", DRIVER, fault, *map(str, command)], capture_output=True, text=True)
    *statuses, last = map(int, done.stdout.split())
    assert (last, set(statuses) - FAULTS[fault], "Traceback" in done.stderr) == (0, set(), False), done.stderr
    assert sum(map(bool, statuses)) >= (1 if fault == "full" else 3)
    for turn in range(len(statuses)):
        os.chdir(top / str(turn))
        assert Path("source.csv").read_bytes() == source.read_bytes()
        if fault != "SIGKILL":
            assert not list(Path().glob(".dbaudit*"))
        yield turn


@pytest.fixture(autouse=True)
def start(in_empty_folder):
    Path("start").mkdir()


@pytest.mark.parametrize(
    ("fault", "command", "source", "ledger"),
    [
        ("SIGKILL", OUTLIERS, READINGS, "a.duckdb"),
        ("SIGKILL", ITEMSETS, SALES, "a.sqlite"),
        ("SIGINT", ITEMSETS, SALES, "a.duckdb"),
        ("full", (*OUTLIERS, "--snapshot-dir", "kept"), READINGS, "a.duckdb"),
        ("full", OUTLIERS, READINGS, "a.sqlite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_outsource(cli, fault, command, source, ledger):
    command = (*command, "--job", "j", "-o", "out", "--db", ledger)
    for _ in after_each(fault, source, *command):
        held = Path(ledger).exists() and len(dbaudit.jobs.overview(db=ledger))
        assert held or not Path("out").exists()
        if not Path("out").exists():
            assert cli(*command).returncode == 0
        assert dbaudit.verify("j", dbaudit.answer("out"), db=ledger).accepted


@pytest.mark.parametrize("fault", FAULTS)
def test_verify(cli, fault):
    dbaudit.outliers.outsource(
        READINGS, p=0.9, d=5, columns=["x", "y"], job="j", output="out", db="start/audits.duckdb"
    )
    dbaudit.save(dbaudit.answer("out"), "start/answer.csv")
    expected = dbaudit.outliers.mine(READINGS, p=0.9, d=5, columns=["x", "y"])
    command = ("verify", "j", "answer.csv", "-o", "result.parquet", "--force")
    for _ in after_each(fault, READINGS, *command):
        assert [past["verdict"] for past in dbaudit.jobs.show("j")["verdicts"]] in ([], ["accepted"])
        assert not Path("result.parquet").exists() or sources.read("result.parquet") == expected
        assert cli(*command).returncode == 0
        assert sources.read("result.parquet") == expected


@pytest.mark.parametrize("fault", FAULTS)
def test_hide(cli, fault):
    Path("start/secrets.txt").write_text("bread => butter")
    Path("start/public.csv").write_text("last week's")
    task = ("--sensitive", "secrets.txt", "--min-support", 0.03, "--min-confidence", 0.5, "--method", "wsda")
    command = ("rules", "hide", "source.csv", *task, "-o", "public.csv", "--force")
    for _ in after_each(fault, SALES, *command):
        left = Path("public.csv").read_text()
        assert cli(*command).returncode == 0
        assert left in ("last week's", Path("public.csv").read_text())


def test_a_new_database_whose_log_fits_and_whose_table_does_not_is_no_output():
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
    code = f"import dbaudit, pyarrow; {limit}; dbaudit.save(pyarrow.table({{'id': [1]}}), 'out.duckdb')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ("UnfinishedError" in done.stderr, list(Path().iterdir())) == (True, [Path("start")])


@pytest.mark.parametrize("way", ["function", "shell"])
def test_the_log_that_a_kill_leaves_is_as_private_as_the_ledger(way):
    dbaudit.install("audits.duckdb")
    plan = f"INSERT INTO dbaudit_jobs FROM dbaudit_plan_itemsets('j', '{SALES}', 'basket', 'item', min_count := 40)"
    work = {
        "function": f"dbaudit.itemsets.outsource({str(SALES)!r}, min_count=40, job='j', con=con)",
        "shell": f"from dbaudit.cli import shell; shell.run_script(con, {plan!r})",
    }
    code = f"import dbaudit, duckdb, os; os.umask(0); con = duckdb.connect('audits.duckdb'); {work[way]}; os._exit(9)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    log = Path("audits.duckdb.wal").stat()
    assert (log.st_size > 0, log.st_mode & 0o777) == (True, 0o600)
    assert dbaudit.jobs.overview()["name"].to_pylist() == ["j"]


@pytest.mark.parametrize("ledger", ["a.duckdb", "a.sqlite"])
def test_processes_take_turns_at_a_new_ledger(ledger):
    shutil.copy(READINGS, "source.csv")
    command = [sys.executable, "-m", "dbaudit", *map(str, OUTLIERS), "--db", ledger, "--json"]
    runs = [
        subprocess.Popen([*command, "--job", job, "-o", f"out{at}"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        for at, job in enumerate("abb")
    ]
    said = [run.communicate() for run in runs]
    assert sorted(dbaudit.jobs.overview(db=ledger)["name"].to_pylist()) == ["a", "b"], said
    for at, (run, (out, _)) in enumerate(zip(runs, said, strict=True)):
        assert Path(f"out{at}").exists() == (run.returncode == 0)
        assert run.returncode or dbaudit.verify(json.loads(out)["job"], dbaudit.answer(f"out{at}"), db=ledger).accepted
    assert sorted(run.returncode for run in runs) == [0, 0, 2]


def test_a_ledger_that_stays_locked_gets_a_clear_message(cli, monkeypatch):
    dbaudit.install("audits.duckdb")
    code = "import duckdb; con = duckdb.connect('audits.duckdb'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        monkeypatch.setattr(connections, "PATIENCE", 0.1)
        done = cli("jobs")
        holder.communicate(b"\n")
    assert (done.returncode, f"in use by another process (PID {holder.pid})" in done.stderr) == (3, True)


@pytest.mark.parametrize(
    "command",
    [
        "outliers mine in.csv --p 0.9 --d 5 --columns x -o in.csv",
        "outliers mine in.csv --p 0.9 --d 5 --columns x -o link.csv",
        "outliers mine start --p 0.9 --d 5 --columns x -o start/more.csv",
        "outliers check in.csv in.json --p 0.9 --d 5 --columns x --report in.json",
        "rules hide in.csv --sensitive in.json --min-count 1 --min-confidence 1 -o in.json",
        "rules hide in.csv --sensitive s.txt --protect in.json --min-count 1 --min-confidence 1 -o in.json",
        "itemsets check in.csv in.csv --min-count 1 --item-ids in.json --report in.json",
        "rules check in.csv in.csv --min-count 1 --min-confidence 1 --item-ids in.json --report in.json",
        "itemsets exposure j --source in.json --report in.json",
        "verify j in.json --source in.csv -o in.csv",
    ],
)
def test_an_output_that_is_an_input_is_refused(cli, command):
    for name in ("in.csv", "in.json", "start/part.csv"):
        shutil.copy(SALES, name)
    Path("link.csv").symlink_to("in.csv")
    done = cli(*command.split(), "--force")
    assert (done.returncode, "written over or inside" in done.stderr) == (2, True)
    assert Path("in.csv").read_bytes() == Path("in.json").read_bytes() == SALES.read_bytes()


def test_a_newer_ledger_is_refused_by_every_command_and_left_alone(cli):
    shutil.copy(READINGS, "source.csv")
    dbaudit.install("audits.duckdb")
    with duckdb.connect("audits.duckdb") as con:
        con.execute("UPDATE dbaudit_ledger SET format = 2")
    for command in [
        ("jobs",),
        ("install", "audits.duckdb"),
        ("shell", "audits.duckdb", "-c", "SELECT 1"),
        (*OUTLIERS, "--job", "j", "-o", "out"),
    ]:
        done = cli(*command)
        assert (done.returncode, "newer dbaudit" in done.stderr) == (2, True)
    assert not Path("out").exists()
