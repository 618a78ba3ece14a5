"""Top rows, vectors, metrics, categories, groups and references, against brute force."""

import json
import math
import sqlite3
from fractions import Fraction
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.metrics.pairwise import haversine_distances
from sklearn.neighbors import NearestNeighbors

import dbaudit
from dbaudit import outliers
from dbaudit.database import queries
from dbaudit.io import sources


def distances(rows, others, metric, with_kinds):
    one, other = (np.array([row["v"] for row in some], float).reshape(-1, 2) for some in (rows, others))
    if metric == "haversine":
        return 6371 * haversine_distances(np.radians(one), np.radians(other))
    if metric == "cosine":
        return 1 - one @ other.T / np.outer(np.linalg.norm(one, axis=1), np.linalg.norm(other, axis=1))
    mismatches = np.array([[a["kind"] != b["kind"] for b in others] for a in rows]) * with_kinds
    return np.sqrt(((one[:, None] - other) ** 2).sum(2) + mismatches)


def scores_by_group(rows, reference, options):
    """For each group that is large enough, the score of each id."""
    found = []
    for site in dict.fromkeys(row["site"] if "by" in options else 0 for row in rows):
        own, others = (
            [row for row in some if "by" not in options or row["site"] == site] for some in (rows, reference or rows)
        )
        place = options["neighbours"] - bool(reference)
        if place < len(others):
            ordered = np.sort(distances(own, others, options["metric"], "categories" in options), axis=1)
            found.append(dict(zip((row["id"] for row in own), ordered[:, place], strict=True)))
    return found


def table_of(rows, as_vector, kind):
    values = {"v": pa.array([row["v"] for row in rows], pa.list_(kind))}
    if not as_vector:
        values = {name: pa.array([row["v"][at] for row in rows], kind) for at, name in enumerate("xy")}
    labels = {name: pa.array([row[name] for row in rows], pa.string()) for name in ("kind", "site")}
    return pa.table({"id": [row["id"] for row in rows]} | values | labels)


@st.composite
def cases(draw):
    """Few distinct values, so that ties and duplicates are everywhere."""
    metric = draw(st.sampled_from(["euclidean", "cosine", "haversine"]))
    point = st.lists(st.integers(-3, 3), min_size=2, max_size=2).filter(lambda v: metric != "cosine" or any(v))
    row = st.fixed_dictionaries(
        {"v": point, "kind": st.sampled_from(["a", "b", "c", None]), "site": st.sampled_from(["n", "s", None])}
    )
    rows = [each | {"id": 100 - at} for at, each in enumerate(draw(st.lists(row, min_size=5, max_size=25)))]
    reference = draw(st.none() | st.lists(row, min_size=4, max_size=15))
    reference = reference and [each | {"id": 0} for each in reference]
    as_vector, kind = (
        metric != "haversine" and draw(st.booleans()),
        draw(st.sampled_from([pa.float64(), pa.int8(), pa.float32()])),
    )
    options = {"metric": metric, "neighbours": draw(st.integers(1, 3)), "columns": ["v"] if as_vector else ["x", "y"]}
    options |= {"by": "site"} if draw(st.booleans()) else {}
    options |= {"categories": "kind"} if metric == "euclidean" and draw(st.booleans()) else {}
    groups = scores_by_group(rows, reference, options)
    assume(groups)
    options |= {"reference": table_of(reference, as_vector, kind)} if reference else {}
    options |= draw(st.sampled_from([{"top": 1}, {"top": 3}, {"top": "30%"}, *({"d": d} for d in RADII[metric])]))
    return table_of(rows, as_vector, kind), options, groups


RADII = {"euclidean": [1, 2, 1.5], "cosine": [0.15, 0.7], "haversine": [130, 300]}


def wanted(options, size):
    return min(options["top"], size) if options["top"] != "30%" else math.ceil(Fraction(3, 10) * size)


