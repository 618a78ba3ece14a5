"""The Spark engine, on a real cluster of two executors, against the embedded one."""

import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import READINGS, ROOT, SALES, as_dict, cloud, report_of, rule_set, table_of, totals

import dbaudit
from dbaudit.io import sources

pytestmark = [pytest.mark.xdist_group("spark"), pytest.mark.filterwarnings("ignore:PySpark does not yet")]

MASTER = "local-cluster[2,1,1024]"
POINTS = {"p": 0.8, "d": 25}


@pytest.fixture(scope="module")
def spark():
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java 17 or later, and there is none")
    from pyspark.sql import SparkSession

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {"driver.host": "127.0.0.1", "ui.enabled": "false", "ui.showConsoleProgress": "false"}
    builder = SparkSession.builder.master(MASTER).config(map={f"spark.{k}": v for k, v in settings.items()})
    with builder.getOrCreate() as session, pytest.MonkeyPatch.context() as patch:
        patch.setattr("dbaudit.spark.baskets.FEWEST_ENTRIES", 1)  # so that small tables are split too
        yield session


def skewed(table, folder="parts"):
    """Parquet parts of which one is empty, one has a single row, and one has most."""
    Path(folder).mkdir()
    for number, part in enumerate((table[:0], table[:1], table[1:-40], table[-40:])):
        pq.write_table(part, f"{folder}/{number}.parquet")
    return Path(folder).absolute()


def test_outliers_of_a_dataframe_with_empty_and_skewed_partitions(spark):
    table = table_of(cloud(3000))
    frame = spark.createDataFrame(table).selectExpr("*", "if(id % 50 = 0, 2, 0) AS place")
    frame = frame.repartitionById(4, frame["place"]).drop("place")
    expected = dbaudit.outliers.mine(table, **POINTS)
    assert dbaudit.outliers.mine(frame, **POINTS).sort_by("id").to_pylist() == expected.to_pylist()
    wrong = {"id": [*expected["id"].to_pylist()[2:], min(set(range(1, 99)) - set(expected["id"].to_pylist())), 9999]}
    report = report_of(dbaudit.outliers.check, frame, pa.table(wrong), **POINTS)
    assert totals(report) == {"missing_outlier": 2, "false_outlier": 1, "unknown_id": 1}


def test_small_batches_and_a_deep_sum_change_nothing(spark, monkeypatch):
    from dbaudit.spark import blocks, counting

    table = table_of(cloud(1500))
    monkeypatch.setattr(counting, "CELLS", 1800)
    monkeypatch.setattr(blocks, "FAN_IN", 2)
    assert dbaudit.outliers.mine(skewed(table), engine="spark", **POINTS) == dbaudit.outliers.mine(table, **POINTS)


def test_features_gaps_and_explanations(spark):
    rng = np.random.default_rng(0)
    values = rng.standard_t(3, (900, 2)) * [1, 500]
    values[rng.random(values.shape) < 0.03] = np.nan
    options = {"row_numbers": True, "where": "id % 7 > 0", "features": "third=id % 3", "keep": "id", "explain": True}
    options |= {"scale": "robust", "nulls": "median", "neighbours": 9, "d": 1}
    found, summary = dbaudit.outliers.survey(skewed(table_of(values)), engine="spark", **options)
    expected = dbaudit.outliers.survey(table_of(values), **options)
    assert (repr(found.to_pylist()), summary) == (repr(expected[0].to_pylist()), expected[1])


def test_an_outlier_job_with_its_snapshot_as_parquet(spark, cli):
    table = table_of(cloud(3000))
    task = ("--p", 0.8, "--d", 25, "--all-columns", "--tolerance", 0.2, "--engine", "spark", "--master", MASTER)
    told = json.loads(cli("outliers", "outsource", skewed(table), *task, "--job", "j", "-o", "out", "--json").stdout)
    tags = pq.read_table("out/data.parquet")["tag"].to_pylist()
    assert (tags, len(tags)) == (sorted(tags), 3042)
    assert set(sources.read("audits.duckdb", "dbaudit_rows")["kind"].to_pylist()) == {"far", "near"}

    answer, expected = dbaudit.answer("out", engine="spark"), dbaudit.outliers.mine(table, **POINTS)
    assert answer == dbaudit.answer("out")
    assert dbaudit.verify("j", answer, engine="embedded").result == expected
    report = report_of(dbaudit.verify, "j", answer[3:], repair=True)
    assert (sum(totals(report).values()), report.result) == (3, expected)
    dbaudit.jobs.prune("0d")
    assert not Path(told["snapshot"]).exists()


