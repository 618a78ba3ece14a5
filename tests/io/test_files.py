import gzip
import sqlite3
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest

import dbaudit
from dbaudit.io import outputs

CLEAN = "id,x,y\né1,0.5,1\nb,0.25,2\nc,1234.5,3\n"
EXPECTED = [{"id": "c", "x": 1234.5, "y": 3}]


def mine(content, name="in.csv", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return dbaudit.outliers.mine(name, **{"p": 0.6, "d": 5} | options).to_pylist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        "Readings, March\n\n" + CLEAN,
        "Readings,,\n,,\n" + CLEAN,
        CLEAN.replace("\nb", "\n,,\n\nb") + ",,\n",
        ",id,x,y\n0,a,0.5,1\n1,b,0.25,2\n900,c,1234.5,3\n",
        CLEAN.replace("\n", ",\n"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(content):
    assert mine(content) == EXPECTED


def test_other_formats():
    assert mine(gzip.compress(CLEAN.encode()), "in.csv.gz") == EXPECTED
    assert mine('[{"id":"a","x":0,"y":1},{"id":"b","x":0,"y":1},{"id":"c","x":1234.5,"y":3}]', "in.json") == EXPECTED
    with sqlite3.connect("in.db") as lite:
        lite.execute("CREATE TABLE t AS SELECT 'a' id, 0 x, 1 y UNION SELECT 'b', 0, 1 UNION SELECT 'c', 1234.5, 3")
    assert dbaudit.outliers.mine("in.db", p=0.6, d=5).to_pylist() == EXPECTED


def test_a_json_field_of_mixed_types_is_named():
    with pytest.raises(dbaudit.InputError, match="'x' mixes types"):
        mine('[{"id": 1, "x": "n/a"}, {"id": 2, "x": 0.5}]', "in.json")


def test_a_workbook():
    book = openpyxl.Workbook()
    for row in (["Readings"], [], ["id", "x", "y"], ["a", 0.5, 1], [], ["b", 0.25, 2], ["c", 1234.5, 3]):
        book.active.append(row)
    book.save("in.xlsx")
    assert dbaudit.outliers.mine("in.xlsx", p=0.6, d=5).to_pylist() == EXPECTED
    book.create_sheet("notes").append(["a note"])
    book.save("in.xlsx")
    with pytest.raises(dbaudit.InputError, match="table="):
        dbaudit.outliers.mine("in.xlsx", p=0.6, d=5)
    assert dbaudit.outliers.mine("in.xlsx", p=0.6, d=5, table="Sheet").to_pylist() == EXPECTED


@pytest.mark.parametrize(("decimal", "value"), [(".", 9.234), (",", 9234)])
def test_an_option_settles_a_doubtful_decimal_mark(decimal, value):
    assert mine("id;x\n1;0\n2;0\n3;9.234\n", decimal=decimal) == [{"id": 3, "x": value}]


def test_headers_match_in_any_case():
    assert mine(" ID ,X\n1,0\n2,0\n3,9\n", columns=["x"]) == [{"ID": 3, "X": 9}]


@pytest.mark.parametrize("id", ["007", "12345678901234567890", "1.10", "NA"])
def test_ids_keep_their_spelling(id):
    assert mine(f"id,x\n7,0\n8,0\n{id},9\n") == [{"id": id, "x": 9}]


def test_a_late_decimal_is_not_rounded():
    assert mine("id,x\n" + "".join(f"{i},0\n" for i in range(40_000)) + "40000,2.6\n", d=2.5)[0]["x"] == 2.6


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("1,2\n3,4\n", "header"),
        ("id,x\n1,2\n2,3,4\n3,4\n", "has 3 fields"),
        ("id,x\n1,2\n2,n/a\n", "NULL in row 2"),
        ("id,x\n1,2\n2,none yet\n", "'none yet' in row 2"),
        ("id;x\n1;1.234\n2;5\n", "decimals or thousands.*decimal="),
        ("id,x,X \n1,2,3\n", "named once|called"),
        ("id,x\n1,2\n2,3\nTotal,5\n", "looks like a total"),
        ("x,y\n1,2\n", "id= or row_numbers=True"),
        (bytes(range(256)), "not text"),
    ],
)
def test_what_cannot_be_read_names_its_cause(content, message):
    with pytest.raises(dbaudit.InputError, match=message):
        mine(content)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.json", "out.jsonl", "out.parquet"])
def test_results_read_back_as_answers(name):
    ids = ["=1+1", "'=x", "@a", "-5", 'a "b", c', "x\ny", "007"]
    table = pa.table({"id": ids, "x": range(0, 700, 100)})
    outputs.write(dbaudit.outliers.mine(table, p=0.5, d=1), Path(name))
    assert dbaudit.outliers.check(table, name, p=0.5, d=1).accepted
    if name == "out.csv":
        assert '"\'=1+1"' in Path(name).read_text()
