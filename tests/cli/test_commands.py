import json
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from samples import READINGS, leftovers

JOB = ("--p", "0.9", "--d", "5", "--columns", "x,y")


@pytest.fixture
def answered(cli):
    assert cli("outliers", "outsource", READINGS, *JOB, "--job", "march", "-o", "march").returncode == 0
    assert cli("answer", "march", "-o", "answer.csv").returncode == 0
    lines = Path("answer.csv").read_text().splitlines(keepends=True)
    Path("short.csv").write_text("".join(lines[:-9]) + lines[-9][:20])


def test_the_round_trip_equals_mining(cli, answered):
    done = cli("verify", "march", "answer.csv", "-o", "result.csv", "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (0, "accepted")
    assert Path("result.csv").read_text() == cli("outliers", "mine", READINGS, *JOB).stdout
    assert cli("outliers", "check", READINGS, "result.csv", *JOB).returncode == 0


def test_a_rejected_answer_writes_a_result_only_on_repair(cli, answered):
    done = cli("verify", "march", "short.csv", "-o", "result.csv")
    assert (done.returncode, Path("result.csv").exists()) == (1, False)
    assert done.stdout.startswith("REJECTED")
    assert "cut off" in done.stdout
    done = cli("verify", "march", "short.csv", "-o", "result.csv", "--repair", "--json")
    assert done.returncode == 1
    assert all({"code", "count", "examples"} <= set(finding) for finding in json.loads(done.stdout)["findings"])
    assert Path("result.csv").read_text() == cli("outliers", "mine", READINGS, *JOB).stdout


def test_a_jobs_life(cli, answered):
    def status():
        return [job["status"] for job in json.loads(cli("jobs", "--json").stdout)["jobs"]]

    assert status() == ["pending"]
    assert "in use" in cli("outliers", "outsource", READINGS, *JOB, "--job", "march", "-o", "again").stderr
    assert cli("jobs", "export", "march", "-o", "again").returncode == 0
    assert all(path.read_bytes() == Path("again", path.name).read_bytes() for path in Path("march").iterdir())
    cli("verify", "march", "short.csv")
    assert status() == ["rejected"]
    assert "--force" in cli("jobs", "drop", "march").stderr
    cli("verify", "march", "answer.csv")
    assert status() == ["accepted"]
    shown = json.loads(cli("jobs", "show", "march", "--json").stdout)
    assert [past["verdict"] for past in shown["verdicts"]] == ["rejected", "accepted"]
    assert cli("jobs", "drop", "march").returncode == 0
    assert status() == []
    done = cli("verify", "march", "answer.csv")
    assert (done.returncode, "no job named 'march'" in done.stderr) == (2, True)


def test_force_drops_an_unverified_job(cli, answered):
    assert cli("jobs", "drop", "march", "--force").returncode == 0
    with duckdb.connect("audits.duckdb") as con:
        assert con.sql("FROM dbaudit_rows").fetchall() == []


def test_an_unknown_job_creates_no_ledger(cli):
    assert cli("verify", "march", READINGS).returncode == cli("jobs", "show", "march").returncode == 2
    assert leftovers() == []


def test_a_data_file_is_no_ledger(cli):
    Path("data.csv").write_text("a\n1\n")
    done = cli("outliers", "outsource", READINGS, *JOB, "--job", "j", "-o", "out", "--db", "data.csv")
    assert (done.returncode, leftovers()) == (2, ["data.csv"])


def test_values_leave_only_when_chosen(cli):
    done = cli("outliers", "outsource", READINGS, "--p", 0.9, "--d", 5, "--job", "j", "-o", "out")
    assert (done.returncode, "--all-columns" in done.stderr) == (2, True)


def test_outputs_never_replace_by_accident(cli, answered):
    before = Path("answer.csv").read_text()
    assert "--force" in cli("outliers", "mine", READINGS, *JOB, "-o", "answer.csv").stderr
    assert cli("verify", "march", "answer.csv", "-o", "answer.csv", "--force").returncode == 2
    assert cli("outliers", "outsource", READINGS, *JOB, "--job", "april", "-o", "march").returncode == 2
    assert Path("answer.csv").read_text() == before


def test_the_source_answer_and_ledger_may_share_a_file(cli):
    with duckdb.connect("all.duckdb") as con:
        con.read_csv(str(READINGS)).create("readings")
    cli(
        "outliers",
        "outsource",
        "all.duckdb",
        "--table",
        "readings",
        *JOB,
        "--job",
        "j",
        "-o",
        "j",
        "--db",
        "all.duckdb",
    )
    cli("answer", "j", "-o", "answer.parquet")
    with duckdb.connect("all.duckdb") as con:
        con.read_parquet("answer.parquet").create("answer")
    assert cli("verify", "j", "all.duckdb", "--answer-table", "answer", "--db", "all.duckdb").returncode == 0


def test_newer_formats_are_refused(cli, answered):
    request = Path("march/request.json")
    request.write_text(request.read_text().replace('"format": 2', '"format": 3'))
    with duckdb.connect("audits.duckdb") as con:
        con.execute("UPDATE dbaudit_ledger SET format = 3")
        with pytest.raises(duckdb.Error, match="newer dbaudit"):
            con.execute("FROM dbaudit_request('march')").fetchall()
    assert "newer dbaudit" in cli("answer", "march").stderr
    assert "newer dbaudit" in cli("verify", "march", "answer.csv").stderr


def test_the_demo_accepts_only_honest_providers(cli):
    done = cli("demo")
    assert done.returncode == 0
    verdicts = [line for line in done.stdout.splitlines() if line.endswith((": accepted", ": rejected"))]
    assert len(verdicts) >= 6
    assert all(line.endswith("accepted") == ("honest" in line) for line in verdicts)
    assert leftovers() == []


def test_importing_the_command_line_loads_nothing_heavy():
    code = "import sys, dbaudit.cli.main; print(sorted({'numba', 'pandas', 'duckdb'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
