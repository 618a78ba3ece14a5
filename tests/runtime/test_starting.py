"""A command loads only what it needs, and leaves nothing behind."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from samples import SALES

import dbaudit
from dbaudit.database import scripts, stages
from dbaudit.io import untrusted

MACROS = "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_name LIKE '%dbaudit%'"


def python(code, *arguments, **options):
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, **options)


def test_a_stage_creates_only_the_macros_that_are_needed_and_its_connection_has_all():
    code = """
import sys
from dbaudit.database import stages
with stages.opened() as stage:
    print(len(stage.fetch(sys.argv[1])))
    stage.fetch("SELECT DBAUDIT_REQUIRE FROM (SELECT 1 AS dbaudit_require)")
    print(len(stage.fetch(sys.argv[1])), len(stage.con.sql(sys.argv[1])))
"""
    none, some, every = map(int, python(code, MACROS, check=True).stdout.split())
    whole = scripts.script([*scripts.STANDALONE, *scripts.WITH_LEDGER])
    assert 0 == none < some < 10 < every == len(set(re.findall(r"REPLACE MACRO (\w+)", whole)))


def test_a_macro_brings_every_macro_that_it_names_even_inside_a_string():
    with stages.opened() as stage:
        names = [name for (name,) in stage.con.sql(MACROS).fetchall()]
        uses = stage.con.sql(
            f"SELECT f.function_name, m.function_name FROM duckdb_functions() f, ({MACROS}) m"
            r" WHERE f.function_name LIKE '%dbaudit%' AND list_contains("
            r"regexp_extract_all(f.macro_definition, '\w+'), m.function_name)"
        ).fetchall()
    brought = {name: set(scripts.missing(name, ())) for name in names}
    assert len(uses) > 100
    assert [(user, used) for user, used in uses if not brought[used] <= brought[user]] == []


def test_a_reader_started_early_reads_one_file_and_never_outlives_the_block(monkeypatch):
    table, children, start = pa.table({"tag": ["a", "b"]}), [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: children.append(start(*a, **k)) or children[-1])
    for name in ("a.csv", "a.parquet"):
        dbaudit.save(table, name)
    with untrusted.expecting(Path("a.csv"), Path("absent.parquet")):
        assert not children
    with untrusted.expecting(Path("a.parquet")):
        assert len(children) == 1
        for started in (1, 2):
            assert untrusted.read("a.parquet", None, None, ["tag"], int).to_pydict() == table.to_pydict()
            assert len(children) == started
    with pytest.raises(ZeroDivisionError), untrusted.expecting(Path("a.parquet")):
        raise ZeroDivisionError
    assert [child.returncode is None for child in children] == [False] * 3


def test_a_command_flushes_its_output_and_removes_its_temporary_folder():
    Path("temp").mkdir()
    environment = os.environ | {"TMPDIR": str(Path("temp").resolve()), "PYTHONUNBUFFERED": ""}
    command = ("itemsets", "outsource", SALES, "--min-count", 12, "--job", "job", "-o", "out", "--json")
    code = "import sys; from dbaudit.__main__ import main\ntry: main()\nfinally: print('jinja2' in sys.modules)"
    done = python(code, *command, env=environment, check=True)
    assert done.stdout.endswith("}\nFalse\n")
    assert not list(Path("temp").iterdir())