@settings(max_examples=300)
@given(cases())
def test_mining_equals_brute_force(case):
    table, options, groups = case
    found = outliers.mine(table, **options).to_pydict()
    if "d" in options:
        assert found["id"] == sorted(
            (own for group in groups for own in group if group[own] > options["d"]), reverse=True
        )
        return
    best = [sorted(group.items(), key=lambda each: -each[1])[: wanted(options, len(group))] for group in groups]
    score_of = {own: score for group in groups for own, score in group.items()}
    assert found["rank"] == [rank + 1 for some in best for rank in range(len(some))]
    assert found["score"] == pytest.approx([score for some in best for _, score in some], abs=1e-6)
    assert found["score"] == pytest.approx([score_of[own] for own in found["id"]], abs=1e-6)
    if options["metric"] == "euclidean":  # Its ties are exact.
        assert found["id"] == [own for some in best for own, _ in some]


def report_of(audit, *args, **options):
    try:
        return audit(*args, **options)
    except dbaudit.AnswerRejected as rejection:
        return rejection.report


def codes(report):
    return {finding.code for finding in report.findings}


def honest(options, groups, random):
    """Ids and scores as another program would give them, with ties broken at random."""
    rows = []
    for group in groups:
        ranked = sorted(group.items(), key=lambda each: (-round(each[1], 9), random.random()))
        rows += (
            ranked[: wanted(options, len(group))]
            if "top" in options
            else [each for each in ranked if each[1] > options["d"]]
        )
    return pa.table(
        {
            "id": pa.array([own for own, _ in rows], pa.int64()),
            "score": pa.array([max(round(score, 9), 0) for _, score in rows], pa.float64()),
        }
    )


@settings(max_examples=80)
@given(cases(), st.randoms())
def test_check_accepts_any_right_answer_and_no_answer_that_is_one_row_off(case, random):
    table, options, groups = case
    answer = honest(options, groups, random)
    assert outliers.check(table, answer, **options).accepted
    if len(answer):
        assert codes(report_of(outliers.check, table, answer[1:], **options)) == {"missing_outlier"}
    group = random.choice(groups)
    least = min((score for own, score in group.items() if own in answer["id"].to_pylist()), default=np.inf)
    if lower := [own for own, score in group.items() if score < least - 1e-3]:
        more = pa.table({"id": [*answer["id"].to_pylist(), random.choice(lower)]})
        assert codes(report_of(outliers.check, table, more, **options)) == {"false_outlier"}


@settings(max_examples=25)
@given(cases(), st.sampled_from(["parquet", "csv"]), st.booleans())
def test_a_job_gives_what_mining_gives(tmp_path_factory, case, data_format, explain):
    table, options, _ = case
    folder, con = tmp_path_factory.mktemp("job"), duckdb.connect()
    outliers.outsource(table, job="j", output=folder, con=con, data_format=data_format, tolerance=0.5, **options)
    answer = dbaudit.answer(folder)
    expected = outliers.mine(table, explain=explain, **options).to_pylist()
    assert dbaudit.verify("j", answer, con=con, explain=explain).result.to_pylist() == expected
    if expected and "top" in options:
        repaired = report_of(dbaudit.verify, "j", answer[1:], con=con, repair=True, explain=explain)
        assert (codes(repaired), repaired.result.to_pylist()) == ({"missing_outlier"}, expected)


POINTS = np.random.default_rng(0).normal(size=(400, 3)) * [1, 5, 25]
TABLE = pd.DataFrame(POINTS, columns=["x", "y", "z"]).rename_axis("id").reset_index()
SCALED = (POINTS - POINTS.mean(0)) / POINTS.std(0)
TASK = {"top": 20, "scale": "standard"}


def knn(points, neighbours=5):
    return NearestNeighbors(n_neighbors=neighbours).fit(points).kneighbors()[0][:, -1]


def top_of(scores):
    return pd.DataFrame({"id": TABLE["id"], "score": scores}).nlargest(20, "score")


@pytest.mark.parametrize("digits", ["%.2f", "%.4g", None])
def test_scores_are_checked_to_the_digits_given(digits):
    top_of(knn(SCALED)).to_csv("top.csv", index=False, float_format=digits)
    assert "20 top rows are right to the digits given" in outliers.check(TABLE, "top.csv", **TASK).proved
    off = top_of(knn(SCALED))
    off.iloc[3, 1] += 0.02
    off.to_csv("top.csv", index=False, float_format=digits)
    assert codes(report_of(outliers.check, TABLE, "top.csv", **TASK)) == {"wrong_score"}


