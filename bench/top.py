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
from dbaudit.outliers.kernels import groups
from dbaudit.outliers.kernels.index import Index
from dbaudit.outliers.kernels.top import scores, top
from dbaudit.runtime import threads

K, SHARE = 5, 0.005
PEERS = {"cKDTree": kd_tree_scores, "PyOD": pyod_scores, "faiss": faiss_scores}


def compare(name, points):
    n = round(SHARE * len(points))
    top(points, K, n)  # loads the kernels
    ours, _ = best_time(partial(top, points, K, n))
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
    points, starts = matrix(mixture(count * size, columns)), np.arange(count) * size
    one, (_, best) = best_time(partial(top, points, K, count))
    many, (_, bests) = best_time(partial(groups.top, points, starts, K, 1))
    row(columns, "top", one, many, f"{many / one:.2f}x")
    one, _ = best_time(lambda: Index(points, np.sqrt(best[-1]), len(points) - K).outliers())
    many, _ = best_time(partial(groups.outliers, points, starts, 0.999 * np.sqrt(bests), np.full(count, size - K)))
    row(columns, "with d", one, many, f"{many / one:.2f}x")


if __name__ == "__main__":
    with threads.limit(THREADS), threadpool_limits(THREADS):
        header("Table", "Rows found", "dbaudit (s)", *PEERS, "Ratio")
        if ratios := [compare(name, matrix(table)) for name, table, *_ in jobs(mixtures=())]:
            print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}x")
        if wanted("groups"):
            header("Columns", "Question", "One table of 1M rows (s)", "10,000 groups of 100", "Ratio")
            for columns in (3, 8):
                compare_groups(columns)
