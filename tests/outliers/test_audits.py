import json
from types import SimpleNamespace

import duckdb
import numpy as np
import oracles
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import cloud, matrix_of, opened, outlier_cases, report_of, table_of, totals
from scipy.spatial.distance import cdist
from scipy.stats import hypergeom

import dbaudit
from dbaudit.database import queries
from dbaudit.outliers.kernels import sampling
from dbaudit.outliers.kernels.index import Index


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    place, points = tmp_path_factory.mktemp("audits"), cloud(2500)
    con = duckdb.connect()
    dbaudit.install(con)
    for name in ("job", "other"):
        dbaudit.outliers.outsource(
            table_of(points), p=0.8, d=25, all_columns=True, job=name, output=place / name, con=con, tolerance=0.1
        )
    request, sent = opened(place / "job")
    values = matrix_of(sent, request["columns"])
    kinds = dict(con.sql("SELECT tag::VARCHAR, kind FROM dbaudit_rows").fetchall())
    far = oracles.far_counts(values, 25)
    return SimpleNamespace(
        con=con, sent=sent, values=values, far=far, min_far=request["min_far"], strict=request["min_far_strict"],
        right=far >= request["min_far"], kind=np.array([kinds[tag] for tag in sent["tag"].to_pylist()]),
        expected=oracles.outliers(points, 0.8, 25), other=dbaudit.answer(place / "other"),
    )  # fmt: skip


@pytest.fixture(params=["Python", "plain SQL", "kernels"])
def verify(request, job):
    """The findings on an answer, as {code: count}, and their likely cause."""
    con = job.con.cursor()
    if request.param == "kernels":
        dbaudit.register(con)

    def through_python(answer, level="sampled"):
        report = report_of(dbaudit.verify, "job", answer, con=con, level=level)
        assert (report.result is None) != report.accepted
        return totals(report), report.findings[0].cause if report.findings else None

    def through_sql(answer, level="sampled"):
        con.register("answer", answer)
        rows = con.sql(f"SELECT code, count, cause FROM dbaudit_verify_outliers('job', 'answer', level := '{level}')")
        rows = rows.fetchall()
        return {code: count for code, count, _ in rows}, rows[0][2] if rows else None

    return through_python if request.param == "Python" else through_sql


def flipped(job, among, key):
    """The right answer, but for the row of `among` with the least `key`."""
    claimed = job.right.copy()
    rows = np.flatnonzero(among)
    claimed[rows[np.argmin(key[rows])]] ^= True
    return job.sent.filter(claimed)


@pytest.mark.parametrize("level", ["decoys", "sampled", "exact"])
def test_the_right_answer_has_no_findings(job, verify, level):
    assert verify(job.sent.filter(job.right), level) == ({}, None)


def test_the_hardest_single_errors_are_found(job, verify):
    real = job.kind == "real"
    assert verify(flipped(job, real & job.right, job.far))[0] == {"missing_outlier": 1}
    assert verify(flipped(job, real & ~job.right, -job.far))[0] == {"false_outlier": 1}


def test_decoys_catch_carelessness(job, verify):
    assert verify(flipped(job, job.kind == "far", job.far), "decoys")[0] == {"missing_decoy": 1}
    assert verify(flipped(job, job.kind == "near", job.far), "decoys")[0] == {"returned_decoy": 1}


def test_a_provider_who_knows_the_decoys_passes_only_their_level(job, verify):
    answer = job.sent.filter(job.kind == "far")
    assert verify(answer, "decoys")[0] == {}
    assert verify(answer)[0] == {"missing_outlier": np.count_nonzero(job.right & (job.kind == "real"))}


def test_mining_half_the_table_is_found(job, verify):
    half = len(job.sent) // 2
    answer = job.sent[:half].filter(oracles.far_counts(job.values[:half], 25) >= job.min_far / 2)
    assert "missing_outlier" in verify(answer)[0]


def test_rows_that_were_tampered_with(job, verify):
    answer = job.sent.filter(job.right)
    changed = answer["x1"].to_numpy() + 1e-9 * (np.arange(len(answer)) == 3)
    assert verify(answer.set_column(2, "X1", [changed]))[0] == {"altered_values": 1}
    assert verify(pa.concat_tables([answer, answer[:2]]))[0] == {"duplicate": 2}
    forged = pa.table({"tag": [*answer["tag"].to_pylist(), "'; DROP TABLE x", None]})
    assert verify(forged)[0] == {"unknown_tag": 2}
    assert verify(job.other)[0] == {"wrong_job": len(job.other)}
    assert set(verify(answer[:0])[0]) == {"missing_outlier", "missing_decoy"}


def test_a_wrong_strict_column_is_found(job, verify):
    answer = job.sent.append_column("strict", [job.far >= job.strict]).filter(job.right)
    assert verify(answer)[0] == {}
    lying = answer.set_column(4, "strict", [[True] * len(answer)])
    assert verify(lying)[0] == {"wrong_strict": len(answer) - pc.sum(answer["strict"]).as_py()}


