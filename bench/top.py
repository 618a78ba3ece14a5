"""The top 0.5% of rows by distance to the 5th neighbour, beside the peers, on two threads with index building included.

A time marked ~ is scaled up from a sample of the rows. A second table compares many small groups with one large table.
"""

import statistics
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from bench.harness import best_time, header, row, wanted
from bench.outlier_jobs import jobs, matrix, mixture
from bench.outlier_peers import THREADS, estimate, faiss_scores, kd_tree_scores, pyod_scores
from dbaudit.outliers import mine
from dbaudit.outliers.kernels.top import scores
from dbaudit.runtime import threads

K, SHARE = 5, 0.005
PEERS = {"cKDTree": kd_tree_scores, "PyOD": pyod_scores, "faiss": faiss_scores}


def compare(name, table):
    points = matrix(table)
    n = round(SHARE * len(points))
    mine(table, top=n)  # loads the kernels
    ours, _ = best_time(partial(mine, table, top=n, neighbours=K))
    times, cells = [], []
    for peer, build in PEERS.items():
        seconds, rows, theirs = estimate(partial(build, points, K), points)
        if peer == "cKDTree":
            assert np.allclose(theirs**2, scores(points, K, rows), rtol=1e-9, atol=0), f"{peer} disagrees on {name}"
        if seconds < 2:
            seconds, rows = best_time(lambda build=build: build(points, K)(points), budget=2.0)
        times.append(seconds)
        cells.append(f"{'~' * (len(rows) < len(points))}{seconds:.3g}")
    row(name, n, ours, *cells, f"{min(times) / ours:.1f}x")
    return min(times) / ours


def compare_groups(columns, count=10_000, size=100):
    """Each way finds about one row in a hundred."""
    table = mixture(count * size, columns)
    grouped = table.append_column("group", [np.random.default_rng(0).permutation(count * size) % count])
    one, best = best_time(partial(mine, table, top=count))
    many, bests = best_time(partial(mine, grouped, top=1, by="group"))
    row(columns, "top", one, many, f"{many / one:.2f}x")
    one, _ = best_time(partial(mine, table, d=best["score"][-1].as_py(), neighbours=K))
    many, _ = best_time(partial(mine, grouped, d=np.median(bests["score"]), neighbours=K, by="group"))
    row(columns, "with d", one, many, f"{many / one:.2f}x")
    one, _ = best_time(partial(mine, table, top=count, scale="robust"))
    many, _ = best_time(partial(mine, grouped, top=1, by="group", scale="robust"))
    row(columns, "top, scaled", one, many, f"{many / one:.2f}x")


if __name__ == "__main__":
    with threads.limit(THREADS), threadpool_limits(THREADS):
        header("Table", "Rows found", "dbaudit (s)", *PEERS, "Ratio")
        if ratios := [compare(name, table) for name, table, *_ in jobs(mixtures=())]:
            print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}x")
        if wanted("groups"):
            header("Columns", "Question", "One table of 1M rows (s)", "10,000 groups of 100", "Ratio")
            for columns in (3, 8):
                compare_groups(columns)
