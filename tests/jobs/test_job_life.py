import json
import shutil
import sqlite3
from pathlib import Path

import duckdb
import pytest
from samples import READINGS, SALES, leftovers

import dbaudit
from dbaudit.io import sources

TASKS = {
    "outliers": ("outliers", READINGS, "--p", 0.9, "--d", 5, "--columns", "x,y"),
    "padded": ("itemsets", SALES, "--min-support", 0.03),
    "one-to-n": ("itemsets", SALES, "--min-support", 0.03, "--scheme", "one-to-n"),
}


@pytest.fixture(params=TASKS)
def outsource(request, cli):
    task, source, *options = TASKS[request.param]
    shutil.copy(source, "source.csv")
    return lambda *more: cli(task, "outsource", "source.csv", *options, "--job", "j", "-o", "out", *more)


def rewrite(change):
    header, *lines = Path("source.csv").read_text().splitlines()
    Path("source.csv").write_text("\n".join([header, *change(lines)]))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_job_is_reused_only_for_the_same_data_and_options(outsource):
    outsource()
    first = contents("out")
    assert "--if-exists reuse" in outsource().stderr
    rewrite(reversed)
    assert json.loads(outsource("--if-exists", "reuse", "--json").stdout)["reused"]
    shutil.rmtree("out")
    assert outsource("--if-exists", "reuse").returncode == 0
    assert contents("out") == first
    assert "other options (data_format)" in outsource("--if-exists", "reuse", "--data-format", "csv").stderr
    rewrite(lambda lines: lines[1:])
    assert "other data" in outsource("--if-exists", "reuse").stderr
    assert len(dbaudit.jobs.overview()) == 1


@pytest.mark.parametrize("ledger", ["audits.duckdb", "audits.sqlite"])
def test_without_a_snapshot_the_source_is_read_again(cli, outsource, ledger):
    outsource("--no-snapshot", "--db", ledger)
    held = [sources.read(ledger, name).to_pylist() for name in ("dbaudit_rows", "dbaudit_baskets")]
    assert all(row["kind"] != "real" for row in held[0])
    assert all(row["fake"] for row in held[1])
    cli("answer", "out", "-o", "answer.parquet")
    verify = ("verify", "j", "answer.parquet", "--db", ledger)
    rewrite(reversed)
    assert cli(*verify).returncode == 0
    assert cli("jobs", "export", "j", "-o", "again", "--db", ledger).returncode == 0
    assert contents("again") == contents("out")

    shutil.copy("source.csv", "copy.csv")
    rewrite(lambda lines: lines[1:])
    done = cli(*verify)
    assert (done.returncode, "source has changed" in done.stderr) == (2, True)
    Path("source.csv").unlink()
    assert "--source" in cli(*verify).stderr
    assert cli(*verify, "--source", "copy.csv").returncode == 0
    assert [past["verdict"] for past in dbaudit.jobs.show("j", db=ledger)["verdicts"]] == ["accepted"] * 2


def test_pruning_drops_snapshots_and_keeps_verdicts(cli, outsource):
    def pending():
        return [job["name"] for job in json.loads(cli("jobs", "--pending", "--json").stdout)["jobs"]]

    outsource()
    assert (pending(), dbaudit.jobs.prune("0d")) == (["j"], {"pruned": [], "waiting": ["j"]})
    answer = dbaudit.answer("out")
    dbaudit.verify("j", answer)
    before = dbaudit.jobs.show("j")
    assert (pending(), dbaudit.jobs.prune("30d")["pruned"]) == ([], [])
    assert "Pruned: j" in cli("jobs", "prune", "--older-than", "0h").stdout
    assert dbaudit.jobs.show("j") == before | {"snapshot": "pruned"}
    assert not any(len(sources.read("audits.duckdb", f"dbaudit_{name}")) for name in ("rows", "items", "baskets"))
    with pytest.raises(dbaudit.InputError, match="was pruned"):
        dbaudit.verify("j", answer)
    assert cli("jobs", "prune", "--older-than", "a month").returncode == 2


@pytest.mark.parametrize("database", ["cases.duckdb", "cases.sqlite"])
def test_a_result_is_appended_once_for_each_job(cli, database):
    for job in ("a", "b"):
        dbaudit.outliers.outsource(READINGS, p=0.9, d=5, columns=["x", "y"], job=job, output=job)
        dbaudit.save(dbaudit.answer(job), f"{job}.csv")
    said = [cli("verify", job, f"{job}.csv", "-o", database, "--append").stdout for job in "aba"]
    assert ["already" in each for each in said] == [False, False, True]
    size = len(dbaudit.outliers.mine(READINGS, p=0.9, d=5, columns=["x", "y"]))
    assert sources.read(database)["job"].to_pylist() == ["a"] * size + ["b"] * size
    assert cli("verify", "a", "a.csv", "-o", "cases.csv", "--append").returncode == 2


@pytest.mark.parametrize("connect", [duckdb.connect, sqlite3.connect])
def test_appending_never_harms_another_table(connect):
    con = connect(":memory:")
    con.execute("CREATE TABLE result AS SELECT 1 AS id")
    with pytest.raises(dbaudit.InputError, match="must start with the columns job, id"):
        dbaudit.save(sources.read(READINGS), con, job="a", force=True)
    assert con.execute("SELECT * FROM result").fetchall() == [(1,)]


def test_a_recipe_gives_defaults_that_the_command_line_overrides(cli):
    Path("r.toml").write_text(
        f"source = '{READINGS}'\ncolumns = ['x', 'y']\np = 0.5\nd = 5\nmin-support = 0.1\n[outliers.mine]\np = 0.9\n"
    )
    mine = ("outliers", "mine", READINGS, "--columns", "x,y", "--d", 5)
    assert cli("outliers", "mine", "--config", "r.toml").stdout == cli(*mine, "--p", 0.9).stdout != ""
    assert (
        cli("outliers", "mine", "--neighbours", 3, "--config", "r.toml").stdout == cli(*mine, "--neighbours", 3).stdout
    )


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("wher = 'x > 1'", "did you mean 'where'"),
        ("[verify]\ncolumns = 'x'", "'columns' is not an option here"),
        ("p = ", "r.toml"),
        ("where = { x = 1 }", "cannot be a table"),
    ],
)
def test_a_faulty_recipe_is_refused(cli, recipe, cause):
    Path("r.toml").write_text(recipe)
    done = cli("outliers", "outsource", *TASKS["outliers"][1:], "--job", "j", "-o", "out", "--config", "r.toml")
    assert (done.returncode, cause in done.stderr, leftovers()) == (2, True, ["r.toml"])
