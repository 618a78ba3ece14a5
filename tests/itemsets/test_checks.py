from pathlib import Path

import numpy as np
import oracles
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlxtend.frequent_patterns import fpgrowth
from mlxtend.preprocessing import TransactionEncoder
from samples import SALES, basket_cases, baskets_of, public, report_of, totals

import dbaudit
from dbaudit.database import queries
from dbaudit.io import outputs
from dbaudit.itemsets import reading
from dbaudit.itemsets.forms import BasketChoices


def answer_of(counts):
    return baskets_of([list(items)[::-1] for items in counts]).append_column(
        "count", [pa.array(counts.values(), pa.int64())]
    )


@pytest.fixture
def check(sql_or_none):
    """The findings as {code: count}, and their likely cause."""

    def run(what, table, answer, **options):
        if (sql := sql_or_none) is None:
            report = report_of(getattr(dbaudit, what).check, table, answer, **options)
            return totals(report), report.findings[0].cause if report.findings else None
        sql.register("sales", table)
        sql.register("answer", answer)
        columns = ("basket", "item") if "item" in table.column_names else (None, "items")
        rows = sql.sql(
            "SELECT code, count, cause " + queries.call(f"dbaudit_check_{what}", "sales", *columns, "answer", **options)
        ).fetchall()
        return {code: count for code, count, _ in rows}, rows[0][2] if rows else None

    return run


@settings(max_examples=8)
@given(basket_cases(sizes=(3, 25, 70)), st.sampled_from(["all", "closed", "maximal"]), st.integers(0, 10**6))
def test_the_right_answer_passes_and_any_one_change_does_not(check, case, kind, pick):
    baskets, min_count = case
    right = oracles.itemsets(baskets, min_count, kind)

    def found(counts):
        return check("itemsets", baskets_of(baskets), answer_of(counts), min_count=min_count, kind=kind)[0]

    assert found(right) == {}
    assert found(right | {(999,): 5}) == {"unknown_item": 1}
    if right:
        chosen = list(right)[pick % len(right)]
        assert found({items: count for items, count in right.items() if items != chosen}) == {"missing": 1}
        assert found(right | {chosen: right[chosen] + 1}) == {"wrong_count": 1}
    if others := [entry for entry in oracles.itemsets(baskets, 1).items() if entry[0] not in right]:
        items, count = others[pick % len(others)]
        assert found(right | {items: max(count, min_count)}) == {
            "not_frequent" if count < min_count else f"not_{kind}": 1
        }


def test_a_repeat_cannot_stand_in_for_a_missing_itemset(check):
    for items in ([[1], [1], [1, 2]], [[1], [2], [1, 1]]):
        answer = baskets_of(items).append_column("count", [[2, 2, 2]])
        assert check("itemsets", baskets_of([[1, 2]] * 2), answer, min_count=1)[0] == {"missing": 1, "duplicate": 1}


def test_likely_causes(check):
    sales = reading.read(SALES, BasketChoices()).table
    for options, cause in [
        ({"max_length": 2}, "length cap of 2"),
        ({"min_count": 5}, "rounded up"),
        ({"min_count": 3}, "rounded down"),
        ({"min_count": 20}, "too high"),
        ({"kind": "closed"}, "closed"),
        ({"kind": "maximal"}, "maximal"),
    ]:
        assert (
            cause
            in check("itemsets", sales, dbaudit.itemsets.mine(sales, **{"min_count": 4} | options), min_count=4)[1]
        )


def test_rules(check):
    sales, options = reading.read(SALES, BasketChoices()).table, {"min_count": 6, "min_confidence": 0.3}
    right = dbaudit.rules.mine(sales, **options)

    def found(answer):
        return check("rules", sales, answer, **options)

    def nudged(name, by):
        return right.set_column(
            right.column_names.index(name), name, [right[name].to_numpy() + by * (np.arange(len(right)) == 0)]
        )

    assert found(right) == found(right.select([0, 1])) == ({}, None)
    assert found(right[1:])[0] == {"missing": 1}
    assert found(nudged("count", 1))[0] == {"wrong_count": 1}
    assert found(nudged("confidence", 1e-4))[0] == found(nudged("lift", 1e-4))[0] == {"wrong_measure": 1}
    assert set(found(dbaudit.rules.mine(sales, min_count=5, min_confidence=0.25))[0]) == {
        "not_frequent",
        "not_confident",
    }
    assert "single consequent" in found(dbaudit.rules.mine(sales, single_consequent=True, **options))[1]


