import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path

import duckdb
import pytest
from hypothesis import HealthCheck, settings

import dbaudit
from dbaudit.runtime import randomness

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Settings that a caller's connection may have, and that must change no result.
HOSTILE = """
    SET default_order = 'DESC'; SET default_null_order = 'NULLS_FIRST'; SET default_collation = 'nocase.noaccent';
    SET integer_division = true; SET ieee_floating_point_ops = false; SET preserve_identifier_case = false;
    SET scalar_subquery_error_on_multiple_rows = false; SET TimeZone = 'Asia/Tokyo';
    SET arrow_large_buffer_size = true; SET arrow_lossless_conversion = true;
"""


def pytest_addoption(parser):
    parser.addoption("--hostile", action="store_true", help="Run the SQL fixtures under unusual DuckDB settings.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for test in items:
        if (
            "data" in test.fixturenames
            or test.path.parent.name == "spark"
            or test.path.stem in ("test_faults", "test_interrupts")
        ):
            test.add_marker(pytest.mark.thorough)


@pytest.fixture(scope="session")
def hostile_settings():
    return HOSTILE


@pytest.fixture(scope="session")
def sql_settings(request):
    return HOSTILE if request.config.getoption("--hostile") else ""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def with_supplied_keys(request):
    """Keys, ids and samples follow from the test's name, so that a failure replays."""
    with randomness.supplied(request.node.nodeid):
        yield


@pytest.fixture(scope="session")
def data():
    if "DBAUDIT_DATA" not in os.environ:
        pytest.skip("DBAUDIT_DATA does not name the folder of public data")
    return Path(os.environ["DBAUDIT_DATA"])


@pytest.fixture(scope="session")
def installed(tmp_path_factory, sql_settings):
    """A ledger with a fixed key, in which the ids of jobs follow from their names and their order."""
    with (
        duckdb.connect(path := tmp_path_factory.mktemp("template") / "installed.duckdb") as con,
        randomness.supplied("ledger"),
    ):
        con.execute(sql_settings)  # Some settings are fixed in a macro when it is created.
        dbaudit.install(con)
        con.execute("CREATE OR REPLACE MACRO _dbaudit_novelty() AS ''")
    return path


@contextmanager
def counting(way, installed, place, sql_settings):
    with duckdb.connect(shutil.copy(installed, place)) as con:
        con.execute(f"PRAGMA disable_checkpoint_on_shutdown; {sql_settings}")
        if way == "kernels":
            dbaudit.register(con)
            con.execute("CREATE OR REPLACE TEMP MACRO _dbaudit_novelty() AS ''")
        yield con


@pytest.fixture(params=["plain SQL", "kernels"])
def sql(request, installed, tmp_path_factory, sql_settings):
    """A database with dbaudit installed, counting in each of the two ways."""
    with counting(request.param, installed, tmp_path_factory.mktemp("sql"), sql_settings) as con:
        yield con


@pytest.fixture(params=["Python", "plain SQL", "kernels"])
def sql_or_none(request, installed, tmp_path_factory, sql_settings):
    """The same, after None for the Python functions."""
    place = tmp_path_factory.mktemp("sql")
    with nullcontext() if request.param == "Python" else counting(request.param, installed, place, sql_settings) as con:
        yield con


@pytest.fixture
def cli(capfd, monkeypatch):
    """Runs the command line in this process, and returns its status and output."""
    from dbaudit.cli.main import run

    def call(*args):
        monkeypatch.setattr(sys, "argv", ["dbaudit", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            run()
        sys.stdout.flush()
        return subprocess.CompletedProcess(args, stop.value.code, *capfd.readouterr())

    return call
