"""Exact (p,d) outliers by other means, each on two threads. Each returns a function from probes to a mask."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.spatial import cKDTree
from sklearn.neighbors import BallTree
from threadpoolctl import threadpool_limits

THREADS = 2


def _in_threads(work, probes, size):
    with ThreadPoolExecutor(THREADS) as pool:
        return np.concatenate(list(pool.map(work, np.array_split(probes, -(-len(probes) // size)))))


def ball_tree(points, d, enough):
    tree = BallTree(points)
    return lambda probes: _in_threads(lambda part: tree.query_radius(part, d, count_only=True) < enough, probes, 250)


def kd_tree(points, d, enough):
    tree = cKDTree(points, balanced_tree=False)
    bound = np.nextafter(d, np.inf)
    return lambda probes: tree.query(probes, k=[enough], distance_upper_bound=bound, workers=THREADS)[0][:, 0] > d


def gemm(points, d, enough):
    """Blocks of probes against shuffled tiles, one matrix product each; a probe leaves once it has enough."""
    centre = np.round(points.mean(0))
    moved = points[np.random.default_rng(0).permutation(len(points))] - centre
    right = np.column_stack([-2 * moved, (moved**2).sum(1)])

    def block(probes):
        left = np.column_stack([probes - centre, np.ones(len(probes))])
        limit = d * d - (left[:, :-1] ** 2).sum(1)
        near, alive, start = np.zeros(len(probes), np.int64), np.arange(len(probes)), 0
        while len(alive) and start < len(right):
            stop = start + min((1 << 18) // len(alive), 60_000)
            close = right[start:stop] @ left[alive].T <= limit[alive]
            near[alive] += close.sum(0, dtype=np.uint16)
            alive, start = alive[near[alive] < enough], stop
        return near < enough

    def judge(probes):
        with threadpool_limits(1):
            return _in_threads(block, probes, 1024)

    return judge


PEERS = {"BallTree": ball_tree, "cKDTree": kd_tree, "GEMM": gemm}
