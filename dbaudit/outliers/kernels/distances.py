"""The definition of a squared distance, and a heap that keeps the smallest ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbaudit.outliers.kernels.vectors import add_freely
from dbaudit.runtime.arrays import Floats
from dbaudit.runtime.jit import inlined, step

Points = NDArray[Any]  # float32 or float64, a row after a row

ROUNDING = 1e-9  # a distance this close to d, relatively, may fall on either side in another program

# What is counted for a probe: rows within d (1 - ROUNDING), d, and d (1 + ROUNDING), then its cost in distances.
# After a search that is not careful, INNER is only a lower bound and OUTER an upper bound.
INNER, NEAR, OUTER, WORK = range(4)

Limits = tuple[float, float, float]


def limits_of(d: float) -> Limits:
    """The squared distances for INNER, NEAR and OUTER."""
    inner, outer = d * (1 - ROUNDING), d * (1 + ROUNDING)
    return inner * inner, d * d, outer * outer


@step
def squared(one: Points, other: Points) -> float:
    """The definition itself: the float64 sum of squared differences, column by column."""
    total = 0.0
    for j in range(len(one)):
        total += (np.float64(one[j]) - np.float64(other[j])) ** 2
    return total


@step
def roughly_squared(one: Points, other: Points) -> float:
    """The same terms added in any order, which is faster. It differs by under columns * 2^-52, relatively."""
    total = 0.0
    for j in range(len(one)):
        total = add_freely(total, (np.float64(one[j]) - np.float64(other[j])) ** 2)
    return total


@inlined
def keep_smallest(heap: Floats, value: float) -> None:
    """Put `value` in place of the heap's greatest, `heap[0]`, if it is smaller."""
    if value < heap[0]:
        at = 0
        while 2 * at + 1 < len(heap):
            left = 2 * at + 1
            child = left + (heap[min(left + 1, len(heap) - 1)] > heap[left])
            if heap[child] <= value:
                break
            heap[at] = heap[child]
            at = child
        heap[at] = value