def test_likely_causes_in_a_job(job, verify):
    assert "cut off" in verify(job.sent.filter(job.right)[:-20])[1]
    assert "min_far_strict" in verify(job.sent.filter((job.far >= job.strict) | (job.kind == "far")))[1]


def test_every_level_recovers_the_original_outliers(job):
    answer = job.sent.append_column("strict", [job.far >= job.strict]).filter(job.right)
    assert np.count_nonzero(job.right & (job.kind == "real")) > len(job.expected)
    reports = {
        level: dbaudit.verify("job", answer, con=job.con, level=level) for level in ("decoys", "sampled", "exact")
    }
    assert all(report.result["id"].to_pylist() == job.expected for report in reports.values())
    assert [report.risk for report in reports.values()] == [None, 1e-9, 0]
    assert reports["decoys"].proved.startswith("Not proved")


def test_repair_gives_the_exact_result_and_still_rejects(job):
    with pytest.raises(dbaudit.AnswerRejected) as rejection:
        dbaudit.verify("job", job.sent[:50], con=job.con, repair=True, level="decoys")
    assert rejection.value.report.result["id"].to_pylist() == job.expected


def test_sql_recovery_raises_on_a_wrong_answer_unless_repairing(job):
    con = job.con.cursor()
    con.register("right", job.sent.filter(job.right))
    con.register("wrong", job.sent.filter(job.kind == "far"))
    for call in ("'right'", "'right', ['x0', 'x1', 'x2']", "'wrong', repair := true"):
        ids = con.sql(f"SELECT id::INT FROM dbaudit_recover_outliers('job', {call})").fetchall()
        assert [id for (id,) in ids] == job.expected
    for query in ("FROM {}", "SELECT count(*) FROM {}", "FROM {} LIMIT 1"):
        with pytest.raises(duckdb.Error, match="rejected: missing_outlier"):
            con.sql(query.format("dbaudit_recover_outliers('job', 'wrong')")).fetchall()


@pytest.fixture
def check(sql_or_none):
    def run(points, ids, p, d):
        table, answer = table_of(points), pa.table({"id": pa.array(ids, None if len(ids) else pa.int64())})
        if (sql := sql_or_none) is None:
            return [
                (f.code, f.count, f.cause) for f in report_of(dbaudit.outliers.check, table, answer, p=p, d=d).findings
            ]
        sql.register("points", table)
        sql.register("answer", answer)
        call = queries.call("dbaudit_check_outliers", "points", "id", table.column_names[1:], "answer", p, d)
        return sql.sql(f"SELECT code, count, cause {call}").fetchall()

    return run


@settings(max_examples=15)
@given(outlier_cases(), st.integers(0, 10**6))
def test_check_accepts_the_right_ids_and_no_others(check, case, pick):
    points, p, d = case
    right, row = oracles.outliers(points, p, d), pick % len(points) + 1
    assert check(points, right, p, d) == []
    if all((row in oracles.outliers(points, p, d * scale)) == (row in right) for scale in (1 - 2e-9, 1 + 2e-9)):
        found = check(points, sorted({*right} ^ {row}), p, d)
        assert [finding[:2] for finding in found] == [("missing_outlier" if row in right else "false_outlier", 1)]


def test_check_names_likely_causes(check):
    line = np.arange(100)[:, None]
    far = oracles.far_counts(line, 10)
    assert "Ties" in check(line, np.flatnonzero(oracles.far_counts(line, 9.9) >= 85) + 1, 0.85, 10)[0][2]
    assert "one too high" in check(line, np.flatnonzero(far > 85) + 1, 0.85, 10)[0][2]
    assert "one too low" in check(line, np.flatnonzero(far >= 84) + 1, 0.85, 10.5)[0][2]


def test_check_matches_ids_by_spelling(check):
    points = [[0], [0], [0], [9]]
    assert check(points, ["4"], 0.7, 1) == check(points, [4.0], 0.7, 1) == []
    assert [finding[:2] for finding in check(points, [4, 4, 77], 0.7, 1)] == [("unknown_id", 1), ("duplicate", 1)]
    assert [finding[:2] for finding in check(points, [3.6], 0.7, 1)] == [("missing_outlier", 1), ("unknown_id", 1)]


def test_rounding_is_borderline_and_settled_by_the_owner():
    table = table_of([[0.1], [0.1], [0.1], [0.4]])  # 0.4 - 0.1 is a hair above 0.3
    report = dbaudit.outliers.check(table, table[:0], p=0.7, d=0.3)
    assert report.facts["borderline"] == 1
    dbaudit.outliers.outsource(table, p=0.75, d=0.3, all_columns=True, job="job", output="out")
    request, sent = opened("out")
    lenient = sent.filter(oracles.far_counts(matrix_of(sent, ["x0"]), 0.3 + 1e-12) >= request["min_far"])
    assert dbaudit.verify("job", lenient).result["id"].to_pylist() == [4]


