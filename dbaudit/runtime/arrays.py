"""Names for the array types that kernels exchange."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]
Int32s = NDArray[np.int32]
Words = NDArray[np.uint64]
Floats = NDArray[np.float64]
Float32s = NDArray[np.float32]

# Kernels cast so that Numba neither mixes signs nor compiles a step again for a literal argument.
int64 = cast(Callable[[Any], int], np.int64)
boolean = cast(Callable[[Any], bool], np.bool_)
