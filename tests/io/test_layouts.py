"""Baskets and points in the layouts that people keep. A doubt gets advice, and following it gives the right result."""

import json
import re
import shlex
from pathlib import Path

import pyarrow as pa
import pytest
from samples import FILES, as_dict

import dbaudit

BASKETS = [["tea", "scone"]] * 4 + [["tea", "scone", "jam"]] * 2 + [["tea"], ["scone"], ["jam"], ["jam", "toast"]]
NAMES = {("tea",): 7, ("scone",): 7, ("scone", "tea"): 6}
NUMBERS = {(1,): 7, (2,): 7, (1, 2): 6}
ITEMS = ["tea", "scone", "jam", "toast"]


def following_advice(cli, *command):
    """What the command prints, after taking the first piece of advice in each refusal."""
    for _ in range(3):
        done = cli(*command, "--json")
        if done.returncode == 0:
            return json.loads(done.stdout)
        advice = re.search(
            r"(?:give|with) ((?:--[\w-]+(?: (?!--|if |or )(?:'[^']*'|[^\s;]*[^\s;,]|,))? ?)+)", done.stderr
        )
        assert done.returncode == 2 and advice, done.stderr
        command += tuple(shlex.split(advice[1]))
    raise AssertionError(done.stderr)


def itemsets(cli, source, *options, least=5):
    found = following_advice(cli, "itemsets", "mine", source, "--min-count", least, *options)["itemsets"]
    return {tuple(row["items"]): row["count"] for row in found}, {round(row["count"] / row["support"]) for row in found}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("baskets.csv", NAMES),
        ("commas.dat", NUMBERS),
        ("spaces.txt", NUMBERS),
        ("spmf-names.dat", NUMBERS),
        ("joined-cell.csv", NAMES),
        ("one-hot.csv", NAMES),
        ("wide-header.csv", NAMES),
        ("arules-default.txt", {("green tea",): 7, ("scone",): 7, ("green tea", "scone"): 6}),
    ],
)
def test_a_plain_layout_needs_no_option(name, expected):
    found = dbaudit.itemsets.mine(FILES / name, min_support=0.5)
    assert (as_dict(found), set(found["support"].to_pylist())) == (expected, {0.6, 0.7})


def lines(spell, baskets=BASKETS):
    return "".join(f"{spell(at + 1, basket)}\n" for at, basket in enumerate(baskets))


def flags(basket, yes="1", no="0"):
    return ",".join(yes if item in basket else no for item in ITEMS)


def filled(basket, gap=""):
    return ",".join([*basket, gap, gap][:3])


WRITTEN = {
    "ragged.csv": lines(lambda _, b: ",".join(b)),
    "padded.csv": lines(lambda _, b: filled(b), BASKETS[::-1]),
    "tabs.txt": lines(lambda _, b: "\t".join(b)),
    "words.txt": lines(lambda _, b: " ".join(b)),
    "titled.csv": "Tea room, March\n\n".replace(",", "") + lines(lambda _, b: ",".join(b)),
    "comments.csv": "# exported on Monday\n" + lines(lambda _, b: ",".join(b)) + "# the end\n",
    "ids first.csv": lines(lambda n, b: ",".join([str(n), *b])),
    "from R.csv": lines(lambda _, b: filled(b, "NA")),
    "no header.csv": lines(lambda n, b: "\n".join(f"{n},{item}" for item in b)),
    "spaces.csv": "basket item\n" + lines(lambda n, b: "\n".join(f"{n}  {item}" for item in b)),
    "remarks.csv": "# a, b\nbasket,item\n# one, two\n" + lines(lambda n, b: "\n".join(f"{n},{item}" for item in b)),
    "zero one.csv": "id,tea,scone,jam,toast\n" + lines(lambda n, b: f"{n},{flags(b)}"),
    "ticks.csv": "Receipt,tea,scone,jam,toast\n" + lines(lambda n, b: f"R{n},{flags(b, 'x', '')}"),
    "short rows.csv": "item1,item2,item3\n" + lines(lambda _, b: ",".join(b)),
    "wide with dates.csv": "Day,Item 1,Item 2,Item 3\n" + lines(lambda n, b: f"2026-03-0{n % 2 + 1},{filled(b, 'NA')}"),
    "pandas.csv": ",0,1,2\n" + lines(lambda n, b: f"{n - 1},{filled(b)}"),
    "bars.csv": "basket,items\n" + lines(lambda n, b: f"{n},{' | '.join(b)}"),
    "one column.csv": "items\n" + lines(lambda _, b: ",".join(b)),
    "words in a cell.csv": "basket,items\n" + lines(lambda n, b: f"{n},{' '.join(b)}"),
    "half joined.csv": "basket,item\n" + lines(lambda n, b: f'{n},"{",".join(b[:2])}"' + f"\n{n},jam" * (len(b) > 2)),
    "market.arff": "@relation r\n"
    + "".join(f"@attribute {item} {{t}}\n" for item in ITEMS)
    + "@data\n"
    + lines(lambda _, b: flags(b, "t", "?")),
}


@pytest.mark.parametrize("name", WRITTEN)
def test_following_the_advice_gives_the_right_itemsets(cli, name):
    Path(name).write_text(WRITTEN[name])
    assert itemsets(cli, name) == (NAMES, {10})


def test_a_long_file_with_no_header(cli):
    assert itemsets(cli, FILES / "headerless-long.csv", least=2) == (dict.fromkeys(NAMES, 2), {3})


@pytest.mark.parametrize("name", ["wide-header.csv", "one-hot.csv", "headerless-long.csv", "baskets.csv"])
def test_a_table_is_not_read_as_lines_of_items(name):
    with pytest.raises(dbaudit.InputError, match="header"):
        dbaudit.itemsets.mine(FILES / name, format="baskets", min_count=2)