@pytest.mark.parametrize("written", ["{:.3f}", "{:.4g}", "{:.17g}"])
@pytest.mark.parametrize("scale", [1, 100])
def test_rounded_supports_pass_and_still_catch_a_miscount(check, written, scale):
    sales = reading.read(SALES, BasketChoices()).table
    right = dbaudit.itemsets.mine(sales, min_count=9)
    for error, expected in ((0, {}), (1, {"wrong_count": 1})):
        counts = right["count"].to_numpy() + error * (np.arange(len(right)) == 5)
        supports = [float(written.format(scale * count / len(set(sales["basket"].to_pylist())))) for count in counts]
        assert (
            check("itemsets", sales, right.select(["items"]).append_column("support", [supports]), min_count=9)[0]
            == expected
        )


@pytest.mark.parametrize("figure", [float("nan"), float("inf"), None, -0.5])
def test_a_support_that_is_no_share_is_a_wrong_count(check, figure):
    answer = baskets_of([[1], [2], [1, 2]]).append_column("support", [[0.75, 0.25, figure]])
    assert check("itemsets", baskets_of([[1], [1], [1, 2], []]), answer, min_count=1)[0] == {"wrong_count": 1}


def test_percent_or_count_is_a_question_and_no_accusation():
    baskets = baskets_of([[1, 2]] * 10 + [[1]] * 10 + [[]] * 30)
    Path("answer.txt").write_text("1 (40)\n2 (20)\n1 2 (20)\n (100)\n")
    with pytest.raises(dbaudit.InputError, match="--support-as"):
        dbaudit.itemsets.check(baskets, "answer.txt", min_count=5)
    assert dbaudit.itemsets.check(baskets, "answer.txt", min_count=5, support_as="percent").accepted
    assert totals(report_of(dbaudit.itemsets.check, baskets, "answer.txt", min_count=5, support_as="count")) == {
        "wrong_count": 3
    }


def test_mlxtend_frames_and_their_column_positions():
    baskets = [[1, 2], [1, 3], [1, 2, 3]]
    encoder = TransactionEncoder()
    frame = pd.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
    assert dbaudit.itemsets.check(baskets_of(baskets), fpgrowth(frame, 0.5, use_colnames=True), min_count=2).accepted
    with pytest.raises(dbaudit.InputError, match="column positions"):
        dbaudit.itemsets.check(baskets_of(baskets), fpgrowth(frame, 0.5), min_count=2)


def test_a_short_answer_to_a_blow_up_is_rejected():
    basket = baskets_of([list(range(40))])
    (finding,) = report_of(
        dbaudit.itemsets.check, basket, dbaudit.itemsets.mine(basket, min_count=1, max_length=2), min_count=1
    ).findings
    assert (finding.code, finding.at_least, finding.count) == ("missing", True, 9880)


NAMES = ["a, b", "it's", 'say "hi"', "=1+1", "é ", "x y", "007", "[x]", "back\\slash"]


@pytest.mark.parametrize("writer", ["csv", "json", "frozenset", "numpy"])
def test_awkward_names_survive_text(writer):
    baskets = baskets_of([NAMES[:4], NAMES[3:]] * 2, pa.string())
    right = dbaudit.itemsets.mine(baskets, min_count=2)
    path = Path("answer.json" if writer == "json" else "answer.csv")
    if writer in ("csv", "json"):
        outputs.write(right, path)
    else:
        make = frozenset if writer == "frozenset" else np.array
        pd.DataFrame(
            {"items": [str(make(items)) for items in right["items"].to_pylist()], "freq": right["count"]}
        ).to_csv(path)
    assert dbaudit.itemsets.check(baskets, path, min_count=2).accepted


def test_answers_as_other_miners_save_them(data):
    folder, seen = data.parent / "answers", 0
    for path in folder.iterdir():
        if path.name == "groceries_ids.csv":
            continue
        numbered = path.name.startswith(("spmf", "borgelt"))
        options = public(data, "groceries.csv") | {"answer": path}
        check = dbaudit.rules.check if "_rules" in path.name else dbaudit.itemsets.check
        options |= {"min_confidence": 0.3} if "_rules" in path.name else {}
        if numbered or "positions" in path.name:
            with pytest.raises(dbaudit.InputError, match=r"column positions.*--item-ids"):
                check(min_support=0.02, **options)
        if "positions" not in path.name:
            options |= {"item_ids": folder / "groceries_ids.csv"} if numbered else {}
            assert check(min_support=0.02, **options).accepted
            assert set(totals(report_of(check, min_support=0.019, **options))) == {"missing"}
            seen += 1
    assert seen == 13
