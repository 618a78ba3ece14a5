"""A verdict says what was checked. Answers are read as their tools save them, and dbaudit's own always pass."""

import datetime
import json
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import FILES, READINGS, opened, report_of, totals

import dbaudit

BASKETS, HALF = FILES / "baskets.csv", {"min_support": 0.5}
RULES = HALF | {"min_confidence": 0.5}
POINTS = {"neighbours": 1, "d": 1}


@pytest.mark.parametrize(
    ("written", "right"),
    [("1.000000", False), ("1.0", False), ("1", False), ("0.900", False), ("0.9", True), ("0.857", True)],
)
def test_a_confidence_is_checked_to_the_digits_written(written, right):
    Path("a.csv").write_text(
        f"antecedent,consequent,confidence\n{{tea}},{{scone}},{written}\n{{scone}},{{tea}},{written}\n"
    )
    assert totals(report_of(dbaudit.rules.check, BASKETS, "a.csv", **RULES)) == ({} if right else {"wrong_measure": 2})


@pytest.mark.parametrize("counts", [[None] * 3, [7, 7, 6]])
def test_every_column_of_figures_is_checked(sql, counts):
    answer = {
        "items": [["tea"], ["scone"], ["tea", "scone"]],
        "count": pa.array(counts, pa.int64()),
        "support": [0.9] * 3,
    }
    assert totals(report_of(dbaudit.itemsets.check, BASKETS, answer, **HALF)) == {"wrong_count": 3}
    sql.register("answer", pa.table(answer))
    found = sql.sql(f"SELECT code, count FROM dbaudit_check_itemsets('{BASKETS}', 'basket', 'item', 'answer', 0.5)")
    assert found.fetchall() == [("wrong_count", 3)]


def test_a_verdict_names_the_columns_that_it_ignored():
    answer = {"items": [["tea"], ["scone"], ["tea", "scone"]], "count": [None] * 3, "weight": [1, 2, 3]}
    report = dbaudit.itemsets.check(BASKETS, answer, **HALF)
    assert (report.facts["ignored"], "exact." in report.proved) == (["count", "weight"], False)
    assert "count, weight were not checked" in report.proved
    report = dbaudit.rules.check(BASKETS, dbaudit.rules.mine(BASKETS, **RULES), **RULES)
    assert (report.facts["checked"], report.facts["ignored"]) == (
        ["count", "support", "confidence", "lift"],
        ["leverage", "conviction"],
    )
    report = dbaudit.outliers.check(FILES / "points.csv", {"id": [1], "score": [-3], "neighbours": [99]}, **POINTS)
    assert "score, neighbours were not checked" in report.proved


def test_a_jobs_verdict_names_them_too():
    dbaudit.outliers.outsource(READINGS, p=0.9, d=5, columns=["x", "y"], job="j", output="out")
    answer = dbaudit.answer("out")
    assert dbaudit.verify("j", answer).facts["ignored"] == []
    assert "Its column score was not" in dbaudit.verify("j", answer.append_column("score", [[0] * len(answer)])).proved


def test_a_provider_may_label_every_row():
    dbaudit.outliers.outsource(READINGS, p=0.9, d=5, columns=["x", "y"], job="j", output="out")
    tags = opened("out")[1]["tag"].to_pandas()
    assert dbaudit.verify(
        "j", pd.DataFrame({"tag": tags, "y_hat": tags.isin(dbaudit.answer("out")["tag"].to_pylist())})
    ).accepted


SPARK = '"[\\"tea\\"]",7\n"[\\"scone\\"]",7\n"[\\"tea\\",\\"scone\\"]",6\n'
MLXTEND = pd.DataFrame({"support": [0.7, 0.7, 0.6], "itemsets": [["tea"], ["scone"], ["tea", "scone"]]})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("arules.csv", (FILES / "arules-rownames.csv").read_text()),
        ("spark.csv", SPARK),
        ("spark.csv", f"items,freq\n{SPARK}"),
        *(("mlxtend.json", MLXTEND.to_json(orient=orient)) for orient in ("columns", "index", "split", "records")),
    ],
)
def test_itemsets_as_more_tools_save_them(name, content):
    Path(name).write_text(content)
    assert dbaudit.itemsets.check(BASKETS, name, **HALF).accepted
    assert totals(report_of(dbaudit.itemsets.check, BASKETS, name, min_support=0.4)) == {"missing": 1}