@pytest.mark.parametrize(("name", "kind"), [("spaces.txt", "baskets"), ("commas.dat", "fimi")])
def test_what_plainly_separates_numbers_is_used(name, kind):
    assert as_dict(dbaudit.itemsets.mine(FILES / name, format=kind, min_count=5)) == NUMBERS


def test_hashtags_are_items_and_no_comments():
    Path("tags.dat").write_text("#ai #ml\n#ai\n@ann #ml\n")
    assert as_dict(dbaudit.itemsets.mine("tags.dat", min_count=2)) == {("#ai",): 2, ("#ml",): 2}


def test_categories_become_items_named_by_their_column():
    table = pa.table({"who": [1, 2, 3], "sky": ["sun", "sun", None], "wind": [3, 3, 4], "note": list("abc")})
    with pytest.raises(dbaudit.InputError, match='format="categories"'):
        dbaudit.itemsets.mine(table, min_count=2)
    found = dbaudit.itemsets.mine(table, format="categories", basket="who", exclude="note", min_count=2)
    assert as_dict(found) == {("sky=sun",): 2, ("wind=3",): 2, ("sky=sun", "wind=3"): 2}


def test_an_item_may_hold_a_separator():
    table = pa.table({"basket": [1, 2, 3], "item": ["salt, fine", "salt, coarse", "salt, fine"]})
    assert as_dict(dbaudit.itemsets.mine(table, item_separator="none", min_count=2)) == {("salt, fine",): 2}


def test_na_is_no_basket_but_namibia_is():
    with pytest.raises(dbaudit.InputError, match="'basket' is NULL in row 3"):
        dbaudit.itemsets.mine(FILES / "na-basket.csv", min_count=1)
    found = dbaudit.itemsets.mine(FILES / "na-basket.csv", where="basket IS NOT NULL", min_count=1)
    assert as_dict(found) == {("tea",): 1, ("jam",): 1}
    Path("a.csv").write_text("basket,item\nNA,tea\nZA,tea\n")
    assert as_dict(dbaudit.itemsets.mine("a.csv", min_count=1)) == {("tea",): 2}


def test_two_unicode_forms_are_one_item():
    assert as_dict(dbaudit.itemsets.mine(FILES / "nfd.csv", min_count=1)) == {("caf\u00e9",): 4}
    assert as_dict(dbaudit.itemsets.mine([["cafe\u0301"]], min_count=1)) == {("cafe\u0301",): 1}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_with_symbols_keep_their_spelling(encoding):
    names = ["Coca-Cola®", "Oreo™", "tea"]
    text = "basket,item\n" + "".join(f"{basket},{name}\n" for basket in range(700) for name in names)
    Path("a.csv").write_bytes(text.encode(encoding))
    assert sorted(as_dict(dbaudit.itemsets.mine("a.csv", min_count=1, max_length=1))) == [(name,) for name in names]


def outlying_rows(cli, source, *options):
    command = ("outliers", "mine", source, "--row-numbers", "--neighbours", 1, "--d", 1, *options)
    return [row["row"] for row in following_advice(cli, *command)["outliers"]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("headerless-label.data", [1, 6]),
        ("headerless-numbers.csv", [4]),
        ("pandas-numbered.csv", [4]),
        ("spaces-comments.txt", [4]),
        ("points.arff", [4]),
    ],
)
def test_points_as_people_keep_them(cli, name, expected):
    assert outlying_rows(cli, FILES / name) == expected


def test_a_label_in_the_first_row_does_not_make_it_a_header():
    with pytest.raises(dbaudit.InputError, match="has no header"):
        dbaudit.outliers.mine(FILES / "headerless-label.data", row_numbers=True, exclude="rose", neighbours=1, d=1)


@pytest.mark.parametrize(
    "text",
    [
        "# x,y\n1,1\n1,1.5\n9,9\n",
        "# x y\n1 1\n1 1.5\n9 9\n",
        '"x" "y"\n"a" 1 1\n"b" 1 1.5\n"c" 9 9\n',
        "x,y\n1,1,\n1,1.5\n9,9,\n",
        "x,y,\n1,1\n1,1.5\n9,9\n",
        "  x    y\n  1    1\n  1  1.5\n  9    9\n",
    ],
)
def test_headers_as_numpy_r_and_people_write_them(text):
    Path("a.txt").write_text(text)
    found = dbaudit.outliers.mine("a.txt", row_numbers=True, columns=["x", "y"], neighbours=1, d=1)
    assert found.to_pylist() == [{"row": 3, "x": 9, "y": 9}]


def test_a_first_row_that_counts_up_is_a_question(cli):
    Path("a.csv").write_text("0,1\n5,5\n5,5\n")
    with pytest.raises(dbaudit.InputError, match=r"no_header=False.*no_header=True"):
        dbaudit.outliers.mine("a.csv", row_numbers=True, neighbours=1, d=1)
    assert (outlying_rows(cli, "a.csv", "--header"), outlying_rows(cli, "a.csv", "--no-header")) == ([], [1])


def test_rows_may_end_in_a_comma():
    assert dbaudit.outliers.mine(FILES / "trailing-comma.csv", neighbours=1, d=2)["id"].to_pylist() == [3]


def test_decimal_commas_are_not_taken_for_row_names():
    Path("a.csv").write_text("id,x\n1,2,5\n2,2,6\n3,9,5\n")
    with pytest.raises(dbaudit.InputError, match="has 3 fields"):
        dbaudit.outliers.mine("a.csv", neighbours=1, d=2)
