"""The Python functions explain themselves."""

import inspect
import json
import pickle
import re
from pathlib import Path

import duckdb
import pytest
import typer
from samples import READINGS, SALES

import dbaudit
from dbaudit import itemsets, jobs, outliers, rules
from dbaudit.calls.keywords import COMMAND_LINE_ONLY
from dbaudit.cli.main import app
from dbaudit.runtime import randomness

FUNCTIONS = {
    f"{subject.__name__.removeprefix('dbaudit.')} {name}": getattr(subject, name)
    for subject in (outliers, itemsets, rules, jobs)
    for name in subject.__all__
} | {name: getattr(dbaudit, name) for name in ("answer", "verify", "save", "install", "register")}
POINTS = {"p": 0.9, "d": 5, "columns": ["x", "y"]}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_keyword_is_in_the_signature_and_the_docstring(name):
    for parameter in inspect.signature(FUNCTIONS[name], follow_wrapped=True).parameters.values():
        assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        assert re.search(rf"^    {parameter.name}: [A-Z]", FUNCTIONS[name].__doc__, re.MULTILINE)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_has_the_options_and_defaults_of_its_command(name):
    command = typer.main.get_command(app)
    for word in name.replace(" overview", "").replace("survey", "mine").split():
        command = command.commands.get(word)
    keywords = inspect.signature(FUNCTIONS[name]).parameters
    presentation = {*COMMAND_LINE_ONLY, "output", "output_table", "force", "feature", "job"}
    for option in command.params if command else ():
        assert option.name in keywords or option.name in presentation
        if option.name in keywords and option.default is not None and option.name != "db":
            assert str(option.default) == str(keywords[option.name].default)


def test_dir_lists_all_that_is_public():
    assert {"Report", "Finding", "Summary", "outliers", "verify", "__version__"} <= set(dir(dbaudit))
    assert all(getattr(dbaudit, name) for name in dir(dbaudit))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"p": None}, "give either p= or neighbours="),
        ({"scale": "minmax"}, "scale must be none, standard or robust, not 'minmax'"),
        ({"d": "far"}, "d must be a number, not str"),
        ({"columns": None}, r'leave it out with exclude=\["site"\]'),
        ({"colums": ["x"]}, "mine.. got an unexpected keyword argument 'colums'"),
    ],
)
def test_errors_name_keywords(keywords, message):
    with pytest.raises(dbaudit.InputError, match=message):
        outliers.mine(READINGS, **POINTS | keywords)


def test_the_same_error_names_options_on_the_command_line(cli):
    assert "give either --p or --neighbours" in cli("outliers", "mine", READINGS, "--d", 5).stderr


def test_a_recipe_serves_python_as_it_does_the_command_line(cli):
    Path("r.toml").write_text(
        'd = 5\nmin_count = 40\n[outliers]\np = 0.9\ncolumns = "x,y"\n[outliers.mine]\nkeep = ["site"]'
    )
    found = outliers.mine(READINGS, config="r.toml")
    assert found == outliers.mine(READINGS, keep="site", **POINTS)
    assert (
        found.to_pylist()
        == json.loads(cli("outliers", "mine", READINGS, "--config", "r.toml", "--json").stdout)["outliers"]
    )
    assert outliers.mine(READINGS, config="r.toml", neighbours=2) == outliers.mine(
        READINGS, d=5, neighbours=2, columns=["x", "y"], keep="site"
    )
    assert itemsets.mine(SALES, config="r.toml") == itemsets.mine(SALES, min_count=40)
    Path("r.toml").write_text("min_cout = 40")
    with pytest.raises(dbaudit.InputError, match="did you mean 'min_count'"):
        itemsets.mine(SALES, config="r.toml")


def test_a_summary_is_read_by_attribute_by_key_and_by_eye():
    summary = outliers.outsource(READINGS, job="<b>", **POINTS)
    assert summary.rows == summary["rows"] == json.loads(json.dumps(summary))["rows"] > 0
    assert pickle.loads(pickle.dumps(summary)) == summary
    assert re.search(r"^  columns +x, y$", repr(summary), re.MULTILINE)
    assert "&lt;b&gt;" in summary._repr_html_()
    assert set(type(summary).__annotations__) <= set(summary) <= set(dir(summary))


def test_no_argument_is_changed():
    keywords = {"p": 0.9, "d": 5, "columns": ["x", "y"], "features": {"sum": "x + y"}, "keep": ["site"]}
    before = pickle.dumps(keywords)
    outliers.outsource(READINGS, job="j", snapshot=False, **keywords)
    assert pickle.dumps(keywords) == before


@pytest.mark.parametrize("job", ["rows", "sets"])
def test_a_request_with_a_field_that_is_not_known_is_refused(job):
    outliers.outsource(READINGS, job="rows", output="rows", **POINTS)
    itemsets.outsource(SALES, min_count=40, job="sets", output="sets")
    request = Path(job, "request.json")
    request.write_text(json.dumps(json.loads(request.read_text()) | {"weights": [2, 1]}))
    with pytest.raises(dbaudit.InputError, match="unknown field `weights`; a newer dbaudit"):
        dbaudit.answer(job)


def test_supplied_keys_make_a_job_repeat_itself():
    for folder in ("one", "two"):
        with randomness.supplied(7):
            outliers.outsource(READINGS, job="j", output=folder, db=f"{folder}.duckdb", **POINTS)
    outliers.outsource(READINGS, job="j", output="other", **POINTS)
    one, two, other = (Path(folder, "data.parquet").read_bytes() for folder in ("one", "two", "other"))
    assert one == two != other


def test_none_is_the_default_and_a_number_may_be_text():
    lenient = outliers.mine(READINGS, **POINTS | {"d": "5"}, scale=None, row_numbers=None, explain=1)
    assert lenient == outliers.mine(READINGS, **POINTS, explain=True)


def test_register_can_follow_a_rollback():
    con = duckdb.connect()
    con.begin()
    dbaudit.register(con)
    con.rollback()
    dbaudit.register(con)
    assert con.sql(f"FROM dbaudit_suggest('{READINGS}', ['x'], 5)").fetchall()


def test_a_name_with_a_comma_is_not_split_unasked():
    Path("a.csv").write_text('basket,item\n1,"Smith, John"\n2,"Smith, Ann"\n3,"Lee, Ann"\n')
    with pytest.raises(dbaudit.InputError, match='item_separator="none"'):
        itemsets.mine("a.csv", min_count=1)