def test_spmf_and_borgelt():
    assert dbaudit.itemsets.check(FILES / "spmf-names.dat", FILES / "spmf-answer.txt", **HALF).accepted
    for confidence, expected in (("85.7143", {}), ("85.7100", {"wrong_measure": 1})):
        Path("a.txt").write_text(f"1 <-  (100, 70)\n2 <- 1 (70, 85.7143)\n1 <- 2 (70, {confidence})\n")
        assert totals(report_of(dbaudit.rules.check, FILES / "spmf-names.dat", "a.txt", **RULES)) == expected


@pytest.mark.parametrize("source", [FILES / "mlxtend-itemsets.csv", MLXTEND], ids=["file", "frame"])
def test_rules_from_mlxtends_itemsets_claim_no_count(source):
    rules = dbaudit.rules.from_itemsets(source, min_confidence=0.5)
    assert (
        rules.drop_columns("count").to_pylist()
        == dbaudit.rules.mine(BASKETS, **RULES).drop_columns("count").to_pylist()
    )
    assert rules["count"].to_pylist() == [None, None]


@pytest.mark.parametrize(
    "answer",
    [
        FILES / "labels.csv",
        {"id": [4, 3, 2, 1], "flag": [False, False, False, True]},
        {"id": [1, 2, 3, 4], "y": [-1, 1, 1, 1]},
        {"id": [1, 2, 3, 4], "is_inlier": [0, 1, 1, 1]},
        {"id": [1, 2], "is_outlier": [1, 0]},
        {"id": [1], "flag": [0]},
        np.array([-1, 1, 1, 1]),
        [True, False, False, False],
    ],
    ids=str,
)
def test_a_column_of_labels_picks_the_outliers(answer):
    assert dbaudit.outliers.check(FILES / "points.csv", answer, **POINTS).accepted


def test_wrong_labels_are_rejected_and_doubtful_ones_are_a_question():
    answer = {"id": [1, 2, 3, 4], "truth": [0, 1, 0, 0], "guess": [1, 0, 0, 0]}
    with pytest.raises(dbaudit.InputError, match="answer_label="):
        dbaudit.outliers.check(FILES / "points.csv", answer, **POINTS)
    assert dbaudit.outliers.check(FILES / "points.csv", answer, answer_label="guess", **POINTS).accepted
    report = report_of(dbaudit.outliers.check, FILES / "points.csv", answer, answer_label="truth", **POINTS)
    assert totals(report) == {"missing_outlier": 1, "false_outlier": 1}


def test_positions_from_zero_are_no_ground_for_an_accusation():
    with pytest.raises(dbaudit.InputError, match="count rows from 0"):
        dbaudit.outliers.check(np.array([0, 0, 9, 0]), np.array([2]), **POINTS)


def test_a_quoted_space_makes_another_id_and_padding_does_not():
    table = {"id": ["a", "b", "c"], "x": [0, 9, 9]}
    Path("quoted.csv").write_text('id\n" a"\n')
    Path("padded.csv").write_text("x, id\n0, a\n")
    assert "unknown_id" in totals(report_of(dbaudit.outliers.check, table, "quoted.csv", **POINTS))
    assert dbaudit.outliers.check(table, "padded.csv", **POINTS).accepted


