"""Outliers by other means, each on two threads.

Each builds its index and returns a function of probes: to a mask of (p,d) outliers, or to k-th nearest distances.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.spatial import cKDTree
from sklearn.neighbors import BallTree, NearestNeighbors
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


def wide_gemm(points, d, enough):
    """The same in the points' own precision, for wide rows: all open probes share each tile, so products stay large."""
    others = points[np.random.default_rng(0).permutation(len(points))]
    halves = np.einsum("ij,ij->i", others, others)[:, None] / 2

    def share(probes):
        limits = (np.einsum("ij,ij->i", probes, probes) - d * d) / 2
        near, alive, start = np.zeros(len(probes), np.int64), np.arange(len(probes)), 0
        while len(alive) and start < len(others):
            stop = start + min(max(start // 2, 128), 2048)
            for some in np.array_split(alive, len(alive) // 1024 + 1):
                products = others[start:stop] @ probes[some].T
                products -= halves[start:stop]
                near[some] += (products >= limits[some]).sum(0, dtype=np.uint16)
            alive, start = alive[near[alive] < enough], stop
        return near < enough

    def judge(probes):
        with threadpool_limits(1):
            return _in_threads(share, probes, -(-len(probes) // THREADS))

    return judge


def kd_tree_scores(points, k):
    tree = cKDTree(points, balanced_tree=False)
    return lambda probes: tree.query(probes, k=[k + 1], workers=THREADS)[0][:, 0]


def faiss_scores(points, k):
    import faiss

    faiss.omp_set_num_threads(THREADS)
    index = faiss.IndexFlatL2(points.shape[1])
    index.add(np.asarray(points, np.float32))
    return lambda probes: np.sqrt(np.maximum(index.search(np.asarray(probes, np.float32), k + 1)[0][:, k], 0))


def brute_scores(points, k):
    model = NearestNeighbors(n_neighbors=k + 1, algorithm="brute", n_jobs=THREADS).fit(points)
    return lambda probes: model.kneighbors(probes)[0][:, k]


def pyod_scores(points, k):
    """The search that PyOD's KNN is set up with. Its own `fit` scores every row at once, which cannot be sampled."""
    from pyod.models.knn import KNN

    model = KNN(n_neighbors=k + 1, n_jobs=THREADS).fit(points[:100]).neigh_.fit(points)
    return lambda probes: model.kneighbors(probes)[0][:, k]


def estimate(build, points, budget=0.5):
    """The index's time, plus its time on random rows scaled to all of them; then those rows, and its answers.

    The sample grows until it takes `budget` seconds, so that the peer works in batches as large as it likes.
    """
    start = time.perf_counter()
    judge = build()
    built, order, size = time.perf_counter() - start, np.random.default_rng(0).permutation(len(points)), 2048
    while True:
        rows = order[:size]
        probes, start = points[rows], time.perf_counter()
        answers = judge(probes)
        spent = time.perf_counter() - start
        if spent >= budget or size >= len(points):
            return built + spent * len(points) / len(rows), rows, answers
        size *= 4


PEERS = {"BallTree": ball_tree, "cKDTree": kd_tree, "GEMM": gemm}