def shops(rows=400):
    """Whole numbers, which tie, in shops that span the parts. One shop is too small to judge, and one has no name."""
    rng = np.random.default_rng(1)
    x, y = rng.standard_t(3, (2, rows)).round(1) * 10
    shop = rng.choice(["north", "south", "east", None], rows).tolist()
    shop[5] = shop[-5] = "kiosk"
    columns = {"id": rng.permutation(rows), "x": x.round(), "y": y.round(), "shop": shop, "old": rng.random(rows) < 0.6}
    columns |= {"lat": rng.normal(50, 3, rows), "lon": rng.normal(0, 9, rows), "gappy": np.where(x > 25, np.nan, y)}
    vectors = list(rng.normal(1, 1, (rows, 6)).astype(np.float32))
    return pa.table(columns | {"vector": vectors, "lacking": [None, *vectors[1:]], "rare": np.where(x > 45, x, 0)})


def rounded(table):
    """Sums over blocks round otherwise than one sum does."""
    return [{k: f"{v:.9g}" if isinstance(v, float) else v for k, v in row.items()} for row in table.to_pylist()]


XY, OLD = {"columns": ["x", "y"]}, {"reference_where": "old", "where": "NOT old"}
QUESTIONS = {
    "cosine": {"columns": "lacking", "nulls": "median", "metric": "cosine", "neighbours": 4, "d": 0.15},
    "top-haversine": {"columns": ["lat", "lon"], "metric": "haversine", "top": "3%"},
    "top-of-equal-rows": {"columns": "rare", "top": 20, "neighbours": 1},
    "reference-categories": OLD | {"columns": "vector", "categories": "shop", "p": 0.95, "d": 2.5},
    "by": {"columns": ["x", "gappy"], "by": ["shop", "old"], "nulls": "drop", "neighbours": 3, "d": 12},
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_question_is_answered_as_on_one_machine(spark, question):
    table, options = shops(), QUESTIONS[question] | {"explain": not question.startswith("top")}
    found, summary = dbaudit.outliers.survey(skewed(table), engine="spark", **options)
    expected, told = dbaudit.outliers.survey(table, **options)
    assert 2 < len(found) < 100
    assert rounded(found) == rounded(expected)
    assert (summary["shares"], summary["not_audited"]) == (told["shares"], told["not_audited"])


def test_the_top_rows_of_groups_against_a_reference_are_checked_and_outsourced(spark):
    table, options = shops(), OLD | XY | {"by": "shop", "top": 3, "scale": "robust"}
    frame, expected = spark.createDataFrame(table).coalesce(2), dbaudit.outliers.mine(table, **options)
    wrong = pa.table({"id": [*expected["id"].to_pylist()[2:], *table["id"].to_pylist()[10:14], 9999]})
    on_spark, embedded = (report_of(dbaudit.outliers.check, source, wrong, **options) for source in (frame, table))
    assert on_spark.findings == embedded.findings != ()

    dbaudit.outliers.outsource(frame, job="j", output="out", **options)
    assert not len(sources.read("audits.duckdb", "dbaudit_rows"))
    answer = dbaudit.answer("out", engine="spark")
    assert answer == dbaudit.answer("out")
    on_spark, embedded = (report_of(dbaudit.verify, "j", answer[1:], repair=True, engine=e) for e in (None, "embedded"))
    assert on_spark.findings == embedded.findings != ()
    assert rounded(on_spark.result) == rounded(embedded.result) == rounded(expected)


def test_a_group_too_large_for_one_block_is_refused(spark, monkeypatch):
    monkeypatch.setattr("dbaudit.spark.spaces.LARGEST_GROUP", 1000)
    with pytest.raises(dbaudit.InputError, match="must fit in"):
        dbaudit.outliers.mine(skewed(shops()), engine="spark", by="old", top=3, **XY)


def test_a_parquet_snapshot_of_format_1_is_verified(spark):
    with tarfile.open(ROOT / "fixtures" / "format1.tar.gz") as archive:
        archive.extractall(filter="data")
    report = dbaudit.verify("parquet-snapshot", "duckdb/parquet-snapshot.csv", source="snapshots", engine="spark")
    expected = dbaudit.outliers.mine(READINGS, p=0.9, d=5, columns=["x", "y"], keep="site")
    assert sorted(report.result.to_pylist(), key=str) == sorted(expected.to_pylist(), key=str)


@pytest.mark.parametrize(("change", "cause"), [("id", "the id 1 is used by 2 rows"), ("x0", "NULL in row 300")])
def test_bad_input_is_named_as_on_one_machine(spark, change, cause):
    columns = table_of(cloud(300)).to_pydict()
    columns[change][-1] = 1 if change == "id" else None
    with pytest.raises(dbaudit.InputError, match=cause):
        dbaudit.outliers.mine(skewed(pa.table(columns)), engine="spark", **POINTS)


@pytest.mark.parametrize("options", [{"where": "x0 > avg(x0) OVER ()"}, {"query": "FROM source"}])
def test_what_a_block_cannot_do_alone_is_refused(spark, options):
    with pytest.raises(dbaudit.InputError, match="in a DataFrame first"):
        dbaudit.outliers.mine(skewed(table_of(cloud(99))), engine="spark", **POINTS, **options)


def test_itemsets_and_rules_of_baskets_that_span_partitions(spark):
    table = duckdb.sql(f"SELECT *, upper(item) AS name FROM '{SALES}' ORDER BY item").to_arrow_table()
    parts, options = skewed(table), {"min_count": 32, "ignore_items": "tea", "label": "name"}
    for goal in ({"kind": "maximal"}, {"min_count": 3, "kind": "closed"}):
        found, expected = (dbaudit.itemsets.mine(parts, engine=e, **options | goal) for e in ("spark", "embedded"))
        assert sorted(found.to_pylist(), key=str) == sorted(expected.to_pylist(), key=str)
    rules = {"min_count": 32, "min_confidence": 0.5}
    assert rule_set(dbaudit.rules.mine(spark.read.parquet(str(parts)), **rules)) == rule_set(
        dbaudit.rules.mine(table, **rules)
    )


def test_a_check_counts_only_the_claim_and_its_border(spark, monkeypatch):
    from dbaudit.spark.baskets import BasketsOnSpark

    passes, count = [], BasketsOnSpark.count
    monkeypatch.setattr(
        BasketsOnSpark, "count", lambda self, itemsets: passes.append(itemsets.size) or count(self, itemsets)
    )
    table = duckdb.sql(f"FROM '{SALES}'").to_arrow_table()
    parts, right = skewed(table), dbaudit.itemsets.mine(table, min_count=32)
    assert dbaudit.itemsets.check(parts, right, min_count=32, engine="spark").accepted
    assert len([size for size in passes if size]) == 1
    singles = [row for row in right.to_pylist() if len(row["items"]) == 1]
    wrong = pa.Table.from_pylist([*singles, {"items": ["jam", "soap"], "count": 40, "support": 0.1}])
    found, expected = (
        report_of(dbaudit.itemsets.check, parts, wrong, min_count=32, engine=e) for e in ("spark", "embedded")
    )
    assert found.findings == expected.findings != ()


def test_stock_mllib_answers_a_masked_job(spark):
    from pyspark.ml.fpm import FPGrowth

    frame = spark.read.csv(str(SALES), header=True)
    dbaudit.itemsets.outsource(frame, min_count=32, k=3, job="j", output="out")
    request = json.loads(Path("out/request.json").read_text())
    miner = FPGrowth(minSupport=(request["min_count"] - 0.5) / request["rows"])
    model = miner.fit(spark.read.parquet(str(Path("out/data.parquet").absolute())))
    model.freqItemsets.write.parquet(str(Path("answer").absolute()))
    expected = as_dict(dbaudit.itemsets.mine(SALES, min_count=32))
    assert as_dict(dbaudit.verify("j", "answer").result) == expected
    assert as_dict(dbaudit.verify("j", dbaudit.answer("out", engine="spark"), engine="embedded").result) == expected
