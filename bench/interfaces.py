"""Each feature through each interface, as calls that are ready to be timed. They run in a prepared folder.

`source.duckdb` and `source.sqlite` hold the tables `t`, `listed` (the right result) and, for baskets, `secrets`; the
same are there as Parquet. `answered` is called after `outsource`, untimed, to play the provider.
"""

import sqlite3
import sys
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

import dbaudit
from bench.harness import spawn
from dbaudit.database.queries import call

BIN = Path(sys.executable).parent
CONFIDENCE = 0.5


def _scripts(task, goal):
    if task == "outliers":
        cols = [name for name in pq.read_schema("t.parquet").names if name != "id"]
        test = goal["p"], goal["d"]
        steps = {
            "jobs": call("dbaudit_plan_outliers", "j", "t", cols, *test),
            "rows": call("dbaudit_tag", "j", "t", "id", cols),
            "rows ": call("dbaudit_decoys", "j"),
        }
        scripts = {
            "mine": call("dbaudit_outliers", "t", "id", cols, *test),
            "check": call("dbaudit_check_outliers", "t", "id", cols, "listed", *test),
            "verify": call("dbaudit_recover_outliers", "j", "answer", cols),
        }
        outbox = call("dbaudit_outbox", "j", cols)
    else:
        source = "t", "basket", "item"
        steps = {
            "jobs": call("dbaudit_plan_itemsets", "j", *source, **goal),
            "items": call("dbaudit_map_items", "j", *source),
            "baskets": call("dbaudit_mask", "j", *source),
        }
        scripts = {
            "mine": call("dbaudit_itemsets", *source, **goal),
            "check": call("dbaudit_check_itemsets", *source, "listed", **goal),
            "verify": call("dbaudit_recover_itemsets", "j", "answer"),
            "exposure": call("dbaudit_exposure", "j"),
            "hide": call("dbaudit_hide", *source, "secrets", min_confidence=CONFIDENCE, **goal),
        }
        outbox = call("dbaudit_outbox", "j")
    inserts = "".join(f"INSERT INTO dbaudit_{table} {query};" for table, query in steps.items())
    Path("out").mkdir(exist_ok=True)
    copies = f"COPY ({outbox}) TO 'out/data.parquet'; COPY (FROM dbaudit_request('j')) TO 'out/request.json'"
    return scripts | {"outsource": f"BEGIN; {inserts} COMMIT; {copies}"}


def _answered(con=None):
    answer = dbaudit.answer("out")
    dbaudit.save(answer, con or "answer.parquet", "answer")


def shell(task, goal):
    """The stock shell has no kernels, and so neither hides nor attacks."""
    dbaudit.install("source.duckdb")
    scripts = {name: script for name, script in _scripts(task, goal).items() if name not in ("hide", "exposure")}
    calls = {
        name: lambda s=script: spawn(BIN / "duckdb", "source.duckdb", "-csv", "-c", s)
        for name, script in scripts.items()
    }
    return calls | {"answered": lambda: _answered("source.duckdb")}


def _fetched(relation):
    return None if relation is None else relation.to_arrow_table()


def sql(task, goal):
    con = duckdb.connect("source.duckdb")
    con.execute("SET enable_progress_bar = false")
    dbaudit.install(con)
    dbaudit.register(con)
    calls = {name: lambda s=script: _fetched(con.sql(s)) for name, script in _scripts(task, goal).items()}
    return calls | {"answered": lambda: _answered(con)}


def python(task, goal, con=None):
    con = con or duckdb.connect("source.duckdb")
    dbaudit.install(con)
    subject, options = getattr(dbaudit, task), goal | {"con": con}
    everything = {"all_columns": True} if task == "outliers" else {}
    return {
        "mine": lambda: subject.mine("t", **options),
        "check": lambda: subject.check("t", "listed", **options),
        "outsource": lambda: subject.outsource("t", job="j", output="out", **options, **everything),
        "answered": lambda: _answered(con),
        "verify": lambda: dbaudit.verify("j", "answer", con=con),
        "exposure": lambda: dbaudit.itemsets.exposure("j", con=con),
        "hide": lambda: dbaudit.rules.hide("t", "secrets", min_confidence=CONFIDENCE, **options),
    }


def sqlite(task, goal):
    return python(task, goal, sqlite3.connect("source.sqlite"))


def cli(task, goal):
    options = [word for name, value in goal.items() for word in (f"--{name.replace('_', '-')}", value)]
    everything = ["--all-columns"] * (task == "outliers")
    hiding = ["--sensitive", "secrets.parquet", "--min-confidence", CONFIDENCE, "-o", "public.parquet"]
    commands = {
        "mine": [task, "mine", "t.parquet", *options, "-o", "found.parquet"],
        "check": [task, "check", "t.parquet", "listed.parquet", *options],
        "outsource": [task, "outsource", "t.parquet", *options, *everything, "--job", "j", "-o", "out"],
        "verify": ["verify", "j", "answer.parquet", "-o", "result.parquet"],
        "exposure": ["itemsets", "exposure", "j"],
        "hide": ["rules", "hide", "t.parquet", *options, *hiding],
    }
    return {name: lambda words=words: spawn(BIN / "dbaudit", *words) for name, words in commands.items()} | {
        "answered": _answered
    }


INTERFACES = {"stock shell": shell, "registered SQL": sql, "Python": python, "CLI": cli, "SQLite": sqlite}
