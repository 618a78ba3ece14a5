"""Files as pandas, NumPy and R export them give the result of a clean one, or advice that leads to it."""

import re
import shlex
import sqlite3
from collections import Counter
from contextlib import closing
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dbaudit

BASKETS = [["bread", "milk"], ["bread", "jam", "milk"], ["jam"], ["bread", "milk"]]
LONG = pd.DataFrame([(at, item) for at, basket in enumerate(BASKETS) for item in basket], columns=["basket", "item"])
POINTS = pd.DataFrame({"id": range(1, 7), "x": [1, 2, 1, 50, 2, -40]})
IS_OUTLIER = np.array([False, False, False, True, False, True])
NEAR = {"neighbours": 1, "d": 3}
HIDING = {"min_support": 0.3, "min_confidence": 0.6, "method": "wsda"}


def saved(text, name="in.csv"):
    Path(name).write_text(text)
    return name


def supports(baskets):
    counts = Counter(frozenset(some) for b in baskets for size in range(len(b)) for some in combinations(b, size + 1))
    return {items: pytest.approx(count / len(baskets)) for items, count in counts.items()}


def mined(source, **options):
    rows = dbaudit.itemsets.mine(source, min_count=1, **options).to_pylist()
    return {frozenset(row["items"]): row["support"] for row in rows}


def refusal(function, *arguments, **options):
    with pytest.raises(dbaudit.InputError) as caught:
        function(*arguments, **options)
    return str(caught.value)


def accepts(answer, source=POINTS, **options):
    try:
        return dbaudit.outliers.check(source, answer, **NEAR, **options).accepted
    except dbaudit.AnswerRejected:
        return False


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('items\n"bread,milk"\n"bread,milk"\n"bread,jam"\n' + "bag\n" * 7, "in.csv"),
        ("item1,item2\n" + "bag,\n" * 7 + "bread,milk\nbread,milk\nbread,jam\n", "in.csv"),
        ("bread milk\nbread milk\nbread jam\n" + "bag\n" * 7, "in.dat"),
    ],
)
def test_hiding_counts_only_baskets_that_will_be_read_back(text, name):
    job = {"source": saved(text, name), "sensitive": "bread => milk", "ignore_items": "bag", **HIDING}
    assert "as_lists" in refusal(dbaudit.rules.hide, output=name.replace("in.", "out."), **job)
    dbaudit.rules.hide(output="out.csv", as_lists=True, **job)
    assert mined("out.csv")[frozenset(["bread", "milk"])] == 0.2


def test_numbered_items_that_pandas_spread_over_columns():
    baskets = [[1, 2], [1, 2], [3, 1, 2], [4, 1, 2], [3]]
    frame = pd.DataFrame([[*basket, None, None][:3] for basket in baskets])
    assert "no_header=False" in refusal(mined, saved(frame.to_csv(index=False)))
    assert mined("in.csv", no_header=False) == supports(baskets)
    assert 'format="wide", no_header=True' in refusal(mined, saved(frame.to_csv(index=False, header=False)))
    assert mined("in.csv", format="wide", no_header=True) == supports(baskets)


SPLIT = pd.DataFrame({"basket": LONG["basket"], "items": [[item] for item in LONG["item"]]})


def test_lists_in_text_are_merged_by_basket():
    assert mined(saved(SPLIT.to_csv(index=False))) == supports(BASKETS)
    dbaudit.rules.hide("in.csv", "bread => milk", output="out.csv", **HIDING)
    assert mined("out.csv").get(frozenset(["bread", "milk"]), 0) < 0.3


def test_a_list_column_with_repeated_ids_is_hidden_only_once_that_is_settled(cli, caplog):
    SPLIT.to_parquet("in.parquet")
    assert mined("in.parquet") == supports(SPLIT["items"])
    assert "share a basket id" in caplog.text
    command = ["rules", "hide", "in.parquet", "--sensitive", saved("bread => milk", "s.txt"), "-o", "out.csv"]
    command += ["--min-support", 0.3, "--min-confidence", 0.6, "--method", "wsda"]
    advice = re.search(r"--query '[^']*'", " ".join(cli(*command).stderr.split()))
    assert cli(*command, *shlex.split(advice[0])).stdout.startswith("HIDDEN")
    assert len(pd.read_csv("out.csv")) == len(BASKETS)


def as_r_prints(basket):
    return "c(" + ", ".join(f'"{item}"' for item in basket) + ")" if len(basket) > 1 else basket[0]


@pytest.mark.parametrize("column", ["item", "items"])
@pytest.mark.parametrize("spell", [list, tuple, set, np.array, as_r_prints])
def test_lists_as_programs_print_them(spell, column):
    frame = pd.DataFrame({"basket": range(4), column: [str(spell(basket)) for basket in BASKETS]})
    assert mined(saved(frame.to_csv(index=False))) == supports(BASKETS)


def test_brackets_may_be_part_of_an_item():
    assert mined(saved("basket,item\n1,[a]\n2,[b]\n")) == supports([["[a]"], ["[b]"]])
    assert "item_separator" in refusal(mined, saved('basket,item\n1,"(1, 2)"\n1,"(1, 3)"\n'))
    assert mined("in.csv", item_separator="none") == supports([["(1, 2)", "(1, 3)"]])
    assert mined("in.csv", item_separator=",") == supports([[1, 2, 3]])


