"""The user's table as points: which columns count, and whether they can."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import threads
from dbaudit.arrays import Floats
from dbaudit.errors import InputError
from dbaudit.io import columns as io_columns
from dbaudit.io import sources

Names = Sequence[str] | str

_LARGEST = 1e150  # squares stay finite
_LARGEST_INTEGER = 2.0**53  # from here on, different integers become the same float64


@dataclass(frozen=True)
class Points:
    table: pa.Table  # the id column, then the mined columns
    values: Floats  # a row for each row of the table, less any constant columns, which add nothing to a distance
    varying: list[str]  # the columns of `values`
    ascending: bool  # whether the ids are

    @property
    def id(self) -> str:
        return str(self.table.column_names[0])

    @property
    def columns(self) -> list[str]:
        return list(self.table.column_names[1:])


def radius(d: float) -> float:
    if isinstance(d, bool | str) or d is None or not 1 / _LARGEST <= d <= _LARGEST:
        raise InputError(f"--d must be a positive number, not {d!r}")
    return float(d)


def read(
    source: sources.Source,
    table: str | None,
    con: sources.Connection | None,
    id: str | None,
    row_numbers: bool,
    columns: Names | None,
    exclude: Names,
    decimal: str | None = None,
) -> Points:
    chosen = None if columns is None else [columns] if isinstance(columns, str) else list(columns)
    data = sources.read(source, table, con, [id or "id", *(chosen or ())])
    if id and row_numbers:
        raise InputError("give --id or --row-numbers, not both")
    if row_numbers:
        id, ids = "row", pa.chunked_array([np.arange(1, data.num_rows + 1)])
    else:
        id = io_columns.require(data, id or "id", "" if id else " to identify rows; give --id or --row-numbers")
        ids = io_columns.labels(data, id)

    left_out = {
        io_columns.require(data, name, used=False) for name in ([exclude] if isinstance(exclude, str) else exclude)
    }
    if chosen is None:  # a column called id, or a pandas index, is never mined unless it is named
        left_out |= {id, io_columns.find(data, "id") or id, "__index_level_0__"}
    wanted = [io_columns.require(data, name, used=False) for name in (data.column_names if chosen is None else chosen)]
    names = [io_columns.require(data, name) for name in wanted if name not in left_out]
    if not names:
        raise InputError("there is no column to mine")
    if len({name.lower() for name in [id, *names]}) <= len(names):
        raise InputError(f"each mined column may be named once, and none may be the id column {id!r}")
    if not data.num_rows:
        raise InputError("the table has no rows")
    ascending = _check_ids(ids, id)
    mined = pa.table([ids, *io_columns.numbers(data, names, decimal)], names=[id, *names])
    return Points(mined, *_matrix(mined), ascending)


def _check_ids(ids: pa.ChunkedArray, name: str) -> bool:
    """Refuse ids that do not tell the rows apart, and say whether they ascend."""
    if ids.null_count:
        raise InputError(f"the id column {name!r} is empty in row {pc.index(pc.is_null(ids), True).as_py() + 1}")
    if pa.types.is_nested(ids.type) or isinstance(ids.type, pa.BaseExtensionType):
        raise InputError(f"the id column {name!r} is of type {ids.type}; cast it to text or give --row-numbers")
    ascending = bool(pc.all(pc.less(ids[:-1], ids[1:]), min_count=0).as_py())
    if ascending or len(pc.unique(ids)) == len(ids):
        return ascending
    counts = pc.value_counts(ids)
    repeated = counts[int(np.argmax(counts.field("counts")))].as_py()
    raise InputError(f"the id {repeated['values']!r} is used by {repeated['counts']} rows of column {name!r}")


def _floats(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_decimal(kind):  # through text, which rounds correctly
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_null(kind):
        return column.cast(pa.float64())
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        what = "text" if io_columns.is_text(kind) else f"of type {kind}"
        raise InputError(f"column {name!r} is {what}, not numeric; leave it out with --exclude or --columns")
    return column.cast(pa.float64()) if column.null_count else column


def _matrix(table: pa.Table) -> tuple[Floats, list[str]]:
    names = table.column_names[1:]
    arrays = [_floats(column, name).to_numpy() for name, column in zip(names, table.columns[1:], strict=True)]
    constant = [
        bool(array[0] == array[-1] and abs(float(array[0])) < _LARGEST_INTEGER and np.all(array == array[0]))
        for array in arrays
    ]
    kept = [at for at, same in enumerate(constant) if not same] or [0]
    values = np.empty((table.num_rows, len(kept)))

    def fill(span: tuple[int, int]) -> bool:
        piece = values[slice(*span)]
        for place, at in enumerate(kept):
            piece[:, place] = arrays[at][slice(*span)]
        return bool(piece.min() > -_LARGEST_INTEGER and piece.max() < _LARGEST_INTEGER)

    if not all(threads.run(fill, threads.spans(table.num_rows, max((1 << 17) // len(kept), 4096)))):
        for place, at in enumerate(kept):
            _require_in_range(table, at + 1, values[:, place])
    return values, [names[at] for at in kept]


def _require_in_range(table: pa.Table, column: int, values: Floats) -> None:
    largest = _LARGEST_INTEGER if pa.types.is_integer(table[column].type) else _LARGEST
    if len(bad := np.flatnonzero(~(np.abs(values) < largest))):
        row, name = int(bad[0]), table.column_names[column]
        value = "NULL" if (cell := table[column][row].as_py()) is None else cell
        size = ", too large for an exact float64 distance" if np.isfinite(values[row]) else ""
        raise InputError(f"column {name!r} is {value} in row {row + 1} (id {table[0][row].as_py()!r}){size}")


def from_lists(lists: pa.Array | pa.ChunkedArray) -> Floats:
    """The matrix of a `vals` column."""
    flat = pc.list_flatten(lists).to_numpy()
    # Numba would compile every kernel again for a read-only array.
    return np.require(flat, np.float64, ["C", "W"]).reshape(len(lists), -1)
