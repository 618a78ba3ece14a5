"""Every example in the docs is run, a page at a time, in a folder that holds the fixtures."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import typer
from samples import ROOT, as_dict

import dbaudit
from dbaudit.cli.main import app
from dbaudit.io import sources

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(
            page, id=page.name, marks=[pytest.mark.thorough] * (page.name not in ("README.md", "python.md", "sql.md"))
        )
        for page in PAGES
        if re.search("```(sh|python|sql)\n", page.read_text())
    ],
)
def test_examples_run(page, request):
    """A guide runs three nights in a row, in one folder and on one connection."""
    if '"online_retail.csv.gz"' in page.read_text():
        shutil.copy(request.getfixturevalue("data") / "online_retail.csv.gz", ".")
    if downloads := "hf_hub_download" in page.read_text():
        request.getfixturevalue("data")  # It runs only where public data is wanted.
    shutil.copytree(ROOT / "fixtures", "fixtures")
    con = duckdb.connect()
    dbaudit.install(con)
    dbaudit.register(con)
    for night in ("2026-03-02", "2026-03-03", "2026-03-04")[
        : 3 if page.parent.name == "guides" and not downloads else 1
    ]:
        run_examples(page.read_text().replace("2026-03-02", night), con)


def run_examples(text, con):
    names = {}
    for language, code in re.findall(r"```(sh|python|sql)\n(.*?)```", text, re.DOTALL):
        if language == "sh":
            shell(code)
        elif language == "python":
            exec(code, names)
        else:
            for statement in con.extract_statements(code):
                con.execute(statement).fetchall()


def test_the_reference_names_every_command_and_option():
    def words(command):
        names = (name for parameter in command.params for name in parameter.opts + parameter.secondary_opts)
        yield from (name for name in names if name.startswith("--"))
        for name, child in getattr(command, "commands", {}).items():
            yield name
            yield from words(child)

    reference = (ROOT / "docs" / "cli.md").read_text()
    known = set(words(typer.main.get_command(app))) | {"--help"}
    assert {word for word in known if not re.search(rf"{word}(?![\w-])", reference)} == set()
    assert set(re.findall(r"--[a-z][a-z-]*", reference)) <= known


def run_in_stock_shell(name, folder):
    script = (ROOT / "docs" / "examples" / f"{name}.sql").read_text()
    Path(f"{name}.sql").write_text(script)
    shell(re.search(r"^--   (dbaudit install .*)", script, re.MULTILINE)[1])
    assert dbaudit.jobs.overview(db=f"{name}.duckdb")["status"].to_pylist() == ["accepted"]
    return dbaudit.verify(folder, dbaudit.answer(folder), db=f"{name}.duckdb").result


def test_the_letter_round_trip_in_the_stock_shell(data):
    shutil.copy(data / "letter.parquet", ".")
    through_python = run_in_stock_shell("letter", "march")
    expected = pyarrow.csv.read_csv(data / "letter.outliers.csv")["id"].to_pylist()
    assert pyarrow.csv.read_csv("outliers.csv")["id"].to_pylist() == through_python["id"].to_pylist() == expected


def test_the_groceries_round_trip_in_the_stock_shell(data):
    shutil.copy(data / "groceries.csv", ".")
    through_python = run_in_stock_shell("groceries", "spring")
    expected = as_dict(dbaudit.itemsets.mine("groceries.csv", format="baskets", min_support=0.01))
    assert as_dict(pq.read_table("itemsets.parquet")) == as_dict(through_python) == expected


@pytest.mark.parametrize(("engine", "database"), [("duckdb", "warehouse.duckdb"), ("sqlite", "shop.sqlite")])
def test_the_example_pipelines(engine, database):
    shutil.copytree(ROOT / "fixtures", "fixtures")
    runpy.run_path(ROOT / "docs" / "examples" / f"pipeline_{engine}.py")
    assert len(sources.read(database, "flagged")) > 5
    assert dbaudit.jobs.overview(db=database)["status"].to_pylist() == ["accepted"]
