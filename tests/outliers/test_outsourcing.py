import hashlib
import hmac
import json
import stat
import struct
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import oracles
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given, settings
from samples import cloud, leftovers, matrix_of, opened, outlier_cases, table_of
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

import dbaudit
from dbaudit.database import queries
from dbaudit.ledger import backends, job_folder

JOB = {"p": 0.8, "d": 25, "all_columns": True, "job": "job"}


@settings(max_examples=24)
@given(outlier_cases(sizes=(1, 2, 7, 40, 300, 1500)))
def test_an_honest_provider_is_accepted_and_the_result_is_exact(tmp_path_factory, case):
    points, p, d = case
    table, folder, con = table_of(points), tmp_path_factory.mktemp("job"), duckdb.connect()
    dbaudit.outliers.outsource(table, p=p, d=d, all_columns=True, job="job", output=folder, con=con, tolerance=0.1)
    request, sent = opened(folder)
    values = matrix_of(sent, request["columns"])
    # This provider compares roots where the definition compares squares, so it rounds in its own way.
    rounding = sent.filter((cdist(values, values) > d).sum(1) >= request["min_far"])
    for answer in (dbaudit.answer(folder), rounding):
        assert dbaudit.verify("job", answer, con=con).result["id"].to_pylist() == oracles.outliers(points, p, d)

    rows = con.sql("SELECT kind, vals FROM dbaudit_rows").fetchall()
    outlying = oracles.far_counts([vals for _, vals in rows], d) >= request["min_far"]
    assert all(
        kind == "real" or is_outlier == (kind == "far") for (kind, _), is_outlier in zip(rows, outlying, strict=True)
    )


def test_only_tags_and_the_chosen_columns_leave():
    table = table_of(cloud()).append_column("name", pa.array(["a secret"] * 4000))
    summary = dbaudit.outliers.outsource(table, p=0.8, d=25, columns=["x2", "x0"], job="a secret", output="out")
    request, sent = opened("out")
    assert sent.column_names == ["tag", "x2", "x0"]
    assert request.pop("id")[:8] == sent["tag"][0].as_py()[:8]
    assert request == {
        "format": 2, "task": "outliers", "rows": 4918, "columns": ["x2", "x0"], "d": 25, "min_far": 3200,
        "min_far_strict": 3200 + 918,
    }  # fmt: skip
    assert (summary["far_decoys"], summary["near_decoys"]) == (459, 459)
    assert stat.S_IMODE(Path("audits.duckdb").stat().st_mode) == 0o600

    with duckdb.connect("audits.duckdb") as con:
        keys = [
            key for (key,) in con.sql("SELECT key FROM dbaudit_jobs UNION SELECT key FROM dbaudit_ledger").fetchall()
        ]
        row_numbers = dict(con.sql("SELECT tag::VARCHAR, row_number FROM dbaudit_rows").fetchall())
    assert abs(np.corrcoef([row_numbers[tag] for tag in sent["tag"].to_pylist()], np.arange(len(sent)))[0, 1]) < 0.1
    assert sorted(path.name for path in Path("out").iterdir()) == ["README.txt", "data.parquet", "request.json"]
    for path in Path("out").iterdir():
        assert not any(
            secret in path.read_bytes() for secret in [b"a secret", *keys, *(k.hex().encode() for k in keys)]
        )


def test_tags_are_hmacs_of_nonce_kind_and_value_bits():
    con = duckdb.connect()
    dbaudit.outliers.outsource(table_of([[1.5, -2.0], [-0.0, 0.1]]), con=con, **JOB)
    job_id, key = con.sql("SELECT id, key FROM dbaudit_jobs").fetchall()[0]

    def sortable(value):
        (bits,) = struct.unpack(">Q", struct.pack(">d", value + 0.0))
        return struct.pack(">Q", bits | 1 << 63 if bits < 1 << 63 else ~bits & (1 << 64) - 1)

    for row_number, kind, tag, vals in con.sql("SELECT row_number, kind, tag, vals FROM dbaudit_rows").fetchall():
        message = f"{kind}{row_number}:".encode() + b"\1" + b"".join(b"\1" + sortable(v) for v in vals) + b"\0"
        assert tag.hex == job_id[:8] + hmac.new(key, message, hashlib.sha256).hexdigest()[:24]


def test_decoys_keep_each_columns_type_and_precision():
    points = cloud()
    table = pa.table({
        "id": np.arange(4000), "small": pa.array(np.clip(points[:, 0] + 100, 0, 255), pa.uint8()),
        "price": pa.array([Decimal(int(v)) / 4 for v in points[:, 1]], pa.decimal128(9, 2)),
        "tenths": points[:, 2] / 10, "single": (points[:, 2] / 3).astype(np.float32), "flag": points[:, 0] > 0,
    })  # fmt: skip
    assert dbaudit.outliers.outsource(table, output="out", **JOB)["far_decoys"] == 459
    sent = opened("out")[1]
    small, price, tenths, single, flag = (sent[name].to_numpy() for name in sent.column_names[1:])
    assert small.dtype == np.int64
    assert 0 <= small.min() <= small.max() <= 255
    assert set(flag) == {0, 1}
    assert np.array_equal(price, price.round(2))
    assert np.array_equal(tenths, tenths.round(1))
    assert np.array_equal(single, single.astype(np.float32))
    assert dbaudit.verify("job", dbaudit.answer("out")).result == dbaudit.outliers.mine(table, p=0.8, d=25)


