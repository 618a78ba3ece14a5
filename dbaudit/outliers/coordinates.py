"""The mined columns as one matrix, refusing whatever has no exact distance."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.choices import Metric
from dbaudit.errors import InputError
from dbaudit.io import columns as io_columns
from dbaudit.io import texts
from dbaudit.io.selection import Rows
from dbaudit.outliers import metrics, vectors
from dbaudit.outliers.definitions import LARGEST
from dbaudit.outliers.identities import id_list
from dbaudit.outliers.kernels.distances import Points
from dbaudit.outliers.layout import Layout
from dbaudit.runtime import threads

MOST_CATEGORIES = 256  # values in one column

_LARGEST_INTEGER = 2.0**53  # from here on, different integers become the same float64

Levels = dict[str, pa.Array]  # the values of each category, as text


class Matrix(NamedTuple):
    values: Points
    owners: list[str]  # the source's column for each coordinate


def row_names(rows: Rows, layout: Layout) -> Callable[[int], str]:
    """How a message names a row."""
    return lambda row: f"row {rows.line(row)} (id {id_list(rows.table.select(layout.ids)[row : row + 1])[0]!r})"


def is_float32(table: pa.Table, layout: Layout) -> bool:
    kinds = [table[name].type for name in layout.columns] + [table[name].type.value_type for name in layout.vectors]
    return bool(kinds) and all(map(pa.types.is_float32, kinds))


def kind_for(layout: Layout, is_scaled: bool, is_float32: bool) -> Any:
    """float32 stays so. Plain columns are scaled in float64, as SQL scales them."""
    return np.float32 if is_float32 and (layout.vectors or not is_scaled) else np.float64


def names_of(owners: Sequence[str]) -> list[str]:
    """A name for each coordinate: that of its column, with a number if the column has several."""
    sizes, seen = {owner: owners.count(owner) for owner in set(owners)}, dict.fromkeys(owners, 0)
    names = []
    for owner in owners:
        seen[owner] += 1
        names.append(f"{owner} {seen[owner]}" if sizes[owner] > 1 else owner)
    return names


def _floats(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_decimal(kind):  # through text, which rounds correctly
        return column.cast(pa.string()).cast(pa.float64())
    if not io_columns.is_number(kind):
        what = "text" if io_columns.is_text(kind) else f"of type {kind}"
        raise InputError(f"column {name!r} is {what}, not numeric; leave it out with --exclude or --columns")
    return column.cast(pa.float64(), safe=False) if column.null_count else column


def _is_constant(column: pa.ChunkedArray) -> bool:
    first = column[0].as_py()
    if first is None or not abs(first) < _LARGEST_INTEGER or first != column[-1].as_py():
        return False
    return all(np.all(np.asarray(chunk) == first) for chunk in column.chunks)


def numbers(rows: Rows, layout: Layout, *, every: bool, gaps: bool, kind: Any = np.float64) -> Matrix:
    """The numeric columns side by side, with NaN for any gaps that are allowed.

    Unless `every` is wanted, constant columns are left out, since they add nothing to a distance.
    """
    columns = {name: _floats(rows.table[name], name) for name in layout.columns}
    widths = {name: 1 for name, column in columns.items() if every or not _is_constant(column)}
    widths |= {name: vectors.width_of(rows.table[name], name, row_names(rows, layout)) for name in layout.vectors}
    widths = widths or dict.fromkeys(layout.columns[:1], 1)
    owners = [name for name, width in widths.items() for _ in range(width)]
    values = np.empty((rows.table.num_rows, len(owners)), kind)

    def fill(task: tuple[int, list[Any]]) -> bool:
        start, arrays = task
        piece, place = values[start : start + len(arrays[0])], 0
        for array in arrays:
            piece[:, place : place + array.shape[1]] = array
            place += array.shape[1]
        return bool(piece.min() > -_LARGEST_INTEGER and piece.max() < _LARGEST_INTEGER)

    tasks, start = [], 0
    for batch in pa.table({name: columns.get(name, rows.table[name]) for name in widths}).to_batches():
        arrays = [
            batch[name].to_numpy(zero_copy_only=False)[:, None]
            if name in columns
            else vectors.as_matrix(batch[name], width)
            for name, width in widths.items()
        ]
        for first, last in threads.spans(len(batch), max((1 << 17) // len(owners), 4096 if columns else 1)):
            tasks.append((start + first, [array[first:last] for array in arrays]))
        start += len(batch)
    if not all(threads.run(fill, tasks)):
        for place, name in enumerate(owners):
            _require_in_range(rows, layout, name, values[:, place].astype(np.float64), gaps)
    return Matrix(values, owners)


def _require_in_range(rows: Rows, layout: Layout, name: str, values: Points, gaps: bool) -> None:
    kind = rows.table[name].type
    largest = _LARGEST_INTEGER if pa.types.is_integer(getattr(kind, "value_type", kind)) else LARGEST
    if len(bad := np.flatnonzero(np.abs(values) >= largest if gaps else ~(np.abs(values) < largest))):
        row = int(bad[0])
        cell = rows.table[name][row].as_py()
        value = "is NULL" if cell is None else f"holds {values[row]}" if name in layout.vectors else f"is {cell}"
        size = ", too large for an exact float64 distance" if np.isfinite(values[row]) else ""
        advice = "; give --nulls drop or --nulls median" if np.isnan(values[row]) else ""
        raise InputError(f"column {name!r} {value} in {row_names(rows, layout)(row)}{size}{advice}")


def levels_of(tables: Sequence[pa.Table], names: Sequence[str]) -> Levels:
    """In the order of their first rows. NULL is a value like any other."""
    levels = {}
    for name in names:
        levels[name] = pc.unique(
            pa.concat_arrays([texts.of(pc.unique(table[name])).cast(pa.string()) for table in tables])
        )
        if len(levels[name]) > MOST_CATEGORIES:
            raise InputError(
                f"the category {name!r} has {len(levels[name]):,} values, and the limit is {MOST_CATEGORIES}; "
                "merge its rare values with --feature, or judge each apart with --by"
            )
    return levels


def _spread(values: int) -> Points:
    """A row of coordinates for each value of a category, any two of which are exactly 1 apart.

    A value is two coordinates of 1/2, since a single one of 1/sqrt(2) would round.
    """
    return np.eye(values, 1) if values <= 2 else np.repeat(np.eye(values) / 2, 2, axis=1)


def owners_of(numeric: list[str], metric: Metric, levels: Levels) -> list[str]:
    """The source's column for each coordinate of `finished`."""
    owners = [" and ".join(numeric)] * 3 if metric == "haversine" else numeric
    return owners + [name for name, known in levels.items() for _ in range(_spread(len(known)).shape[1])]


def finished(scaled: Matrix, rows: Rows, layout: Layout, metric: Metric, levels: Levels) -> Matrix:
    """Coordinates whose Euclidean distance is that of the metric, with 1 more in its square for each mismatch."""
    pieces = [metrics.placed(metric, *scaled, row_names(rows, layout))]
    for name, known in levels.items():
        places = pc.index_in(texts.of(rows.table[name]), known).to_numpy()
        pieces.append(_spread(len(known)).astype(pieces[0].dtype)[places])
    return Matrix(np.hstack(pieces) if levels else pieces[0], owners_of(scaled.owners, metric, levels))
