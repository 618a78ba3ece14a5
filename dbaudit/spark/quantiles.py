"""Exact quantiles of columns that are spread over blocks. NaN is a gap, and does not count."""

import math

import numpy as np

from dbaudit.runtime.arrays import Floats, Ints
from dbaudit.spark.blocks import Blocks


def _sorted(values: Floats) -> list[Floats]:
    return [np.sort(column[~np.isnan(column)]) for column in values.T]


def of(blocks: Blocks[Floats], rows: int, shares: list[float]) -> Floats:
    """By column and share, as quantile_cont gives them, in two passes.

    Every `step`-th value of each sorted block brackets a rank to within one step a block. Only the values inside the
    bracket are then gathered, so the driver holds about the root of rows times blocks for each.
    """
    step = max(math.isqrt(rows // blocks.partitions), 1)
    sketches = blocks.gather(lambda values: [(len(x), x[::step].copy()) for x in _sorted(values)]).values()
    places, brackets = [], []
    for column in zip(*sketches, strict=True):
        merged = np.append(np.sort(np.concatenate([sketch for _, sketch in column])), np.inf)
        places.append(np.array(shares) * max(sum(size for size, _ in column) - 1, 0))
        ends = np.column_stack([places[-1] // step, (places[-1] + 1) // step + len(column) + 1]).astype(np.int64)
        brackets.append(merged[np.minimum(ends, len(merged) - 1)])

    def inside(values: Floats) -> list[tuple[int, Floats, Ints]]:
        found = []
        for column, bounds in zip(_sorted(values), brackets, strict=True):
            for low, high in bounds:
                below, within = np.searchsorted(column, low), np.searchsorted(column, high, "right")
                found.append((int(below), *np.unique(column[below:within], return_counts=True)))
        return found

    results = []
    for place, parts in zip(np.ravel(places), zip(*blocks.gather(inside).values(), strict=True), strict=True):
        values, counts = (np.concatenate([part[at] for part in parts]) for at in (1, 2))
        order = np.argsort(values)
        reached = sum(part[0] for part in parts) + np.cumsum(counts[order])
        low, high = np.append(values[order], np.nan)[
            np.searchsorted(reached, [math.floor(place), math.ceil(place)], "right")
        ]
        results.append(low if low == high else low * (1 - place % 1) + high * (place % 1))
    return np.reshape(results, (-1, len(shares)))
