"""Outliers among real embeddings as unit vectors, beside their peers, on two threads with index building included.

The matrices are the token embeddings of two public models, which are downloaded once. A time marked ~ is scaled up from
a sample of the rows.
"""

import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from threadpoolctl import threadpool_limits

import dbaudit
from bench.harness import best_time, header, row, spawn, wanted
from bench.outlier_peers import THREADS, brute_scores, estimate, faiss_scores, wide_gemm
from dbaudit.runtime import threads

MODELS = {
    "MiniLM": ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "embeddings.word_embeddings.weight"),
    "GPT-2": ("openai-community/gpt2", "wte.weight"),
}
NEIGHBOURS, SHARES = (5, 10, 50), (0.001, 0.005, 0.02)


def unit_vectors(model, tensor):
    with safe_open(hf_hub_download(model, "model.safetensors"), "np") as weights:
        points = weights.get_tensor(tensor).astype(np.float32)
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def outliers(points, d, k):
    return dbaudit.outliers.mine(points, d=d, neighbours=k)["row"].to_numpy() - 1


def top(points, k, n):
    found = dbaudit.outliers.mine(points, top=n, neighbours=k)
    return found["row"].to_numpy() - 1, found["score"].to_numpy() ** 2


def compare(name, points, k):
    """Print a line for each share of outliers, and yield its two ratios."""
    scorers = [estimate(partial(peer, points, k), points) for peer in (faiss_scores, brute_scores)]
    for share in SHARES:
        ranking, (rows, scores) = best_time(partial(top, points, k, round(share * len(points)) + 1), budget=1.0)
        d = float(np.sqrt(scores[-2:]).mean())
        mining, found = best_time(partial(outliers, points, d, k), budget=1.0)
        assert np.array_equal(found, np.sort(rows[scores > d * d]))
        for _, sampled, theirs in scorers:
            clear = np.abs(theirs - d) > 1e-4  # the peers round in float32
            assert np.array_equal((theirs > d)[clear], np.isin(sampled, found)[clear])
        products, sampled, theirs = estimate(partial(wide_gemm, points, d, k + 1), points, budget=1.0)
        assert np.count_nonzero(theirs != np.isin(sampled, found)) <= 5  # by rounding
        ratios = products / mining, min(seconds for seconds, *_ in scorers) / ranking
        row(
            *(name, k, len(found), mining, f"{'~' * (len(sampled) < len(points))}{products:.3g}", f"{ratios[0]:.1f}x"),
            *(ranking, *(f"~{seconds:.3g}" for seconds, *_ in scorers), f"{ratios[1]:.0f}x"),
        )
        yield ratios


def memory(points):
    """The peak MB of a process that loads the matrix and runs the largest job under the cosine metric."""
    with tempfile.TemporaryDirectory() as place:
        np.save(path := Path(place, "points.npy"), points)
        job = f"top='{max(SHARES):%}', neighbours={max(NEIGHBOURS)}, metric='cosine'"
        return spawn(sys.executable, "-c", f"import dbaudit, numpy; dbaudit.outliers.mine(numpy.load('{path}'), {job})")


if __name__ == "__main__":
    header("Matrix", "k", "Outliers", "With d (s)", "GEMM", "Ratio", "Top (s)", "faiss", "scikit-learn", "Ratio")
    ratios, notes = [], []
    with threads.limit(THREADS), threadpool_limits(THREADS):
        for name in filter(wanted, MODELS):
            points = unit_vectors(*MODELS[name])
            for k in NEIGHBOURS:
                outliers(points[:5000], 1.0, k), top(points[:5000], k, 5)  # loads the kernels
                ratios += compare(name, points, k)
            notes.append(f"{name}: {points.nbytes / 1e6:.0f} MB of data, {memory(points):.0f} MB at the peak")
    with_d, ranked = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"\nGeometric means: {with_d:.1f}x with d, {ranked:.0f}x for the top rows", *notes, sep="\n")
