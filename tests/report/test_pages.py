import hashlib
import json
import re
import stat
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from samples import SALES, cloud, table_of

import dbaudit

NASTY = "<script>[red]x[/red]\x1b[2J"


def page(name):
    text = Path(name).read_text()
    assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600
    assert not re.search(r"<script|https?:|\x1b", text)
    return text


@pytest.fixture
def disputed(cli):
    table = table_of(cloud(3000)).rename_columns(["id", NASTY, "y", "z"])
    table = table.set_column(0, "id", [[f"{NASTY} row-{number}" for number in range(len(table))]])
    dbaudit.outliers.outsource(table, p=0.8, d=25, all_columns=True, job="secret-job", output="out", tolerance=0.2)
    dbaudit.save(dbaudit.answer("out")[:40], "answer.csv")
    return cli("verify", "secret-job", "answer.csv", "--report", "own.html", "--provider-report", "theirs.html")


def test_the_owners_page_has_the_plot_and_digests_but_no_key(disputed):
    text = page("own.html")
    assert disputed.returncode == 1
    assert "<script>[red]x[/red]\\x1b[2J" in disputed.stdout
    assert text.count("&lt;script&gt;[red]x[/red]\\x1b[2J") > 1
    assert not re.search(r"&amp;|\\n", text)  # nothing is escaped twice
    assert text.count('class="missed"') > 5
    assert hashlib.sha256(Path("answer.csv").read_bytes()).hexdigest() in text
    with duckdb.connect("audits.duckdb") as con:
        assert not any(key.hex() in text.lower() for (key,) in con.sql("SELECT key FROM dbaudit_jobs").fetchall())


def test_the_providers_page_gives_away_nothing(cli, disputed):
    text = page("theirs.html")
    assert not re.search("decoy|artificial|built|row-|secret-job", text, re.IGNORECASE)
    tags = re.findall(r"tag ([0-9a-f-]{36})", text)
    assert len(tags) == 20
    assert tags == sorted(tags)
    assert (
        cli("verify", "secret-job", "answer.csv", "--level", "decoys", "--provider-report", "other.html").returncode
        == 2
    )


def test_an_itemset_dispute_has_tokens_and_no_names(cli):
    dbaudit.itemsets.outsource(SALES, min_count=12, job="job", output="out")
    dbaudit.save(dbaudit.answer("out")[3:], "answer.csv")
    cli("verify", "job", "answer.csv", "--provider-report", "theirs.html")
    assert re.search(r"items \{\d{7}", page("theirs.html"))
    assert not re.search("milk|bread|fake", page("theirs.html"))


def test_pages_for_checking_hiding_and_exposure(cli):
    dbaudit.save(pa.table({"items": [[NASTY, "b"]] * 9 + [["b", "c"]] * 5}), "sales.parquet")
    Path("secrets.txt").write_text(f"{NASTY} => b")
    dbaudit.itemsets.outsource("sales.parquet", min_count=2, job="job")
    dbaudit.save(table_of([[0], [0], [0], [9]]), "points.csv")
    hide = ("rules", "hide", "sales.parquet", "--sensitive", "secrets.txt", "--min-count", 2, "--min-confidence", 0.5)
    for command, mark in [
        ((*hide, "--method", "wsda", "-o", "out.parquet"), 'class="after"'),
        (("itemsets", "exposure", "job"), "item rank"),
        (("outliers", "check", "points.csv", "points.csv", "--p", 0.7, "--d", 1), 'class="false"'),
    ]:
        assert cli(*command, "--report", "page.html", "--force").returncode < 2
        assert mark in page("page.html")
        cli(*command, "--report", "page.json", "--force")
        assert json.loads(Path("page.json").read_text())["sha256"]
