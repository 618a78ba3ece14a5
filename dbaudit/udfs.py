"""How a table macro reaches a kernel: DuckDB's Python functions are scalar, so whole tables travel as one list."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import pyarrow as pa


class Function(NamedTuple):
    body: Callable[..., Any]
    parameters: list[str]
    result: str


def one_row(function: Callable[..., pa.Array]) -> Callable[..., pa.Array]:
    """Adapt a function of arrays and plain values to a call on one row of lists and scalars."""

    @wraps(function)
    def adapted(*columns: pa.ChunkedArray) -> pa.Array:
        cells = [cell for (cell,) in columns]
        result = function(*(cell.values if isinstance(cell, pa.ListScalar) else cell.as_py() for cell in cells))
        return pa.LargeListArray.from_arrays([0, len(result)], result)

    return adapted