def test_empty_rows_among_baskets_are_blank_lines():
    filled = [["bread", "milk"], ["bread"]]
    assert "blank_lines" in refusal(mined, saved("bread,milk\n1.0,1.0\n,\n,\n1.0,\n,\n"))
    assert mined("in.csv", blank_lines="count") == supports([*filled, [], []])
    assert mined("in.csv", blank_lines="skip") == supports(filled)
    assert mined(saved("bread,milk\n1.0,1.0\n1.0,\n,\n")) == supports(filled)
    assert mined(saved("basket,bread,milk\n1,1.0,1.0\n,,\n2,1.0,\n")) == supports(filled)


def test_an_empty_row_among_numbered_points_keeps_its_number():
    Path("parts").mkdir()
    saved("x,y\n1,1\n", "parts/a.csv")
    saved("x,y\n,\n2,2\n50,50\n", "parts/b.csv")
    for source in (saved("x,y\n1,1\n,\n2,2\n50,50\n,\n"), "parts"):
        assert "NULL in row 2" in refusal(dbaudit.outliers.mine, source, row_numbers=True, **NEAR)
        assert dbaudit.outliers.mine(source, row_numbers=True, nulls="drop", **NEAR)["row"].to_pylist() == [4]
        assert accepts([0, 0, 0, 1], source, row_numbers=True, nulls="drop")
        assert not accepts([1, 0, 0, 0], source, row_numbers=True, nulls="drop")


def in_sqlite(frame):
    with closing(sqlite3.connect("in.sqlite")) as con:
        frame.to_sql("points", con)
    return "in.sqlite"


@pytest.mark.parametrize("ids", [{}, {"row_numbers": True}])
@pytest.mark.parametrize(
    "export",
    [
        lambda frame: saved(frame.set_index(frame.index * 3, append=True).to_csv()),
        lambda frame: pd.read_csv(saved(frame.set_index(frame.index * 3, append=True).to_csv())),
        lambda frame: pd.read_csv(saved(frame.to_csv())),
        lambda frame: saved(pd.read_csv(saved(frame.to_csv())).to_csv()),
        lambda frame: saved(frame.to_json(orient="table"), "in.json"),
        in_sqlite,
    ],
)
def test_a_pandas_index_is_not_mined(export, ids):
    frame = POINTS.assign(y=0).drop(columns="id" if ids else []).set_axis(range(0, 600, 100))
    found = dbaudit.outliers.mine(export(frame), **NEAR, **ids)
    assert (found.column_names[1:], found[0].to_pylist()) == (["x", "y"], [4, 6])


def test_row_names_that_repeat_do_not_merge_baskets():
    flags = pd.crosstab(LONG["basket"], LONG["item"]).set_axis([0, 1, 0, 1])
    assert mined(pd.read_csv(saved(flags.to_csv()))) == supports(BASKETS)


def test_one_column_of_decimal_commas_is_told_from_a_title():
    job = {"source": saved("x\n1,5\n2,5\n3,7\n50,2\n"), "row_numbers": True, "decimal": ",", **NEAR}
    assert "no_header=False" in refusal(dbaudit.outliers.mine, **job)
    assert dbaudit.outliers.mine(no_header=False, **job).to_pylist() == [{"row": 4, "x": 50.2}]
    assert dbaudit.outliers.mine(no_header=True, **job).num_columns == 3


@pytest.mark.parametrize(
    "export",
    [
        lambda rows: rows,
        lambda rows: saved(str(rows), "in.json"),
        lambda rows: saved("".join(f"{a} {b}\n" for a, b in rows), "in.dat"),
        lambda rows: saved("".join(f"{a},{b}\n" for a, b in rows)),
    ],
)
def test_a_matrix_of_flags_is_not_baskets_of_zeros_and_ones(export):
    source = export([[1, 0], [1, 1], [0, 1]])
    assert 'format="one-hot"' in refusal(mined, source)
    assert mined(source, format="one-hot", no_header=True) == supports(
        [["column1"], ["column1", "column2"], ["column2"]]
    )


def test_the_totals_of_a_crosstab_are_no_basket():
    totalled = pd.crosstab(LONG["basket"].map("b{}".format), LONG["item"], margins=True)
    for source in (totalled, saved(totalled.to_csv()), saved(totalled.drop(columns="All").to_csv(), "rows.csv")):
        assert "total" in refusal(mined, source, format="one-hot")
    assert mined(saved("item,basket\ntea,1\njam,1\nAll,1\n")) == supports([["tea", "jam", "All"]])


def test_a_pivot_table_with_two_rows_of_names():
    pivot = LONG.assign(q=1).pivot_table(index="basket", columns="item", values=["q"])
    assert mined(saved(pivot.to_csv())) == supports(BASKETS)


def test_a_repeated_column_is_named():
    assert "2 columns are called 'tea'" in refusal(mined, saved("tea,tea,jam\n1,0,1\n0,1,1\n"))
    assert "2 columns are called 'tea'" in refusal(mined, "in.csv", format="wide")


