"""Generated tables of awkward shapes, each with thresholds that give a result of a usable size."""

import numpy as np
import pyarrow as pa

from bench.outlier_jobs import mixture, radius


def _table(points):
    return pa.table({"id": np.arange(1, len(points) + 1)} | {f"x{j}": x.copy() for j, x in enumerate(points.T)})


def _duplicates(rows, rng):
    return _table(rng.normal(size=(2000, 8)).round(1)[np.minimum(rng.zipf(1.3, rows), rng.integers(1, 2001, rows)) - 1])


# name: (the table for so many rows, p, the share of outliers)
POINTS = {
    "clusters": (lambda rows, rng: mixture(rows, 8, seed=5), 0.99, 0.005),
    "duplicates": (_duplicates, 0.99, 0.005),
    "uniform": (lambda rows, rng: _table(rng.random((rows, 8))), 0.99, 0.005),
    "heavy tails": (lambda rows, rng: _table(rng.standard_cauchy((rows, 8))), 0.99, 0.005),
    "1 column": (lambda rows, rng: _table(rng.normal(size=(rows, 1))), 0.99, 0.005),
    "300 columns": (lambda rows, rng: mixture(rows // 10, 300, seed=5), 0.99, 0.005),
    "p = 0.5": (lambda rows, rng: mixture(rows, 8, seed=5), 0.5, 0.005),
    "p = 0.9999": (lambda rows, rng: mixture(rows, 8, seed=5), 0.9999, 0.005),
    "half outlying": (lambda rows, rng: mixture(rows, 8, seed=5), 0.99, 0.5),
}


def points(shape, rows):
    make, p, share = POINTS[shape]
    table = make(rows, np.random.default_rng(5))
    return table, {"p": p, "d": radius(table, p, share)}


def sales(size, items=1000, length=10, seed=5):
    """Long form. Half of the entries follow Zipf's law, and the others come in bundles of three."""
    rng = np.random.default_rng(seed)
    weights = 1 / (np.arange(items) + 10)
    loose = np.repeat(np.arange(size), 1 + rng.poisson(length / 2 - 1, size))
    bundled = np.repeat(np.arange(size), rng.poisson(length / 6, size))
    bundles = rng.integers(items, size=(items // 5, 3))[(rng.random(len(bundled)) ** 2 * (items // 5)).astype(int)]
    basket = np.concatenate([loose, np.repeat(bundled, 3)])
    item = np.concatenate([rng.choice(items, len(loose), p=weights / weights.sum()), bundles.ravel()])
    order = np.argsort(basket, kind="stable")
    return pa.table({"basket": basket[order], "item": item[order]})


def _repeated(size):
    kinds = sales(500)
    copies = size // 500
    basket = (kinds["basket"].to_numpy() + 500 * np.arange(copies)[:, None]).ravel()
    return pa.table({"basket": basket, "item": np.tile(kinds["item"].to_numpy(), copies)})


def _uniform(size):
    table = sales(size)
    loose = np.random.default_rng(5).integers(1000, size=len(table))
    return table.set_column(1, "item", [np.where(table["item"].to_numpy() % 10 == 0, table["item"].to_numpy(), loose)])


def _texts(size):
    table = sales(size)
    names = pa.array([f"{'a long product description, ' * 4}number {item}" for item in range(1000)], pa.large_string())
    return table.set_column(1, "item", names.take(table["item"]))


# name: (the table for so many baskets, min_support)
BASKETS = {
    "shop": (sales, 0.004),
    "duplicates": (_repeated, 0.005),
    "uniform": (_uniform, 0.002),
    "50,000 items": (lambda size: sales(size, items=50_000), 0.0005),
    "long baskets": (lambda size: sales(size // 50, items=20_000, length=500), 0.35),
    "long text": (_texts, 0.004),
}


def baskets(shape, size):
    make, support = BASKETS[shape]
    return make(size), {"min_support": support}
