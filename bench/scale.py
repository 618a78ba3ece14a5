"""A round trip on one and on ten million rows, as whole commands: seconds and peak memory."""

import contextlib
import tempfile

import numpy as np
import pyarrow as pa

import dbaudit
from bench import shapes
from bench.harness import header, measured, row, spawn, wanted
from bench.interfaces import BIN
from bench.outlier_jobs import mixture, radius


def outliers(rows):
    table = mixture(rows, 8, seed=9)
    return table, "outliers", ["--p", 0.999, "--d", radius(mixture(1_000_000, 8, seed=9), 0.999), "--all-columns"]


def long_form(size):
    return shapes.sales(size, seed=9), "itemsets", ["--min-support", 0.004]


def lists(size):
    table, *rest = long_form(size)
    starts = np.append(0, np.cumsum(np.bincount(table["basket"]))).astype(np.int32)
    return pa.table({"items": pa.ListArray.from_arrays(starts, table["item"].to_numpy().astype(np.int32))}), *rest


def main():
    header("Source", "Size", "Raw (MB)", "Allowed (MB)", "outsource", "answer", "verify")
    for name, make in {"points x 8": outliers, "baskets, long": long_form, "baskets, int32 lists": lists}.items():
        for size in (1_000_000, 10_000_000) * wanted(name):
            with tempfile.TemporaryDirectory() as place, contextlib.chdir(place):
                table, task, options = make(size)
                raw = (table.drop_columns("id") if task == "outliers" else table).nbytes / 1e6
                dbaudit.save(table, "t.parquet")
                del table
                commands = [
                    [task, "outsource", "t.parquet", *options, "--job", "j", "-o", "out"],
                    ["answer", "out", "-o", "answer.parquet"],
                    ["verify", "j", "answer.parquet", "-o", "result.parquet"],
                ]
                found = (measured(lambda words=words: spawn(BIN / "dbaudit", *words)) for words in commands)
                row(
                    name,
                    f"{size:,}",
                    f"{raw:,.0f}",
                    f"{4 * raw + 1000:,.0f}",
                    *(f"{s:.3g} / {m:,.0f}" for s, m in found),
                )


if __name__ == "__main__":
    main()
