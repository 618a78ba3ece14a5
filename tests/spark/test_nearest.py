"""A block's nearest rows, which need no cluster."""

import numpy as np
import pytest

from dbaudit.spark import nearest


@pytest.mark.parametrize(("rows", "k"), [(3000, 1), (3000, 7), (3000, 700), (5, 7), (0, 2)])
def test_a_block_gives_its_k_smallest_squares(rows, k):
    rng = np.random.default_rng(0)
    points, probes = (rng.integers(-20, 20, (size, 3)).astype(float) for size in (rows, 300))
    squares = np.hstack([((probes[:, None] - points) ** 2).sum(axis=2), np.full((300, k), np.inf)])
    assert np.array_equal(np.sort(nearest.squares(points, probes, k)), np.sort(squares)[:, :k])