def test_a_small_table_gets_fewer_decoys_and_level_decoys_refuses_it():
    summary = dbaudit.outliers.outsource(table_of(cloud(100)), output="out", **JOB)
    assert 0 < summary["far_decoys"] < 459
    assert summary["decoy_confidence"] == pytest.approx(1 - 0.99 ** summary["far_decoys"], abs=1e-6)
    with pytest.raises(dbaudit.InputError, match="level decoys cannot vouch"):
        dbaudit.verify("job", dbaudit.answer("out"), level="decoys")


def test_later_changes_to_the_source_do_not_disturb_the_audit():
    con = duckdb.connect()
    con.from_arrow(table_of(cloud())).create("points")
    expected = dbaudit.outliers.mine("points", p=0.8, d=25, con=con)
    dbaudit.outliers.outsource("points", output="out", con=con, **JOB)
    con.execute("DROP TABLE points")
    assert dbaudit.verify("job", dbaudit.answer("out"), con=con).result == expected


@pytest.mark.parametrize("failing", [(job_folder, "write"), (backends.DuckDB, "insert")])
def test_a_failure_leaves_neither_job_nor_folder(monkeypatch, failing):
    con, original = duckdb.connect(), getattr(*failing)
    dbaudit.install(con)

    def fail_late(*args):
        original(*args)
        assert not Path("out").exists()
        if args[1] != "dbaudit_jobs":
            raise OSError(28, "full")

    monkeypatch.setattr(*failing, fail_late)
    with pytest.raises(dbaudit.UnfinishedError, match="No space left"):
        dbaudit.outliers.outsource(table_of(cloud(100)), output="out", con=con, **JOB)
    assert leftovers() == []
    assert con.sql("SELECT (SELECT count(*) FROM dbaudit_jobs), count(*) FROM dbaudit_rows").fetchall()[0] == (0, 0)


def test_inside_a_transaction_the_folder_waits_for_the_commit():
    con = duckdb.connect()
    con.begin()
    assert dbaudit.outliers.outsource(table_of(cloud(100)), output="out", con=con, **JOB)["folder"] is None
    with pytest.raises(dbaudit.InputError, match="commit first"):
        dbaudit.jobs.export("job", "out", con=con)
    assert leftovers() == []
    con.commit()
    dbaudit.jobs.export("job", "out", con=con)
    assert dbaudit.verify("job", dbaudit.answer("out"), con=con).accepted


def test_a_job_made_in_sql_is_verified_in_python(sql):
    table = table_of(cloud(800)).rename_columns(["Row Key", "p", "tag", 'it\'s "d"?'])
    sql.from_arrow(table).create("_source")
    columns = table.column_names[1:]
    sql.execute("INSERT INTO dbaudit_jobs " + queries.call("dbaudit_plan_outliers", "j", "_source", columns, 0.8, 25))
    with pytest.raises(duckdb.Error, match="insert dbaudit_tag once"):
        sql.sql(queries.call("dbaudit_outbox", "j", columns)).fetchall()
    for step in (queries.call("dbaudit_tag", "j", "_source", "Row Key", columns), "FROM dbaudit_decoys('j')"):
        sql.execute(f"INSERT INTO dbaudit_rows {step}")
        with pytest.raises(duckdb.Error, match="already has its"):
            sql.execute(f"INSERT INTO dbaudit_rows {step}")
    dbaudit.jobs.export("j", "out", con=sql)
    expected = dbaudit.outliers.mine(table, p=0.8, d=25, id="row key")
    assert dbaudit.verify("j", dbaudit.answer("out"), con=sql).result == expected


def test_sql_never_reuses_a_job_key(sql):
    sql.from_arrow(table_of(cloud(10))).create("points")
    keys = set()
    for _ in range(3):
        sql.execute("SELECT setseed(0.5)").fetchall()
        keys.add(sql.sql("SELECT key FROM dbaudit_plan_outliers('j', 'points', ['x0'], 0.8, 5)").fetchall()[0])
    assert len(keys) == 3


def leaves(node):
    yield from [node.indices] if node.lesser is None else [*leaves(node.lesser), *leaves(node.greater)]


def scipy_provider(folder):
    """Written from request.json alone. Equal rows are counted once, with their weight, to save time."""
    request, sent = opened(folder)
    points, inverse, weights = np.unique(
        matrix_of(sent, request["columns"]), axis=0, return_inverse=True, return_counts=True
    )
    enough, near = len(sent) - request["min_far"] + 1, np.zeros(len(points), np.int64)
    tiles = list(leaves(cKDTree(points, 400, balanced_tree=False).tree))
    low, high = (np.array([extreme(points[tile], axis=0) for tile in tiles]) for extreme in (np.min, np.max))
    for at, rows in enumerate(tiles):
        gaps = np.linalg.norm(np.maximum(np.maximum(low - high[at], low[at] - high), 0), axis=1)
        for other in np.argsort(gaps)[: np.count_nonzero(gaps <= request["d"])]:
            near[rows] += (cdist(points[rows], points[tiles[other]]) <= request["d"]) @ weights[tiles[other]]
            if not len(rows := rows[near[rows] < enough]):
                break
    return sent.filter(near[inverse] < enough)


@pytest.mark.parametrize("number", range(6))
def test_reference_jobs_round_trip(data, number):
    job = json.loads((data / "reference.json").read_text())["outliers"][number]
    expected = pyarrow.csv.read_csv(data / job["file"].replace(".parquet", ".outliers.csv"))["id"].to_pylist()
    dbaudit.outliers.outsource(data / job["file"], p=job["p"], d=job["d"], all_columns=True, job="job", output="out")
    for answer in (dbaudit.answer("out"), scipy_provider("out")):
        assert dbaudit.verify("job", answer).result["id"].to_pylist() == expected
