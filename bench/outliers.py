"""Outlier mining beside its peers, Arrow table in and out, with index building included."""

import math
import statistics
import time
from fractions import Fraction

import numpy as np

import dbaudit
from bench.harness import best_time, header, row
from bench.outlier_jobs import jobs, matrix
from bench.outlier_peers import PEERS


def estimate(peer, points, d, enough):
    """Its index's time, plus its time on a random few rows scaled to all of them."""
    start = time.perf_counter()
    judge = peer(points, d, enough)
    built = time.perf_counter()
    probes = points[np.random.default_rng(0).permutation(len(points))[:2048]]
    judge(probes)
    return built - start + (time.perf_counter() - built) * len(points) / len(probes)


def compare(name, table, p, d):
    enough = len(table) - math.ceil(Fraction(str(p)) * len(table)) + 1

    def by(peer):
        points = matrix(table)
        return table.filter(PEERS[peer](points, d, enough)(points))

    ours, found = best_time(lambda: dbaudit.outliers.mine(table, p=p, d=d))
    times = {peer: estimate(PEERS[peer], matrix(table), d, enough) for peer in PEERS}
    contenders = [peer for peer in PEERS if times[peer] <= 1.5 * min(times.values())]
    for peer in contenders:
        times[peer], theirs = best_time(lambda peer=peer: by(peer))
        assert theirs["id"] == found["id"], f"{peer} disagrees on {name}"
    ratio = min(times[peer] for peer in contenders) / ours
    cells = [times[peer] if peer in contenders else f"~{times[peer]:.3g}" for peer in PEERS]
    row(name, f"{p}, {d:g}", len(found), ours, *cells, f"{ratio:.1f}x")
    return ratio


if __name__ == "__main__":
    header("Table", "p, d", "Outliers", "dbaudit (s)", *PEERS, "Ratio")
    print(f"\nGeometric mean: {statistics.geometric_mean([compare(*job) for job in jobs()]):.1f}x")
