"""The user's table as points, refusing whatever has no exact distance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import digests, stages
from dbaudit.errors import InputError
from dbaudit.io import columns as io_columns
from dbaudit.io import sources
from dbaudit.io.selection import Rows
from dbaudit.outliers import layout as layouts
from dbaudit.outliers.definitions import LARGEST
from dbaudit.outliers.identities import check_key, id_list, key_of
from dbaudit.outliers.layout import Layout, PointChoices
from dbaudit.outliers.matrices import as_lists
from dbaudit.outliers.scaling import Scaling
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Floats

_LARGEST_INTEGER = 2.0**53  # from here on, different integers become the same float64


@dataclass(frozen=True)
class Points:
    table: pa.Table  # the layout's columns, as the source has them
    layout: Layout
    key: pa.ChunkedArray  # the id, or a text made of its parts
    ascending: bool  # whether the keys are
    values: Floats  # what is mined: filled and scaled, and maybe less constant columns, which add nothing to a distance
    varying: list[str]  # the columns of `values`
    scaling: Scaling
    dropped: pa.Table  # the ids of the rows that were left out for a gap

    @property
    def size(self) -> int:
        return len(self.values)

    def digest(self) -> str:
        return digests.digest_of([digests.sums(self.table), digests.sums(self.dropped)])


def type_names(table: pa.Table) -> dict[str, str]:
    """DuckDB's name for the type of each column."""
    with stages.opened(source=table[:0]) as stage:
        return dict(zip(table.column_names, map(str, stage.sql("FROM source").types), strict=True))


def read(
    source: sources.Source,
    choices: PointChoices,
    con: sources.Connection | None = None,
    *,
    job: bool = False,
    by_id: bool = False,
    frozen: Scaling | None = None,
) -> Points:
    """For a `job`, no column is left out of the values. `by_id` sorts the rows, whatever the source's order."""
    rows, layout = layouts.read(source, choices, con)
    key = key_of(rows, layout.ids)
    ascending = check_key(key, layout.ids)
    if by_id and not ascending:
        order = pc.sort_indices(key).to_numpy()
        lines = order + 1 if rows.lines is None else rows.lines[order]
        rows, key, ascending = Rows(rows.table.take(order), lines), key.take(order), True

    rows, key, dropped = without_gaps(rows, key, layout, choices.nulls)
    require_some(len(key))

    scaling = Scaling(layout.columns, choices.scale, choices.nulls)
    values, varying = matrix(rows, layout, every=job or scaling.changes_values, gaps=choices.nulls == "median")
    if scaling.changes_values:
        scaling = frozen if frozen and frozen.columns == layout.columns else scaling.fitted(as_lists(values))
        scaled(values, scaling)
    return Points(rows.table, layout, key, ascending, values, varying, scaling, dropped)


def scaled(values: Floats, scaling: Scaling) -> None:
    scaling.apply(values)
    if len(values) and not -LARGEST < values.min() <= values.max() < LARGEST:
        raise InputError("scaling makes a value too large for a float64 distance; use --scale standard")


def without_gaps(
    rows: Rows, key: pa.ChunkedArray, layout: Layout, nulls: str
) -> tuple[Rows, pa.ChunkedArray, pa.Table]:
    """The rows that count, their keys, and the ids of the others."""
    ids = rows.table.select(layout.ids)
    if nulls != "drop":
        return rows, key, ids[:0]
    gaps = np.logical_or.reduce([np.asarray(pc.is_null(rows.table[name], nan_is_null=True)) for name in layout.columns])
    return rows.only(~gaps), key.filter(~gaps), ids.filter(gaps)


def require_some(rows: int) -> None:
    if not rows:
        raise InputError("every row has a NULL in a mined column, so --nulls drop leaves none")


def floats(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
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


def matrix(rows: Rows, layout: Layout, *, every: bool, gaps: bool) -> tuple[Floats, list[str]]:
    """The mined columns side by side, with NaN for any gaps that are allowed."""
    columns = {name: floats(rows.table[name], name) for name in layout.columns}
    names = [name for name, column in columns.items() if every or not _is_constant(column)] or layout.columns[:1]
    values = np.empty((rows.table.num_rows, len(names)))

    def fill(task: tuple[int, list[Any]]) -> bool:
        start, arrays = task
        piece = values[start : start + len(arrays[0])]
        for place, array in enumerate(arrays):
            piece[:, place] = array
        return bool(piece.min() > -_LARGEST_INTEGER and piece.max() < _LARGEST_INTEGER)

    tasks, start = [], 0
    for batch in pa.table({name: columns[name] for name in names}).to_batches():
        arrays = [column.to_numpy(zero_copy_only=False) for column in batch.columns]
        for first, last in threads.spans(len(batch), max((1 << 17) // len(names), 4096)):
            tasks.append((start + first, [array[first:last] for array in arrays]))
        start += len(batch)
    if not all(threads.run(fill, tasks)):
        for place, name in enumerate(names):
            _require_in_range(rows, layout, name, values[:, place], gaps)
    return values, names


def _require_in_range(rows: Rows, layout: Layout, name: str, values: Floats, gaps: bool) -> None:
    largest = _LARGEST_INTEGER if pa.types.is_integer(rows.table[name].type) else LARGEST
    if len(bad := np.flatnonzero(np.abs(values) >= largest if gaps else ~(np.abs(values) < largest))):
        row = int(bad[0])
        value = "NULL" if (cell := rows.table[name][row].as_py()) is None else cell
        size = ", too large for an exact float64 distance" if np.isfinite(values[row]) else ""
        advice = "; give --nulls drop or --nulls median" if np.isnan(values[row]) else ""
        (own,) = id_list(rows.table.select(layout.ids)[row : row + 1])
        raise InputError(f"column {name!r} is {value} in row {rows.line(row)} (id {own!r}){size}{advice}")