def test_a_score_for_every_row_is_checked_at_the_top_and_the_report_says_so():
    scores = knn(SCALED)
    np.savetxt("scores.txt", scores)
    labelled = pd.DataFrame({"decision_scores": scores, "labels": (scores > np.quantile(scores, 0.95)).astype(int)})
    for answer in (scores, "scores.txt", labelled, labelled.assign(id=TABLE["id"]).sample(frac=1, random_state=0)):
        assert "other 380 scores were not checked" in outliers.check(TABLE, answer, **TASK).proved
    hidden = np.where(scores == scores.max(), 0.5, scores)
    assert codes(report_of(outliers.check, TABLE, hidden, **TASK)) == {
        "missing_outlier",
        "false_outlier",
        "wrong_score",
    }
    assert codes(report_of(outliers.check, TABLE, labelled.assign(labels=labelled["labels"][::-1].values), **TASK)) == {
        "missing_outlier",
        "false_outlier",
    }


@pytest.mark.parametrize(
    ("scores", "cause", "shows_in_ids"),
    [
        (lambda: knn(SCALED, 4), "its own neighbour", True),
        (lambda: knn(SCALED, 6), "one too high", True),
        (lambda: knn(POINTS), "not scaled", True),
        (lambda: knn(SCALED) ** 2, "squared", False),
        (lambda: np.where(np.arange(400) % 3, knn(SCALED), knn(SCALED, 7)), "approximate index", False),
    ],
)
def test_a_likely_cause_is_named(scores, cause, shows_in_ids):
    for answer in [top_of(scores()), top_of(scores())[["id"]]][: 1 + shows_in_ids]:
        assert cause in report_of(outliers.check, TABLE, answer, **TASK).findings[0].cause


def test_float32_arithmetic_is_no_ground_for_an_accusation():
    points = (np.random.default_rng(1).normal(size=(1500, 48)) + 3).astype(np.float32)
    lengths = (points**2).sum(1)
    scores = np.sqrt(np.sort(np.maximum(lengths[:, None] - 2 * points @ points.T + lengths, 0))[:, 5])
    assert outliers.check(points, scores, top=30).accepted
    exact = knn(points.astype(float))
    d = np.sort(exact)[-30] * (1 - 3e-7)  # In float32, the row at the cut may seem to be within it.
    without_it = np.flatnonzero(exact > np.sort(exact)[-30]) + 1
    assert outliers.check(points, without_it, d=d, neighbours=5).facts["borderline"] == 1
    assert not report_of(outliers.check, points.astype(float), without_it, d=d, neighbours=5).accepted
    assert not report_of(outliers.check, points, without_it[1:], d=d, neighbours=5).accepted


def test_the_macros_allow_for_float32_too(sql):
    sql.execute(
        "CREATE TABLE t AS SELECT unnest([1, 2, 3, 4]) AS id, unnest([0.5, 1.5, 2.5000005, 9])::FLOAT AS x;"
        "CREATE TABLE u AS SELECT id, x::DOUBLE AS x FROM t; CREATE TABLE a AS SELECT 4 AS id"
    )
    found = [
        sql.sql(
            f"SELECT code FROM dbaudit_check_outliers('{name}', 'id', ['x'], 'a', NULL, 1, neighbours := 1)"
        ).fetchall()
        for name in "tu"
    ]
    assert found == [[], [("missing_outlier",)]]


def test_a_ring_hides_among_its_own_and_is_found_against_a_reference():
    rng = np.random.default_rng(2)
    month, today = rng.normal(size=(3000, 3)), np.vstack([rng.normal(size=(500, 3)), 6 + rng.normal(size=(10, 3)) / 50])
    ring = set(range(501, 511))
    assert ring.isdisjoint(outliers.mine(today, top=10)["row"].to_pylist())
    assert set(outliers.mine(today, top=10, reference=month)["row"].to_pylist()) == ring


