"""dbaudit inside other programs' processes: forks, pipes and upgrades."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from samples import SALES

import dbaudit

posix = pytest.mark.skipif(os.name != "posix", reason="forks and these pipes are POSIX's")


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@posix
@pytest.mark.thorough
def test_a_forked_child_can_do_a_whole_job_and_exit_and_so_can_its_parent():
    code = """
import dbaudit, os, sys
def job(name):
    dbaudit.itemsets.outsource(sys.argv[1], min_count=12, job=name, output=name)
    result = dbaudit.verify(name, dbaudit.answer(name)).result
    assert len(result) == len(dbaudit.itemsets.mine(sys.argv[1], min_count=12))
job("before")
for work in (lambda: None, lambda: job("child")):
    if not (child := os.fork()):
        work()
        sys.exit(7)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
job("after")
"""
    assert python(code, SALES) == ["7", "7"]


@posix
@pytest.mark.thorough
def test_a_forked_child_waits_for_no_lock_of_its_parents_and_keeps_out_of_its_database():
    code = """
import dbaudit, duckdb, os, pyarrow, signal, threading
from dbaudit.io import connections
con, inside, table = duckdb.connect("held.duckdb"), threading.Event(), pyarrow.table({"x": [1]})
def write():
    with connections.transaction(con):
        inside.set()
        done.wait()
done = threading.Event(); threading.Thread(target=write).start(); inside.wait()
if not (child := os.fork()):
    signal.alarm(60)
    print(dbaudit.save(table, "own.duckdb"), flush=True)
    try:
        dbaudit.save(table, "held.duckdb")
    except dbaudit.InputError as error:
        print("forked" in str(error), flush=True)
    os._exit(0)
os.waitpid(child, 0); done.set()
"""
    assert python(code) == ["True", "True"]


@posix
@pytest.mark.parametrize(
    ("command", "status"),
    [
        (("itemsets", "mine", SALES, "--min-count", 2), 0),
        (("shell", "-c", "FROM range(100000)"), 0),
        (("itemsets", "check", SALES, "wrong.csv", "--min-count", 12), 1),
        (("itemsets", "mine", "absent.csv", "--min-count", 2), 2),
    ],
    ids=["mine", "shell", "rejection", "error"],
)
def test_a_command_whose_reader_has_gone_ends_with_its_own_status(command, status):
    Path("wrong.csv").write_text("items\nbread\n")
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        done = subprocess.run([sys.executable, "-m", "dbaudit", *map(str, command)], stdout=pipe, stderr=pipe)
    assert done.returncode == status


@pytest.mark.thorough
def test_a_cached_kernel_is_compiled_again_when_a_step_in_another_file_changes():
    shutil.copytree(Path(dbaudit.__file__).parent, "dbaudit", ignore=shutil.ignore_patterns("__pycache__"))
    kernels = Path("dbaudit/outliers/kernels")
    (kernels / "outer.py").write_text(
        "from dbaudit.runtime.jit import kernel\nfrom .inner import value\n@kernel\ndef run(): return value()"
    )
    code = "from dbaudit.outliers.kernels.outer import run; print(run(), len(run.stats.cache_hits))"
    seen = []
    for value in (1, 1, 22):
        (kernels / "inner.py").write_text(f"from dbaudit.runtime.jit import step\n@step\ndef value(): return {value}")
        seen.append(python(code))
    assert seen == [["1", "0"], ["1", "1"], ["22", "0"]]
