"""Points as a matrix: its statistics, and its form as a `vals` column."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import threads
from dbaudit.arrays import Floats


def moments(values: Floats) -> tuple[int, Floats, Floats]:
    columns = np.ascontiguousarray(values.T)
    return len(values), columns.mean(axis=1), columns.var(axis=1)


def pooled(parts: Iterable[tuple[int, Floats, Floats]]) -> tuple[Floats, Floats]:
    """Each column's mean and variance, from the `moments` of some rows at a time."""
    sizes, means, variances = map(np.array, zip(*parts, strict=True))
    mean = np.average(means, axis=0, weights=sizes)
    return mean, np.average(variances + (means - mean) ** 2, axis=0, weights=sizes)


def shares_of(variances: Floats, names: list[str]) -> dict[str, float]:
    """As dbaudit_shares, which would make a short `mine` wait for the macros to load."""
    return dict(zip(names, np.round(variances / (variances.sum() or 1), 4).tolist(), strict=True))


def is_whole(values: Floats) -> bool:
    return all(np.all(piece == np.floor(piece)) for piece in np.array_split(values, values.size // (1 << 20) + 1))


def as_lists(values: Floats, *, gaps: bool = False) -> pa.ChunkedArray:
    """A matrix as a `vals` column that shares its memory. With `gaps`, NaN becomes NULL."""
    width = values.shape[1]
    step = min((1 << 20) // width + 1, max(len(values), 1))
    offsets = np.arange(step + 1, dtype=np.int32) * width
    pieces = [
        pa.ListArray.from_arrays(offsets[: stop - start + 1], pa.array(values[start:stop].ravel(), from_pandas=gaps))
        for start, stop in threads.spans(len(values), step)
    ]
    return pa.chunked_array(pieces, pa.list_(pa.float64()))


def from_lists(lists: pa.Array | pa.ChunkedArray, width: int = -1) -> Floats:
    """The matrix of a `vals` column."""
    flat = pc.list_flatten(lists)
    # Always a copy: Numba would compile every kernel again for a read-only array.
    parts = [np.asarray(part) for part in getattr(flat, "chunks", [flat])]
    return np.concatenate([np.empty(0), *parts]).reshape(len(lists), width)
