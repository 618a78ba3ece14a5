"""Folders, Python objects and time zones as sources."""

import datetime
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from samples import as_dict, opened

import dbaudit

BASKETS = [["a", "b"], ["a"], ["a", "b"]]
LONG = {"basket": [1, 1, 2, 3, 3], "item": list("abaab")}
FLAGS = pd.DataFrame({"a": [True] * 3, "b": [True, False, True]})
POINTS = [[0, 0], [0, 0.5], [9, 9]]
GOAL = {"neighbours": 1, "d": 1}


@pytest.mark.parametrize(
    "source",
    [
        BASKETS,
        list(map(set, BASKETS)),
        tuple(map(tuple, BASKETS)),
        pd.Series(BASKETS),
        pd.Series(["a,b", "a", "a,b"]),
        pl.Series(BASKETS),
        pa.array(BASKETS),
        LONG,
        pd.DataFrame(LONG).to_dict("records"),
        pl.LazyFrame(LONG),
        pl.DataFrame(LONG).cast({"item": pl.Categorical}),
        pl.DataFrame({"items": BASKETS}).cast(pl.List(pl.Categorical)),
        pd.DataFrame(LONG).astype("category"),
        pd.DataFrame(LONG).set_index("basket"),
        FLAGS,
        FLAGS.astype(pd.SparseDtype(bool, False)),
    ],
    ids=lambda source: type(source).__name__,
)
def test_baskets_as_python_users_hold_them(source):
    assert as_dict(dbaudit.itemsets.mine(source, min_count=2)) == {("a",): 3, ("b",): 2, ("a", "b"): 2}


@pytest.mark.parametrize(
    "source",
    [
        POINTS,
        np.array(POINTS),
        np.array(POINTS, np.float16),
        np.asfortranarray(POINTS, ">f8"),
        scipy.sparse.csr_array(POINTS),
        pd.Series([0, 0, 9]),
        np.array([0, 0, 9]),
        pd.DataFrame(POINTS),
    ],
    ids=lambda source: type(source).__name__,
)
def test_points_as_python_users_hold_them(source):
    assert dbaudit.outliers.mine(source, row_numbers=True, **GOAL)["row"].to_pylist() == [3]


def test_the_rows_of_a_matrix_go_by_their_numbers():
    assert dbaudit.outliers.mine(np.array(POINTS), **GOAL).to_pylist() == [{"row": 3, "column1": 9, "column2": 9}]


@pytest.mark.parametrize("answer", [[30], {30}, np.array([30]), pd.Series([30]), pl.Series([30]), range(30, 31)])
def test_a_list_of_ids_is_an_answer(answer):
    assert dbaudit.outliers.check({"id": [10, 20, 30], "x": [0, 0, 9]}, answer, **GOAL).accepted


@pytest.mark.parametrize("source", [None, 7, object(), [[1, 2], [3]], np.zeros((2, 2, 2)), [{"x": 1}, {"x": "a"}]])
def test_what_is_no_table_is_an_input_error(source):
    with pytest.raises(dbaudit.InputError, match="cannot read this"):
        dbaudit.outliers.mine(source, **GOAL)


@pytest.mark.parametrize("saved", [False, True])
def test_a_pandas_index_is_not_mined_and_does_not_leave(saved):
    frame = pd.DataFrame({"customer_no": [700123, 700555, 700999], "x": [0, 0, 9]}).set_index("customer_no")
    frame.to_parquet("a.parquet")
    source = "a.parquet" if saved else frame
    dbaudit.outliers.outsource(source, all_columns=True, row_numbers=True, job="j", output="out", **GOAL)
    assert opened("out")[1].num_columns == 2
    assert not any(b"customer" in path.read_bytes() for path in Path("out").iterdir())
    assert dbaudit.outliers.mine(source, id="customer_no", **GOAL).to_pylist() == [{"customer_no": 700999, "x": 9}]


def test_sparks_timestamps_do_not_wrap_around():
    ends = [datetime.datetime(2026, 1, 1), datetime.datetime(2026, 1, 1), datetime.datetime(9999, 12, 31)]
    table = pa.table({"id": [1, 2, 3], "x": [0, 0, 9], "until": ends})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert dbaudit.outliers.mine("a.parquet", keep="until", **GOAL)["until"].to_pylist() == ends[2:]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_partitioned_folder_has_its_partition_columns(kind):
    rows = "FROM (VALUES (1, 'a/b', 1, 'x'), (1, 'a/b', 1, 'y'), (2, NULL, 1, 'x')) t(store, town, basket, item)"
    duckdb.execute(f"COPY ({rows}) TO 'sales' (FORMAT {kind}, PARTITION_BY (store, town))")
    assert as_dict(dbaudit.itemsets.mine("sales", basket=["store", "basket"], min_count=2)) == {("x",): 2}
    assert as_dict(dbaudit.itemsets.mine("sales", where="town IS NULL AND store > 1", min_count=1)) == {("x",): 1}
    assert len(dbaudit.itemsets.mine("sales", where="town = 'a/b'", min_count=1)) == 3


@pytest.mark.parametrize(
    ("log", "product"),
    [("_delta_log/0.json", "Delta"), (".hoodie/a", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
@pytest.mark.parametrize("given", ["t", "t/data/day=1"])
def test_a_table_with_a_log_of_deletions_is_refused_by_name(log, product, given):
    Path("t/data/day=1").mkdir(parents=True)
    pq.write_table(pa.table(LONG), "t/data/day=1/part-0.parquet")
    Path("t", log).parent.mkdir()
    Path("t", log).write_text("{}")
    with pytest.raises(dbaudit.InputError, match=product):
        dbaudit.itemsets.mine(given, min_count=1)


@pytest.mark.parametrize("way", ["table", "relation", "query", "frame", "offset"])
def test_expressions_use_the_callers_time_zone(way):
    con = duckdb.connect()
    con.execute("SET TimeZone = 'Asia/Tokyo'")
    con.execute(
        "CREATE TABLE t AS SELECT range AS id, range // 2 AS x, '2026-03-02 03:00'::TIMESTAMPTZ AS at FROM range(3)"
    )
    source, options = {
        "table": ("t", {"con": con}),
        "relation": (con.table("t"), {}),
        "query": (None, {"con": con, "query": "FROM t"}),
        "frame": (con.table("t").df(), {}),
        "offset": (con.table("t").df().assign(at=pd.Timestamp("2026-03-02 03:00+09:00")), {}),
    }[way]
    options |= {"columns": "x", "features": {"hour": 'hour("at")'}, "where": 'day("at") = 2'}
    assert dbaudit.outliers.mine(source, neighbours=1, d=0.5, **options)["hour"].to_pylist() == [3]


def test_numpy_integers_may_name_items():
    source = pa.table({"items": [[1, 2], [1, 3]] * 5})
    options = {"ignore_items": [np.int64(3)], "min_count": np.int64(2)}
    dbaudit.itemsets.outsource(source, job="j", output="out", snapshot=False, **options)
    assert as_dict(dbaudit.verify("j", dbaudit.answer("out"), source=source).result) == {(1,): 10, (2,): 5, (1, 2): 5}