AWKWARD = [
    "",
    " a",
    "a",
    "a ",
    "7",
    "007",
    "7.0",
    "NA",
    "Total",
    "# x",
    "=1",
    "'=1",
    'a"b',
    "a\\",
    '\\"',
    "a,b",
    "a\nb",
    "a\r\nb",
    "[x]",
    '["a"]',
    "é",
    "id",
    "\t",
]
MOMENTS = st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2200, 1, 1))
VALUES = {
    pa.int8(): st.integers(-128, 127),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.uint64(): st.integers(2**63 - 2, 2**64 - 1),
    pa.float32(): st.floats(width=32, allow_nan=False, allow_infinity=False),
    pa.float64(): st.floats(allow_nan=False, allow_infinity=False),
    pa.decimal128(9, 2): st.decimals(-999, 999, places=2),
    pa.decimal128(30, 9): st.integers(-(10**27), 10**27).map(lambda units: Decimal(units).scaleb(-9)),
    pa.string(): st.sampled_from(AWKWARD),
    pa.large_string(): st.text(
        st.characters(codec="utf-8", exclude_characters="\0", exclude_categories=["M"]), max_size=4
    ),
    pa.binary(): st.binary(max_size=3),
    pa.uuid(): st.uuids().map(lambda value: uuid.UUID(int=value.int).bytes),
    pa.date32(): st.dates(),
    pa.time64("us"): st.times(),
    pa.timestamp("us"): MOMENTS,
    pa.timestamp("ns"): st.integers(0, 10**18),
    pa.timestamp("us", "Asia/Tokyo"): MOMENTS,
    pa.timestamp("ns", "America/St_Johns"): st.integers(0, 10**18),
    pa.duration("us"): st.integers(0, 10**13),
}
OUTPUTS = st.sampled_from(["csv", "tsv", "csv.gz", "json", "jsonl", "parquet", "duckdb", "sqlite"])


def accepted(check, source, result, kind, folder, **options):
    path = folder.mktemp("saved") / f"result.{kind}"
    dbaudit.save(result, path)
    return report_of(check, source, path, **options).accepted


@pytest.mark.parametrize("kind", VALUES, ids=str)
@settings(max_examples=5)
@given(st.data(), OUTPUTS, st.booleans())
@pytest.mark.thorough
def test_any_saved_outliers_are_accepted_until_a_row_changes(tmp_path_factory, kind, data, output, in_two_parts):
    ids = pa.array(data.draw(st.lists(VALUES[kind], min_size=5, max_size=5, unique=True)), kind)
    source = pa.table({"id": ids, "part": [1] * 5, "x": [0, 0, 10, 20, 30]})
    options = POINTS | {"id": ["id", "part"] if in_two_parts else "id", "columns": "x"}
    result = dbaudit.outliers.mine(source, **options)
    assert accepted(dbaudit.outliers.check, source, result, output, tmp_path_factory, **options)
    other = dbaudit.outliers.mine(source.set_column(2, "x", [[30, 0, 10, 20, 0]]), **options)
    assert not accepted(dbaudit.outliers.check, source, other, output, tmp_path_factory, **options)


@pytest.mark.parametrize("kind", VALUES, ids=str)
@settings(max_examples=4)
@given(st.data(), OUTPUTS, st.sampled_from([dbaudit.itemsets, dbaudit.rules]))
@pytest.mark.thorough
def test_any_saved_itemsets_or_rules_are_accepted_until_a_row_changes(tmp_path_factory, kind, data, output, subject):
    items = pa.array(data.draw(st.lists(VALUES[kind], min_size=3, max_size=3, unique=True)), kind)
    source = pa.table({"basket": [1, 1, 2, 2, 3, 3], "item": items.take([0, 1, 0, 1, 0, 2])})
    options = {"min_count": 2} | ({"min_confidence": 0.5} if subject is dbaudit.rules else {})
    result = subject.mine(source, **options)
    assert accepted(subject.check, source, result, output, tmp_path_factory, **options)
    rare = dbaudit.itemsets.mine(source[5:], min_count=1)["items"]
    changed = result.set_column(0, result.column_names[0], pa.chunked_array(rare.chunks + result[0][1:].chunks))
    assert not accepted(subject.check, source, changed, output, tmp_path_factory, **options)


def test_an_empty_result_is_accepted_as_json():
    Path("a.json").write_text(json.dumps([]))
    assert dbaudit.rules.check(BASKETS, "a.json", min_support=0.9, min_confidence=0.5).accepted