def test_ties_counted_as_far_on_letter(data):
    letter = data / "letter.parquet"
    careless = dbaudit.outliers.mine(letter, p=0.8, d=14.99)
    assert len(careless) == 257
    report = report_of(dbaudit.outliers.check, letter, careless, p=0.8, d=15)
    assert totals(report) == {"false_outlier": 4}
    assert "Ties" in report.findings[0].cause

    # Many decoys could make true outliers of all four rows.
    dbaudit.outliers.outsource(letter, p=0.8, d=15, all_columns=True, tolerance=0.5, job="job", output="out")
    request, sent = opened("out")
    rows = Index(matrix_of(sent, request["columns"]), 14.99, request["min_far"]).outliers()
    report = report_of(dbaudit.verify, "job", sent.take(rows))
    assert "Ties" in report.findings[0].cause
    json.dumps(report.to_dict())


@pytest.mark.parametrize(("rows", "enough"), [(20_000, 4001), (10**6, 1001), (5000, 4990), (5000, 1)])
@pytest.mark.parametrize("risk", [0.1, 1e-9])
def test_each_look_errs_less_often_than_its_share_of_the_risk(rows, enough, risk):
    for seen in (64, 512, 2048):
        most, fewest = sampling.cutoffs(seen, rows, enough, -np.log(risk))
        assert hypergeom.cdf(most, rows, enough, seen) <= risk
        assert hypergeom.sf(fewest - 1, rows, enough - 1, seen) <= risk


@pytest.mark.parametrize("near", [999, 1000])
def test_a_row_one_neighbour_from_the_threshold_escapes_less_often_than_the_risk(near, monkeypatch):
    """Every look is forced, which gives a wrong claim the most chances it can have. The last has a tree."""
    monkeypatch.setattr(sampling, "LONG_STRETCH", 1024)
    points = np.repeat([[0.0], [100.0]], [near, 5000 - near], axis=0)
    index, rng = Index(points, 1, 4001), np.random.default_rng(0)
    place, wrong_claim, escapes = np.flatnonzero(index.rows == 0), np.array([near >= index.enough]), 0
    for _ in range(1000):
        sample, bounds = sampling.Sample(index, 0.1, rng), np.zeros((1, 3), np.int64)
        escapes += any(sample.confirms(look, place, wrong_claim, bounds)[0] for look in range(len(sample.ends) - 1))
    assert 0 < escapes < 100


@pytest.mark.parametrize("columns", [2, 30])
def test_the_looks_bound_the_near_rows_that_were_drawn(columns, monkeypatch):
    monkeypatch.setattr(sampling, "LONG_STRETCH", 256)
    points = np.random.default_rng(0).integers(4, size=(2100, columns)).astype(float)  # many ties at d
    d = 2 if columns == 2 else 8
    index = Index(points, d, 2000)
    sample, bounds = sampling.Sample(index, 0.1, np.random.default_rng(0)), np.zeros((len(points), 3), np.int64)
    for look in range(len(sample.ends) - 1):
        sample.confirms(look, np.arange(len(points)), np.zeros(len(points), np.bool_), bounds)
        squared = cdist(points[index.rows], points[sample.seen], "sqeuclidean")
        assert np.array_equal(bounds[:, :2].T, [(squared < d * d).sum(1), (squared <= d * d).sum(1)])


def test_a_large_audit_samples_and_still_finds_every_wrong_row(monkeypatch):
    points = np.random.default_rng(0).normal(size=(40_000, 40))
    index = Index(points, 9.0, 32_000)
    claimed = np.zeros(len(points), np.bool_)
    claimed[index.outliers()] = True
    wrong = np.sort(np.append(np.flatnonzero(claimed)[:20], np.flatnonzero(~claimed)[:20]))
    claimed[wrong] ^= True
    counted, settle = [], index.settle
    monkeypatch.setattr(index, "settle", lambda places: counted.append(len(places)) or settle(places))
    assert np.array_equal(sampling.disputed(index, claimed, 1e-9), wrong)
    assert sum(counted) < len(points) / 10


def test_strict_claims_are_tested_and_never_trusted():
    table, con = table_of(cloud(30_000)), duckdb.connect()
    dbaudit.outliers.outsource(table, p=0.5, d=13, all_columns=True, job="j", output="out", con=con)
    answer = dbaudit.answer("out")
    assert dbaudit.verify("j", answer, con=con).result == dbaudit.outliers.mine(table, p=0.5, d=13)
    lax = answer["strict"].to_pylist().count(False)
    overclaimed = answer.set_column(1, "strict", [[True] * len(answer)])
    assert totals(report_of(dbaudit.verify, "j", overclaimed, con=con)) == {"wrong_strict": lax} != {"wrong_strict": 0}