@pytest.mark.parametrize("scale", ["standard", "robust"])
def test_each_group_is_mined_as_a_table_of_its_own(scale):
    table = TABLE.assign(
        site=np.arange(400) % 3, z=POINTS[:, 2] * 100.0 ** (np.arange(400) % 3), old=np.arange(400) > 150
    )
    table.loc[0, "site"] = 9
    for task in ({"p": 0.97, "d": 1.2}, {"top": "5%", "where": "NOT old", "reference_where": "old"}):
        task = task | {"scale": scale, "columns": ["x", "y", "z"]}
        found, survey = outliers.survey(table, by="site", **task)
        apart = [outliers.mine(table[table["site"] == site], **task)["id"].to_pylist() for site in range(3)]
        assert (sorted(found["id"].to_pylist()), survey.not_audited) == (sorted(np.concatenate(apart)), [0])
        assert all(apart)


def test_only_numbers_leave_for_groups_and_categories_and_float32_stays_so():
    table = table_of(
        [{"id": at, "v": [at / 7, at % 5], "kind": f"secret {at % 3}", "site": f"secret {at % 8}"} for at in range(80)],
        True,
        pa.float32(),
    )
    outliers.outsource(table, top=2, columns="v", categories="kind", by="site", job="j", output="out")
    sent = pq.read_table("out/data.parquet")
    assert {str(field.type) for field in sent.schema} == {"string", "float", "int64"}
    assert sent.sort_by("v 1")["group"].to_pylist()[:8] != list(range(1, 9))
    assert all(b"secret" not in path.read_bytes() for path in Path("out").iterdir())
    assert json.loads(Path("out/request.json").read_text()).keys() >= {"top", "neighbours", "by"}


def test_vectors_are_read_from_text_as_from_parquet():
    frame = pd.DataFrame({"id": range(400), "v": list(np.round(POINTS, 3))})
    frame.to_csv("numpy.csv", index=False)
    frame.assign(v=np.round(POINTS, 3).tolist()).to_csv("lists.csv", index=False)
    frame.to_parquet("v.parquet")
    first, *others = (outliers.mine(name, top=5) for name in ("v.parquet", "numpy.csv", "lists.csv"))
    assert (first.column_names, others) == (["id", "score", "rank"], [first, first])


@pytest.mark.parametrize(
    "options", [{"metric": "cosine"}, {"reference": TABLE[::2]}, {"by": "site", "features": {"site": "id % 2"}}]
)
def test_a_suggestion_gives_the_outliers_that_it_promises(options):
    for pair in outliers.suggest(TABLE, target=12, **options).to_pylist() or [None]:
        assert (
            len(outliers.mine(TABLE, d=pair["d"], neighbours=pair["neighbours"], **options)) == pair["outliers"] == 12
        )


def test_a_night_adds_only_the_rows_that_no_earlier_night_reported(cli):
    TABLE.to_parquet("t.parquet")
    for night, top in (("monday", 5), ("tuesday", 8), ("tuesday", 8)):
        assert (
            cli(
                "outliers",
                "mine",
                "t.parquet",
                "--top",
                top,
                "-o",
                "found.duckdb",
                "--append",
                "--job",
                night,
                "--only-new",
            ).returncode
            == 0
        )
    with duckdb.connect("found.duckdb") as con:
        assert con.sql("SELECT job, rank FROM result ORDER BY rank").fetchall() == [
            ("monday" if rank <= 5 else "tuesday", rank) for rank in range(1, 9)
        ]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"v": [[1, 2], [1, 2, 3], [0, 1]]}, {}, "column 'v' has 3 values in row 2 .id 11., and 2 in the rows before"),
        ({"v": [[1, 2], [1, None], [0, 1]]}, {}, "column 'v' holds nan in row 2"),
        ({"v": [[1, 2], [0, 0], [0, 1]]}, {"metric": "cosine"}, "row 2 .id 11. is all zeros"),
        ({"lat": [1, 200, 3], "lon": [0, 0, 0]}, {"metric": "haversine"}, "'lat' is 200 in row 2 .*latitude"),
        ({"x": [1, 2, 3]}, {"metric": "haversine"}, "two columns"),
        ({"x": [1] * 300, "c": range(300)}, {"categories": "c"}, "300 values, and the limit is 256"),
        ({"x": [1, 2, 3]}, {"reference": pa.table({"y": [1]})}, "in the reference, there is no column 'x'"),
        ({"v": [[1], [2], [3]]}, {"reference": pa.table({"v": [[1, 2]]})}, "reference has 2 values"),
        ({"x": [1, 2, 3]}, {"d": 1}, "top takes the place of d="),
        ({"x": [1, 2, 3]}, {"top": "0.5"}, "a percentage, such as 0.5%"),
        ({"x": [1, 2, 3]}, {"neighbours": 3}, "under the number of rows"),
        ({"x": [1, 2, 3], "g": [1, 2, 3]}, {"by": "g"}, "no group"),
    ],
)
def test_bad_input_gets_one_clear_line(table, options, message):
    table = pa.table(table)
    with pytest.raises(dbaudit.InputError, match=message) as refusal:
        outliers.mine(table.append_column("id", [np.arange(len(table)) + 10]), **{"top": 1, "neighbours": 1} | options)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("name", ["mammography", "pendigits"])
