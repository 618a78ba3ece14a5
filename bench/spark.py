"""The Spark engine on a local cluster of two executors: itemsets beside MLlib's FPGrowth, and outliers beside the
embedded engine."""

import contextlib
import os
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from pyspark.ml.fpm import FPGrowth
from pyspark.sql import SparkSession

import dbaudit
from bench.basket_jobs import baskets, short
from bench.harness import best_time, header, row, wanted
from bench.outlier_jobs import mixture, radius

JOBS = [
    ("retail.dat", 70),
    ("T10I4D100K.dat", 250),
    ("chess.dat", 1598),
    ("mushroom.dat", 600),
    ("connect.dat.gz", 55000),
]
timed = partial(best_time, runs=3, budget=20)


def mllib(frame, min_count, size):
    return FPGrowth(minSupport=(min_count - 0.5) / size).fit(frame).freqItemsets.toArrow()


def itemsets(spark):
    header("Baskets", "min_count", "Itemsets", "dbaudit (s)", "MLlib (s)", "Ratio")
    ratios = []
    for name, min_count in JOBS:
        if wanted(name):
            table = baskets(name)
            frame = spark.createDataFrame(table).selectExpr("array_distinct(items) AS items").repartition(2).cache()
            frame.count()
            ours, found = timed(partial(dbaudit.itemsets.mine, frame, min_count=min_count))
            theirs, expected = timed(partial(mllib, frame, min_count, len(table)))
            assert (len(found), np.sum(found["count"])) == (len(expected), np.sum(expected["freq"]))
            ratios.append(theirs / ours)
            row(short(name), min_count, f"{len(found):,}", ours, theirs, f"{ratios[-1]:.1f}x")
            frame.unpersist()
    if ratios:
        print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}x")


def outliers():
    header("Rows x 8", "Engine", "mine (s)", "check (s)", "outsource (s)", "verify (s)")
    for rows in (1_000_000, 4_000_000) * wanted("outliers"):
        table = mixture(rows, 8, seed=9)
        pq.write_table(table, source := Path(f"{rows}.parquet"), row_group_size=250_000)
        goal = {"p": 0.99, "d": radius(table, 0.99)}
        for engine in ("spark", "embedded")[: 2 if rows == 1_000_000 else 1]:
            job, options = f"{engine}{rows}", goal | {"engine": engine}
            mine, found = best_time(partial(dbaudit.outliers.mine, source, **options), 1)
            check, _ = best_time(partial(dbaudit.outliers.check, source, found, **options), 1)
            sending = partial(dbaudit.outliers.outsource, source, all_columns=True, job=job, output=job, **options)
            outsource, _ = best_time(sending, 1)
            answer = dbaudit.answer(job)
            verify, report = best_time(partial(dbaudit.verify, job, answer), 1)
            assert report.result == found
            row(f"{rows:,}", engine, mine, check, outsource, verify)


def main():
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "driver.host": "127.0.0.1",
        "driver.memory": "4g",
        "executor.memory": "4g",
        "ui.showConsoleProgress": "false",
    }
    builder = SparkSession.builder.master("local-cluster[2,1,4096]")
    builder = builder.config(map={f"spark.{name}": value for name, value in settings.items()})
    with builder.getOrCreate() as spark, tempfile.TemporaryDirectory() as place, contextlib.chdir(place):
        spark.sparkContext.setLogLevel("ERROR")
        itemsets(spark)
        dbaudit.outliers.mine(spark.createDataFrame(mixture(1000, 8)), p=0.9, d=4)  # loads the kernels
        outliers()


if __name__ == "__main__":
    main()
