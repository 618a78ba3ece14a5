"""Whole processes with a warm cache, beside the scripts they replace; and the first run's compilation."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.harness import best_time, data_folder, header, row

SKLEARN = """
import sys, numpy as np, pandas as pd
from sklearn.metrics import pairwise_distances_chunked
table = pd.read_parquet(sys.argv[1]).set_index("id")
far = np.concatenate(list(pairwise_distances_chunked(table.to_numpy(float), reduce_func=lambda x, _: (x > 15).sum(1))))
assert set(table.index[far >= 0.8 * len(table)]) == set(pd.read_csv(sys.argv[2])["id"])
"""
MLXTEND = """
import csv, sys, pandas as pd
from mlxtend.frequent_patterns import fpgrowth
from mlxtend.preprocessing import TransactionEncoder
encoder = TransactionEncoder()
frame = pd.DataFrame(encoder.fit_transform(list(csv.reader(open(sys.argv[1])))), columns=encoder.columns_)
fpgrowth(frame, 0.01, use_colnames=True).to_csv(sys.stdout)
"""


def seconds(*command, runs=7, **environment):
    def run():
        subprocess.run(
            [sys.executable, *map(str, command)], check=True, capture_output=True, env=os.environ | environment
        )

    return best_time(run, runs, budget=10)[0]


if __name__ == "__main__":
    letter, ids, groceries = (
        data_folder() / name for name in ("letter.parquet", "letter.outliers.csv", "groceries.csv")
    )
    baskets = [groceries, "--format", "baskets", "--min-support", 0.01]
    header("Command", "First run (s)", "Warm (s)", "Script (s)", "Ratio")
    with tempfile.TemporaryDirectory() as place:
        Path(place, "secrets.txt").write_text("yogurt => whole milk")
        hiding = ["--sensitive", f"{place}/secrets.txt", "--min-confidence", 0.3, "-o", f"{place}/out.csv", "--force"]
        points = [letter, "--p", 0.8, "--d", 15, "--all-columns"]
        job, answer, ledger = f"{place}/job", f"{place}/answer.parquet", ["--db", f"{place}/audits.duckdb"]
        seconds("-m", "dbaudit", "outliers", "outsource", *points, "--job", "job", "-o", job, *ledger, runs=1)
        for number, (command, script) in enumerate([
            (["outliers", "check", letter, ids, "--p", 0.8, "--d", 15], [SKLEARN, letter, ids]),
            (["itemsets", "mine", *baskets], [MLXTEND, groceries]),
            (["answer", job, "-o", answer, "--force"], None),
            (["verify", "job", answer, *ledger], None),
            (["rules", "hide", *baskets, *hiding], None),
        ]):  # fmt: skip
            first, warm = (
                seconds("-m", "dbaudit", *command, runs=n, NUMBA_CACHE_DIR=f"{place}/{number}") for n in (1, 7)
            )
            theirs = script and seconds("-c", *script)
            name = command[0] if command[0] in ("answer", "verify") else " ".join(command[:2])
            row(f"`{name}`", first, warm, theirs or "", f"{theirs / warm:.1f}x" if script else "")