def test_scores_equal_those_of_pyod_and_its_outputs_are_accepted(data, name):
    from pyod.models.knn import KNN

    table = pq.read_table(data / f"{name}.parquet")
    points = np.column_stack([table[column] for column in table.column_names if column not in ("id", "label")]).astype(
        float
    )
    model = KNN(n_neighbors=5, contamination=0.01).fit(points)
    found = outliers.mine(points, top="1%")
    assert found["score"].to_pylist() == pytest.approx(np.sort(model.decision_scores_)[::-1][: len(found)], rel=1e-9)
    pd.DataFrame({"score": model.decision_scores_, "label": model.labels_}).to_csv("pyod.csv")
    np.savetxt("scores.txt", model.decision_scores_)
    assert all(outliers.check(points, answer, top="1%").accepted for answer in ("pyod.csv", "scores.txt"))


def in_sql(con, macro, table, options, *more):
    con.register("t", table)
    named = {
        name: [value] if name in ("by", "categories") else value for name, value in options.items() if name != "columns"
    }
    if "reference" in options:
        con.register("r", options["reference"])
        named["reference"] = "r"
    columns = "v" if options["columns"] == ["v"] else options["columns"]
    return con.sql(queries.call(macro, "t", "id", columns, *more, **named)).to_arrow_table().to_pylist()


@pytest.fixture(scope="module")
def registered(sql_settings):
    with duckdb.connect() as con:
        con.execute(sql_settings)
        dbaudit.register(con)
        yield con


@settings(max_examples=30)
@given(cases(), st.randoms())
def test_the_macros_with_kernels_give_what_python_gives(registered, case, random):
    table, options, groups = case
    assert in_sql(registered, "dbaudit_outliers", table, options) == outliers.mine(table, **options).to_pylist()
    answer = honest(options, groups, random)
    for given_rows in (answer, answer[1:].select(["id"])):
        registered.register("a", given_rows)
        found = {row["code"] for row in in_sql(registered, "dbaudit_check_outliers", table, options, "a")}
        assert found == ({"missing_outlier"} if len(given_rows) < len(answer) else set())


def test_the_macros_check_scores_and_suggest_or_say_that_they_need_kernels(sql, request):
    sql.register("t", pa.table(TABLE))
    sql.register("a", pa.table(top_of(knn(SCALED) ** 2)))
    call = queries.call("dbaudit_check_outliers", "t", "id", ["x", "y", "z"], "a", **TASK)
    query = f"SELECT code, cause {call}"
    if request.node.callspec.params["sql"] == "plain SQL":
        with pytest.raises(duckdb.Error, match="need dbaudit shell"):
            sql.sql(query).fetchall()
        return
    assert sql.sql(query).fetchall() == [("wrong_score", "The scores are squared distances.")]
    suggested = sql.sql("FROM dbaudit_suggest('t', ['x', 'y', 'z'], 12, metric := 'cosine')").to_arrow_table()
    assert suggested.to_pylist() == outliers.suggest(TABLE, target=12, metric="cosine").to_pylist()


