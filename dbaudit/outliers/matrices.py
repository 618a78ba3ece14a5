"""Points as a matrix: its statistics, and its form as a `vals` column."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import queries, stages
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Floats, Ints


class Moments(NamedTuple):
    """Of each column of some rows. Squares of tiny values vanish, so variances are in units of 2 ** `exponent`,
    which is near the largest value. Dividing by a power of two is exact."""

    rows: int
    mean: Floats
    variance: Floats
    exponent: Ints


def moments(values: Floats) -> Moments:
    columns = np.ascontiguousarray(values.T, np.float64)
    exponent = np.frexp(np.abs(columns).max(axis=1, initial=1e-300))[1]
    in_units = columns * np.ldexp(1.0, -exponent)[:, None]
    return Moments(len(values), columns.mean(axis=1), in_units.var(axis=1), exponent)


def pooled(parts: Iterable[Moments]) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, from the `moments` of some rows at a time."""
    sizes, means, variances, exponents = map(np.array, zip(*parts, strict=True))
    mean, exponent = np.average(means, axis=0, weights=sizes), exponents.max(axis=0)
    squares = np.ldexp(variances, 2 * (exponents - exponent)) + np.ldexp(means - mean, -exponent) ** 2
    return mean, np.ldexp(np.sqrt(np.average(squares, axis=0, weights=sizes)), exponent)


def shares_of(deviations: Floats, owners: list[str]) -> dict[str, float]:
    """As dbaudit_shares, which would make a short `mine` wait for a database. `owners` has each coordinate's column."""
    variances, shares = (deviations / (deviations.max() or 1)) ** 2, dict.fromkeys(owners, 0.0)
    for owner, share in zip(owners, (variances / (variances.sum() or 1)).tolist(), strict=True):
        shares[owner] += share
    return {owner: round(share, 4) for owner, share in shares.items()}


def ranges(values: Floats) -> pa.Table:
    """The row of _dbaudit_ranges. It needs only the extremes, and one row that is not whole if there is any."""
    pieces = (values[slice(*span)] for span in threads.spans(len(values), (1 << 15) // values.shape[1] + 1))
    broken = next((rows for piece in pieces if len(rows := piece[(piece != np.floor(piece)).any(axis=1)])), values)
    values = np.vstack([values.min(axis=0), values.max(axis=0), broken[:1]], dtype=np.float64)
    with stages.opened(points=pa.table({"vals": as_lists(values)})) as stage:
        return stage.fetch(queries.call("_dbaudit_ranges", "points"))


def as_lists(values: Floats, *, gaps: bool = False) -> pa.ChunkedArray:
    """A matrix as a `vals` column that shares its memory. With `gaps`, NaN becomes NULL."""
    width = values.shape[1]
    step = min((1 << 20) // max(width, 1) + 1, max(len(values), 1))
    offsets = np.arange(step + 1, dtype=np.int32) * width
    pieces = [
        pa.ListArray.from_arrays(offsets[: stop - start + 1], pa.array(values[start:stop].ravel(), from_pandas=gaps))
        for start, stop in threads.spans(len(values), step)
    ]
    return pa.chunked_array(pieces, pa.list_(pa.from_numpy_dtype(values.dtype)))


def from_lists(lists: pa.Array | pa.ChunkedArray, width: int = -1) -> Floats:
    """The matrix of a `vals` column."""
    flat = pc.list_flatten(lists)
    # Always a copy: Numba would compile every kernel again for a read-only array.
    parts = [np.asarray(part) for part in getattr(flat, "chunks", [flat])]
    return np.concatenate([np.empty(0), *parts]).reshape(len(lists), width)
