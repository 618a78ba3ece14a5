"""The counting macros' work, done by kernels on arrays that never pass through SQL."""

import numpy as np
import pyarrow as pa

from dbaudit.arrays import Bools, Floats, Ints
from dbaudit.outliers.kernels.index import Index

_COUNTED_IN_FULL = 10_000  # as in dbaudit_recount


def far_counts(index: Index, nonces: Ints | pa.Array, probes: Floats, floor: int) -> pa.Table:
    """What dbaudit_far_counts returns."""
    counts = index.far_counts(probes, floor)
    return pa.table([nonces, *counts.T], names=["nonce", "far", "far_least", "far_most"])


def recount(index: Index, rows: Ints, decoys: Bools | None = None) -> pa.Table:
    """What dbaudit_recount returns for these rows, where row i has nonce i + 1."""
    floor = 0 if len(rows) <= _COUNTED_IN_FULL else max(index.min_far - 2, 0)
    probes = index.points[rows]
    counts = far_counts(index, rows + 1, probes, floor)
    far_real = counts["far"].to_numpy()
    if decoys is not None and decoys.any():
        far_real = far_real - Index(index.points[decoys], index.d, 1).far_counts(probes)[:, 0]
    return counts.append_column("far_real", [far_real]).append_column("floor", [np.full(len(rows), floor)])
