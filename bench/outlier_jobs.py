"""The tables that outlier benchmarks run on."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.harness import data_folder, reference, wanted


def mixture(rows, columns, seed=0):
    """Ten Gaussian clusters of unequal size and spread."""
    rng = np.random.default_rng(seed)
    cluster = rng.choice(10, rows, p=rng.dirichlet(np.full(10, 5.0)))
    centres, spreads = rng.normal(0, 3, (10, columns)), rng.uniform(0.7, 1.3, (10, 1))
    points = centres[cluster] + spreads[cluster] * rng.normal(size=(rows, columns))
    return pa.table({"id": np.arange(1, rows + 1)} | {f"x{j}": points[:, j].copy() for j in range(columns)})


def matrix(table):
    return np.column_stack([column.to_numpy() for column in table.drop_columns("id").columns]).astype(np.float64)


def radius(table, p, share=0.005):
    """A d, to three digits, at which about `share` of the rows are outliers."""
    points = matrix(table)
    probes, others = points[:2000], points[-50_000:]
    squared = (probes**2).sum(1)[:, None] - 2 * probes @ others.T + (others**2).sum(1)
    return float(f"{np.sqrt(np.quantile(np.quantile(squared, 1 - p, axis=1), 1 - share)):.3g}")


def jobs(mixtures=(("1M x 8", 1_000_000, 8, 0.999), ("100k x 64", 100_000, 64, 0.99))):
    """(name, table, p, d) for the reference jobs and the mixtures."""
    for job in reference("outliers"):
        if wanted(name := job["file"].removesuffix(".parquet")):
            yield name, pq.read_table(data_folder() / job["file"]), job["p"], job["d"]
    for name, rows, columns, p in mixtures:
        if wanted(name):
            table = mixture(rows, columns)
            yield name, table, p, radius(table, p)