def test_sqlite_mines_and_checks_lists_that_are_stored_as_json():
    lite, table = sqlite3.connect(":memory:"), pa.table({"id": range(400), "v": POINTS.tolist()})
    dbaudit.save(table, lite, "t")
    dbaudit.register(lite)
    options = "json_object('top', 7, 'metric', 'cosine')"
    lite.execute(f"CREATE TABLE a AS SELECT value ->> 'id' AS id FROM json_each(dbaudit_mine_outliers('t', {options}))")
    assert [own for (own,) in lite.execute("SELECT id FROM a")] == outliers.mine(table, top=7, metric="cosine")[
        "id"
    ].to_pylist()
    verdict = f"SELECT dbaudit_check_outliers('t', 'a', {options}) ->> 'verdict'"
    assert lite.execute(verdict).fetchall() == [("accepted",)]
    lite.execute("DELETE FROM a WHERE rowid = 1")
    assert lite.execute(verdict).fetchall() == [("rejected",)]


@pytest.mark.parametrize("output", ["cases.duckdb", "cases.sqlite"])
def test_an_explained_result_has_scores_and_joins_nights_that_had_none(output):
    by_share, by_count = (outliers.mine(TABLE, d=9, explain=True, **task) for task in ({"p": 0.99}, {"neighbours": 4}))
    assert by_count["score"].to_pylist() == pytest.approx(knn(POINTS, 4)[by_count["id"]])
    assert all(
        dbaudit.save(found, output, job=str(night)) for night, found in enumerate([by_share, by_count, by_share])
    )
    assert sources.read(output)["score"].null_count == 2 * len(by_share) > 0


LINE = pd.DataFrame({"id": range(6), "x": [0, 0.1, 0.2, 0.3, 1.44, 5.0]})
ONE = {"top": 1, "neighbours": 1, "columns": "x"}


def test_an_answer_that_singles_out_no_row_does_not_pass():
    true = knn(LINE[["x"]], 1)
    assert codes(report_of(outliers.check, LINE, LINE[["id"]].assign(score=3.56), **ONE)) == {"wrong_score"}
    assert codes(report_of(outliers.check, LINE, LINE[["id"]].assign(score=true, label=0), **ONE)) == {
        "missing_outlier"
    }
    with pytest.raises(dbaudit.InputError, match="too few digits"):
        outliers.check(LINE.assign(x=[0, 1, 2, 3, 4, 5.3]), LINE[["id"]].assign(score=1), **ONE)


@pytest.mark.parametrize("task", [{"top": 2}, {"d": 99.8}, {"d": 99.8, "by": "site"}])
def test_one_huge_float32_value_excuses_no_other_row(task):
    table = pd.DataFrame({"id": range(7), "x": np.array([0, 1, 2, 103, -99.6, 1e5, 3], np.float32), "site": 1})
    assert outliers.check(table, [5, 3], neighbours=1, columns="x", **task).accepted
    assert not report_of(outliers.check, table, [5, 4], neighbours=1, columns="x", **task).accepted


def test_whole_rows_whole_scores_and_a_saved_series_are_accepted():
    table = LINE.assign(district=7, score=0.5)
    pd.Series(knn(LINE[["x"]], 1)).to_csv("series.csv")
    for answer in (table[5:], pd.DataFrame({"id": [5], "distance": [4]}), "series.csv"):
        assert outliers.check(table, answer, **ONE).accepted


def test_a_job_for_top_rows_checks_returned_values():
    outliers.outsource(LINE, job="j", output="out", **ONE)
    row = pd.read_parquet("out/data.parquet").nlargest(1, "x")
    assert dbaudit.verify("j", row).accepted
    assert codes(report_of(dbaudit.verify, "j", row.assign(x=777.0))) == {"altered_values"}


def test_swapped_coordinates_and_row_numbers_as_lasting_ids_are_refused():
    with pytest.raises(dbaudit.InputError, match="latitude first"):
        outliers.mine(
            {"id": [1, 2], "longitude": [0, 1], "latitude": [60, 60]}, top=1, neighbours=1, metric="haversine"
        )
    with pytest.raises(dbaudit.InputError, match="needs ids"):
        dbaudit.save(outliers.mine(POINTS, top=1), duckdb.connect(), job="j", only_new="row")


def test_unicode_forms_are_one_group_and_another_case_is_mentioned(caplog):
    table = LINE.assign(site=["caf\u00e9", "cafe\u0301", "caf\u00e9", "Caf\u00e9", None, None])
    assert outliers.survey(table, by="site", **ONE)[1].not_audited == [3]
    assert "differ only by case" in caplog.text