def test_a_dict_of_baskets_gets_advice():
    assert "list(baskets.values())" in refusal(mined, dict(enumerate(BASKETS)))


@pytest.mark.parametrize(
    "export",
    [
        lambda labels: labels,
        lambda labels: labels.rename(None),
        lambda labels: labels.rename("x"),
        lambda labels: (~labels).rename("inlier"),
        lambda labels: labels.to_dict(),
        lambda labels: labels.astype(int).to_dict(),
        lambda labels: saved(labels.astype(int).to_csv(header=False)),
    ],
)
def test_labels_go_by_their_ids(export):
    assert accepts(export(pd.Series(IS_OUTLIER, pd.Index(POINTS["id"]), name="outlier").sort_values()))
    assert not accepts(export(pd.Series(IS_OUTLIER, pd.Index([1, 2, 3, 5, 4, 6], name="id"), name="outlier")))


@pytest.mark.parametrize(
    "export",
    [
        lambda frame: frame,
        lambda frame: frame["outlier"],
        lambda frame: saved(frame.to_csv()),
        lambda frame: saved(frame.to_json(), "in.json"),
        lambda frame: saved(frame.to_json(orient="table"), "in.json"),
    ],
)
def test_labels_whose_row_names_are_out_of_order_are_a_question(export):
    right = pd.DataFrame({"outlier": IS_OUTLIER}, index=range(7, 13))
    assert accepts(export(right))
    for doubtful in (right.sort_values("outlier"), right.set_axis(right.index[::-1])):
        assert "out of order" in refusal(accepts, export(doubtful))


@pytest.mark.parametrize("source", [POINTS, POINTS[["x"]].to_numpy()], ids=["frame", "matrix"])
def test_labels_as_numpy_and_pandas_save_them(source):
    for outlying, is_right in ((IS_OUTLIER, True), (IS_OUTLIER[::-1], False)):
        np.savetxt("labels.txt", labels := np.where(outlying, -1, 1))
        series = saved(pd.Series(labels).to_csv(index=False))
        assert [accepts(answer, source) for answer in (labels, "labels.txt", series)] == [is_right] * 3


def test_a_first_line_of_zero_is_an_id_only_if_a_row_has_it():
    assert "change it to id" in refusal(accepts, saved("0\n4\n6\n"))
    assert accepts(saved("id\n4\n6\n"))
    assert not accepts(saved("0\n3\n5\n"), POINTS.assign(id=range(6)))
    for text in ("0\n2\n", "0\n0\n2\n"):
        assert accepts(saved(text), POINTS.assign(id=range(-3, 3)))


@pytest.mark.parametrize("text", ["4,6\n", "4 6 2\n"])
def test_ids_on_one_line_are_a_question(text):
    assert "a line of its own" in refusal(accepts, saved(text))


TEA = [["tea", "jam"]] * 2 + [["tea"], ["jam"]]


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("items,count\ntea,3\njam,3\ntea;jam,{}\n", 2, 3),
        ("items,count\ntea,3\njam,3\ntea | jam,{}\n", 2, 3),
        ('items,support\ntea,75%\njam,75%\n"tea,jam",{}%\n', 50, 2),
        ("antecedent;consequent;support;confidence\ntea;jam;50 %;66,7 %\njam;tea;50 %;{} %\n", "66,7", "66,5"),
    ],
)
def test_answers_from_a_spreadsheet(text, right, wrong):
    def check(figure):
        if text.startswith("items"):
            return dbaudit.itemsets.check(TEA, saved(text.format(figure)), min_count=2)
        return dbaudit.rules.check(TEA, saved(text.format(figure)), min_count=2, min_confidence=0.6)

    assert check(right).accepted
    with pytest.raises(dbaudit.AnswerRejected):
        check(wrong)


def test_mined_itemsets_serve_as_secrets():
    secrets = pd.DataFrame({"support": [0.75], "itemsets": [frozenset(["bread", "milk"])]})
    expected = dbaudit.rules.hide(BASKETS, ["bread, milk"], **HIDING).table
    for given in (secrets, secrets["itemsets"], saved(secrets.to_csv())):
        assert dbaudit.rules.hide(BASKETS, given, **HIDING).table == expected
    assert "antecedent and consequent" in refusal(dbaudit.rules.hide, BASKETS, secrets[["support"]], **HIDING)


def test_long_lines_of_words_are_read():
    baskets = [[f"item{at}" for at in range(2000)]] * 6
    source = saved("".join(f"{' '.join(basket)}\n" for basket in baskets), "in.dat")
    assert len(mined(source, max_length=1)) == 2000


def test_supports_that_are_all_zero_must_be_right_to_two_decimals():
    answer = saved("antecedent,consequent,support,confidence\ntea,jam,0,0.67\njam,tea,0,0.67\n")
    with pytest.raises(dbaudit.AnswerRejected):
        dbaudit.rules.check([*TEA, ["milk"], ["milk"]], answer, min_count=2, min_confidence=0.6, support_as="fraction")
