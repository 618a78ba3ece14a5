"""Every search, whichever is chosen, gives exactly what the definition gives."""

import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbaudit import progress
from dbaudit.outliers.kernels import codes, groups, lists, sampling, top, trial, walks
from dbaudit.outliers.kernels.codes import Frame
from dbaudit.outliers.kernels.distances import ROUNDING
from dbaudit.outliers.kernels.index import Index

SHAPES = {
    "clusters": lambda rng, size: (
        rng.normal(size=size) + 2 * rng.normal(size=(5, size[1]))[rng.integers(5, size=size[0])]
    ),
    "ties": lambda rng, size: rng.integers(3, size=size),
    "duplicates": lambda rng, size: rng.normal(size=(size[0] // 6 + 1, size[1]))[
        rng.integers(size[0] // 6 + 1, size=size[0])
    ],
    "one point": lambda rng, size: np.ones(size),
    "huge offset": lambda rng, size: rng.normal(size=size) + 1e6 * rng.choice([1, 1e6]),
    "far clumps": lambda rng, size: rng.normal(size=size) + 1e4 * rng.integers(2, size=(size[0], 1)),
    "sentinels": lambda rng, size: np.where(
        rng.random(size) * size[1] < 0.1, rng.choice([1e30, 2e30, -1e12], size), rng.normal(size=size)
    ),
    "heavy tails": lambda rng, size: rng.standard_cauchy(size),
    "tiny": lambda rng, size: rng.normal(size=size) * 1e-30,
    "signs": lambda rng, size: rng.choice([-1, 1], (size[0], 1)) * (1 + 0.01 * rng.random(size)),
}


def squares_of(probes, points):
    total = np.zeros((len(probes), len(points)))
    for ours, theirs in zip(probes.T.astype(np.float64), points.T.astype(np.float64), strict=True):
        total += (ours[:, None] - theirs) ** 2
    return total


def scores_of(points, k, reference=None):
    squares = squares_of(points, points if reference is None else reference)
    if reference is None:
        np.fill_diagonal(squares, np.inf)
    return np.sort(squares, axis=1)[:, k - 1] if k <= squares.shape[1] else np.full(len(points), np.inf)


def top_of(scores, n):
    rows = np.argsort(-scores, kind="stable")[:n]
    return rows.tolist(), scores[rows].tolist()


def listed(result):
    return tuple(part.tolist() for part in result)


@st.composite
def tables(draw):
    """Points, more like them, a d that is some pair's distance, and a generator for other choices."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, more = rng.choice([1, 2, 7, 33, 150, 700], 2, p=[0.05, 0.05, 0.1, 0.2, 0.3, 0.3])
    values = SHAPES[rng.choice(list(SHAPES))](rng, (rows + more, rng.choice([1, 2, 3, 9, 35, 70])))
    values = values.astype(rng.choice([np.float32, np.float64]))
    near = np.sort(squares_of(values[:1], values)[0])
    return values[:rows], values[rows:], float(np.sqrt(near[int(len(near) * rng.random() ** 3)])) or 0.5, rng


@contextmanager
def searching_by(way, unit):
    """Overrule the trial, which would keep tables as small or as awkward as these away from the lists."""

    def frame_for(points, enough, d=None):
        return None if way == "tree" else Frame(points[0].astype(np.float64), unit, way == "16 bits")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trial, "frame_for", frame_for)
        yield


WAYS = pytest.mark.parametrize("way", ["tree", "8 bits", "16 bits"])


def embeddings(rows, columns=96, seed=0):
    rng = np.random.default_rng(seed)
    topics = rng.normal(size=(rows // 40, columns))
    points = topics[rng.integers(len(topics), size=rows)] + rng.normal(size=(rows, columns)) * rng.uniform(
        0.5, 1.5, (rows, 1)
    )
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


@WAYS
@settings(max_examples=150)
@given(tables())
def test_an_index_agrees_with_brute_force(way, table):
    points, probes, d, rng = table
    far = (squares_of(points, points) > d * d).sum(1)
    min_far, squares = max(int(rng.choice(far)), 1), squares_of(probes, points)
    scales = 1, 1 + ROUNDING, 1 - ROUNDING
    counts = np.column_stack([(squares > (d * scale) ** 2).sum(1) for scale in scales])
    with searching_by(way, d):
        index = Index(points, d, min_far)
    assert np.array_equal(index.outliers(), np.flatnonzero(far >= min_far))
    assert np.array_equal(index.outlying(probes), counts[:, 0] >= min_far)
    assert np.array_equal(index.far_counts(probes), counts)
    assert np.array_equal(index.far_counts(probes, min_far), np.maximum(counts, min_far))
    assert index.far_counts(probes[:0]).shape == (0, 3)


@WAYS
@settings(max_examples=200)
@given(tables())
def test_scores_and_top_rows_agree_with_brute_force(way, table):
    points, others, d, rng = table
    k, n, reference = (
        int(rng.choice([1, 2, 5, 40])),
        int(rng.choice([0, 1, 5, 90, 800])),
        [None, others][rng.integers(2)],
    )
    expected, rows = scores_of(points, k, reference), rng.integers(len(points), size=20)
    with searching_by(way, d):
        assert np.array_equal(top.scores(points, k, rows, reference), expected[rows])
        assert listed(top.top(points, k, n, reference)) == top_of(expected, n)


@pytest.mark.parametrize("fine", [False, True])
@settings(max_examples=60)
@given(tables())
def test_a_coded_row_is_within_its_stated_error(fine, table):
    points, _, d, _ = table
    moved = np.clip((points.astype(np.float64) - points[0]) / d, -1e9, 1e9)
    coded = codes.encode(points, Frame(points[0].astype(np.float64), d, fine))
    whole = coded.words.view(np.int16 if fine else np.int8).astype(np.float64)
    _, steps, errors = coded.facts.T
    assert np.all(np.linalg.norm(whole[:, : points.shape[1]] * steps[:, None] - moved, axis=1) <= errors)
    assert np.all((whole**2).sum(1) < 2**31)


@pytest.mark.parametrize("way", ["8 bits", "16 bits"])
def test_rows_whose_rounding_errors_all_point_one_way_are_still_counted_exactly(way):
    """The triangle inequality is tight here, so a band any narrower would fail."""
    top_code = 127 if way == "8 bits" else 32_767
    points = np.array([[0.0] * 40] + [[top_code] + [value] * 39 for value in (10.49, 20.51, 10.51, 20.49)])
    for d in np.sqrt(squares_of(points[1:], points[1:])[[0, 2], [1, 3]])[:, None] * [1 - 1e-7, 1 + 1e-7]:
        for each in d:
            with searching_by(way, 1.0):
                found = Index(points, each, 1).far_counts(points)[:, 0]
            assert np.array_equal(found, (squares_of(points, points) > each * each).sum(1))


@pytest.mark.parametrize("small", [0, 3000, 1 << 26])
@settings(max_examples=60)
@given(tables())
def test_each_group_is_a_table_of_its_own(small, table):
    points, others, d, rng = table
    count = rng.integers(1, 6)
    starts, firsts = (np.append(0, np.sort(rng.integers(len(each) + 1, size=count - 1))) for each in (points, others))
    reference = [None, (others, firsts)][rng.integers(2)]
    parts = np.split(points, starts[1:])
    among = np.split(others, firsts[1:]) if reference else [None] * count
    ds, ns, k = d * rng.choice([1, 1.5], count), rng.choice([0, 1, 4, 50], count), int(rng.choice([1, 5]))
    far, min_far, rows, scores = [], [], [], []
    for start, part, other, each, n in zip(starts, parts, among, ds, ns, strict=True):
        counts = (squares_of(part, part if other is None else other) > each * each).sum(1)
        min_far.append(max(rng.choice(counts), 1) if len(part) else 1)
        far += (start + np.flatnonzero(counts >= min_far[-1])).tolist()
        best = top_of(scores_of(part, k, other), n)
        rows, scores = rows + [start + row for row in best[0]], scores + best[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(groups, "_SMALL", small)
        assert groups.outliers(points, starts, ds, np.array(min_far), reference).tolist() == far
        assert listed(groups.top(points, starts, k, ns, reference)) == (rows, scores)


def test_embeddings_are_searched_by_lists_and_most_pairs_are_never_computed():
    points = embeddings(3000, 64)
    scores = scores_of(points, 5)
    d, labels = float(np.sqrt(np.quantile(scores, 0.99))), set()
    index = Index(points, d, len(points) - 5)
    with progress.listen(lambda label, done, total: labels.add(label)):
        outlying, work = index.settle(np.arange(len(points)))
        assert listed(top.top(points, 5, 30)) == top_of(scores, 30)
    assert isinstance(index.search, lists.Search)
    assert np.array_equal(outlying, scores[index.rows] > d * d)
    assert work.mean() < len(points) / 10
    assert labels == {"Counting neighbours", "Scoring rows"}


def test_wide_rows_that_vary_in_few_columns_or_mostly_repeat_keep_the_tree():
    repeats = embeddings(3000)
    repeats[:2000] = repeats[0]
    assert isinstance(Index(repeats, 1.0, 2990).search, walks.Search)
    points = np.random.default_rng(0).normal(size=(3000, 64)) * np.append([100, 100], np.ones(62))
    assert isinstance(Index(points, 20.0, 2990).search, walks.Search)


@WAYS
def test_long_lists_and_crowds_of_probes_are_cut_into_pieces(way, monkeypatch):
    monkeypatch.setattr(lists, "_KEYS", 1 << 15)
    points = np.random.default_rng(0).normal(size=(6000, 3)).astype(np.float32)
    points[:4500] = 1 + points[:4500] / 50
    with searching_by(way, 0.05):
        found = Index(points, 0.05, 1).far_counts(points)[::7, 0]
    assert np.array_equal(found, (squares_of(points[::7], points) > 0.05 * 0.05).sum(1))


@WAYS
def test_a_sample_of_float32_rows_bounds_the_near_rows_that_were_drawn(way, monkeypatch):
    monkeypatch.setattr(sampling, "LONG_STRETCH", 256)
    points = embeddings(1100, 40)
    with searching_by(way, 1.3):
        index = Index(points, 1.3, 900)
    sample, bounds = sampling.Sample(index, 0.1, np.random.default_rng(0)), np.zeros((len(points), 3), np.int64)
    for look in range(len(sample.ends) - 1):
        sample.confirms(look, np.arange(len(points)), np.zeros(len(points), np.bool_), bounds)
        squares = squares_of(points[index.rows], points[sample.seen])
        chain = (
            (squares <= 1.25**2).sum(1),
            bounds[:, 0],
            (squares <= 1.3 * 1.3).sum(1),
            bounds[:, 1],
            (squares <= 1.35**2).sum(1),
        )
        assert np.all(np.diff(chain, axis=0) >= 0)


def test_a_ring_of_similar_rows_cannot_hide_from_a_reference():
    points = embeddings(2100)
    today, reference = points[:100].copy(), points[100:]
    today[:10] = 2 + points[:10] / 100
    assert set(top.top(today, 5, 10)[0]).isdisjoint(range(10))
    assert set(top.top(today, 5, 10, reference)[0]) == set(range(10))


PRODUCTS = """
import numba, numpy as np
from dbaudit.outliers.kernels import vectors
rng = np.random.default_rng(0)
for kind, multiply, most in (np.int8, vectors.multiply_bytes, 127), (np.int16, vectors.multiply_shorts, 7000):
    rows, probes = (rng.integers(-most, most + 1, (size, 36)).astype(kind) for size in (32, 20))
    bias = vectors.BYTE_BIAS if kind is np.int8 else 0
    tile = (rows.astype(np.int64) + bias).astype(kind).view(np.int32).T.copy()
    picks, dots = rng.integers(20, size=8), np.empty((8, 32), np.int32)
    numba.njit(lambda a, b, c, d: multiply(a, b, c, d))(tile, probes.view(np.int32), picks, dots)
    assert np.array_equal(dots, probes[picks].astype(np.int64) @ (rows.T.astype(np.int64) + bias))
"""


@pytest.mark.parametrize("features", ["", "+avx2", "+avx2,+avxvnni", "+avx2,+avx512bw", "+neon,+dotprod"])
def test_dot_products_are_the_same_on_a_processor_with_fewer_instructions(features):
    from llvmlite.binding import get_host_cpu_features

    if not all(get_host_cpu_features().get(name[1:]) for name in features.split(",") if name):
        pytest.skip("this processor cannot run them")
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", PRODUCTS], env=environment, check=True)


def test_a_sample_that_holds_all_the_top_rows_does_not_lose_the_next_ones():
    """The guessed cut is then too high. The sample is seeded, so the lonely rows can be put right where it looks."""
    rng = np.random.default_rng(1)
    points = rng.normal(size=(1600, 2))
    points[np.random.default_rng(0).choice(1600, 100, replace=False)[:30]] = 1000 * rng.normal(size=(30, 2))
    assert listed(top.top(points, 3, 40)) == top_of(scores_of(points, 3), 40)
