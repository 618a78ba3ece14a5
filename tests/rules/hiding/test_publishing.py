"""What `hide` publishes, byte by byte, and what it says of it."""

import gzip
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import FILES, SALES, as_dict, leftovers, public

import dbaudit

JOB = {"min_support": 0.5, "min_confidence": 0.5, "method": "wsda"}
OPTIONS = ("--min-support", 0.5, "--min-confidence", 0.5, "--method", "wsda")


def every_byte(path):
    """The file, and for Parquet its pages unpacked, dictionaries included."""
    content = path.read_bytes()
    if path.suffix == ".parquet":
        table = pq.read_table(path, read_dictionary=pq.read_schema(path).names)
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as stream:
            stream.write_table(table)
        return content + sink.getvalue().to_pybytes()
    return gzip.decompress(content) if path.suffix == ".gz" else content


@pytest.mark.parametrize("output", ["out.parquet", "out.csv.gz", "out.json", "out.duckdb", "out.sqlite"])
@pytest.mark.parametrize("way", ["categorical", "ENUM", "lists"])
def test_nothing_but_the_published_rows_is_in_the_file(way, output):
    rows = [(n, item, "here") for n in range(8) for item in ("tea", "scone", "IGNORED")] + [(9, "ELSEWHERE", "OUTSIDE")]
    frame = pd.DataFrame(rows, columns=["basket", "item", "shop"]).astype({"item": "category", "shop": "category"})
    frame.attrs["note"] = "PRIVATE"
    grouped = "SELECT basket, list(item) AS items, any_value(shop) AS shop FROM frame GROUP BY basket"
    source = {"categorical": frame, "ENUM": duckdb.sql("FROM frame"), "lists": duckdb.sql(grouped)}[way]
    options = {"where": "shop = 'here'", "ignore_items": "IGNORED", "keep": "shop", "output": output}
    hidden = dbaudit.rules.hide(source, "tea => scone", **JOB, **options)
    pq.write_table(hidden.table, "own.parquet")
    for content in map(every_byte, map(Path, (output, "own.parquet"))):
        assert b"scone" in content
        assert [word for word in (b"IGNORED", b"ELSEWHERE", b"OUTSIDE", b"PRIVATE", b"pandas") if word in content] == []


@pytest.mark.parametrize(("recipe", "columns"), [("keep = ['quantity']", 2), ("[rules.hide]\nkeep = ['quantity']", 3)])
def test_a_recipe_publishes_a_column_only_where_it_speaks_of_hiding(cli, recipe, columns):
    Path("r.toml").write_text(f"min_support = 0.03\nmin_confidence = 0.5\nmethod = 'wsda'\n{recipe}")
    Path("s.txt").write_text("# the secrets\nbread => butter")
    assert cli("rules", "hide", SALES, "--sensitive", "s.txt", "--config", "r.toml", "-o", "out.csv").returncode == 0
    assert len(pd.read_csv("out.csv").columns) == columns


@pytest.mark.parametrize(
    ("name", "secret", "output"),
    [
        ("commas.dat", "1 => 2", "out.dat"),
        ("spaces.txt", "1 => 2", "out.txt"),
        ("spmf-names.dat", "1 => 2", "out.dat"),
        ("joined-cell.csv", "tea => scone", "out.csv"),
        ("one-hot.csv", "tea => scone", "out.csv"),
        ("wide-header.csv", "tea => scone", "out.csv"),
        ("arules-default.txt", "green tea => scone", "out.txt"),
    ],
)
def test_every_layout_is_published_in_kind_with_its_secret_hidden(cli, name, secret, output):
    Path("s.txt").write_text(secret)
    done = cli("rules", "hide", FILES / name, "--sensitive", "s.txt", *OPTIONS, "-o", output)
    assert done.stdout.startswith("HIDDEN")
    after = dbaudit.itemsets.mine(output, min_count=3)
    assert [(row["count"], row["support"]) for row in after.to_pylist() if len(row["items"]) == 2] == [(4, 0.4)]
    assert "Size" not in Path(output).read_text()


def test_no_gap_shows_where_an_item_was():
    table = {"item1": ["b"] * 4, "item2": ["a"] * 4, "item3": ["c", "c", "c", None]}
    rows = dbaudit.rules.hide(table, "a => b", **JOB).table.to_pylist()
    assert all([cell is None for cell in row.values()] == sorted(cell is None for cell in row.values()) for row in rows)
    with pytest.raises(dbaudit.InputError, match="would show each deletion"):
        dbaudit.rules.hide(table, "item2=a => item1=b", format="categories", **JOB)


def test_every_unicode_form_of_a_secret_item_is_deleted():
    baskets = [["tea", "caf\u00e9"], ["tea", "cafe\u0301"]] * 2
    hidden = dbaudit.rules.hide(baskets, ["cafe\u0301"], min_count=1, min_confidence=1)
    assert hidden.table[0].to_pylist() == [["tea"]] * 4


def test_a_source_with_one_item_a_basket_is_refused():
    with pytest.raises(dbaudit.InputError, match="no basket has two items"):
        dbaudit.rules.hide(FILES / "joined-cell.csv", "tea => scone", item_separator="none", output="out.csv", **JOB)
    assert leftovers() == []


def test_a_secret_whose_items_never_meet_is_said_to_be_one(cli):
    Path("s.txt").write_text("tea => toast")
    done = cli("rules", "hide", FILES / "baskets.csv", "--sensitive", "s.txt", *OPTIONS, "-o", "out.csv")
    assert done.stdout.startswith("UNCHANGED")
    assert "never occur together" in done.stdout


def test_rules_that_need_no_watching_do_not_block_hiding():
    baskets = [list(range(40))] * 5 + [[0, 1]] * 5
    hidden = dbaudit.rules.hide(baskets, "0 => 1", min_count=5, min_confidence=0.9, limit=50_000, method="wsda")
    assert hidden.report["max_length"] == 2
    assert as_dict(dbaudit.itemsets.mine(hidden.table, min_count=1, max_length=2))[0, 1] <= 8


def test_a_wildcard_is_capped_only_on_request_and_the_report_says_so(cli):
    Path("a.dat").write_text(f"{' '.join(map(str, range(40)))}\n" * 5)
    Path("s.txt").write_text("* => 1")
    command = ("rules", "hide", "a.dat", "--sensitive", "s.txt", *OPTIONS, "-o", "out.dat")
    assert "--max-length" in cli(*command).stderr
    assert "only rules of up to 2 items" in cli(*command, "--max-length", 2).stdout


def test_a_month_of_long_invoices_can_be_hidden(data):
    job = public(data, "online_retail.csv.gz") | {"where": "InvoiceDate BETWEEN '2011-01-01' AND '2011-02-01'"}
    report = dbaudit.rules.hide(sensitive="22697 => 22699", **job | JOB | {"min_support": 0.02}).report
    assert report["secrets"][0]["after"]["count"] < report["secrets"][0]["before"]["count"]
