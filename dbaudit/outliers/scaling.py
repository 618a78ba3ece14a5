"""Filling gaps and scaling columns. sql/outliers/scaling.sql works the parameters out, and a job freezes them."""

from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit import formulas
from dbaudit.choices import Nulls, Scale
from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.outliers import matrices
from dbaudit.outliers.definitions import LARGEST
from dbaudit.outliers.kernels.distances import Points
from dbaudit.records import Record
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Ints

_LISTS = pa.list_(pa.float64())
_SCHEMA = pa.schema(
    {"columns": pa.list_(pa.string()), "method": pa.string(), "gaps": pa.string()}
    | dict.fromkeys(("fill", "centre", "spread"), _LISTS)
)


class Scaling(Record, frozen=True):
    """The row of _dbaudit_scaling. The last three have a number for each column, unless values stay as they are.

    With groups, they have those numbers for one group after another.
    """

    columns: list[str]
    method: Scale = "none"
    gaps: Nulls = "error"
    fill: list[float | None] | None = None
    centre: list[float] | None = None
    spread: list[float] | None = None

    @property
    def changes_values(self) -> bool:
        return self.method != "none" or self.gaps == "median"

    def fitted(self, values: Points, groups: Ints | None = None) -> "Scaling":
        width, count = len(self.columns), 1 if groups is None else int(groups.max()) + 1
        raw = pa.table(
            {
                "vals": matrices.as_lists(values),
                "before": np.zeros(len(values), np.int64) if groups is None else groups * width,
            }
        )
        names, rules = queries.literal(self.columns), f"'{self.method}', '{self.gaps}'"
        with stages.opened(raw=raw) as stage:
            found = stage.one(f"""
                WITH cells AS NOT MATERIALIZED (
                         SELECT before + generate_subscripts(vals, 1) AS i, _dbaudit_present(unnest(vals)) AS value
                         FROM raw),
                     statistics AS (FROM _dbaudit_cell_statistics('cells', {rules}))
                SELECT fill, centre, spread FROM _dbaudit_scaling_of('statistics', repeat({names}, {count}), {rules})
            """)
        return self.but(**found)

    def apply(self, values: Points, groups: Ints | None = None) -> None:
        """Fill and scale in place, some rows at a time so that no copy of the whole is made."""
        if not self.spread:
            return
        figures = np.array([self.fill, self.centre, self.spread], np.float64).reshape(3, -1, values.shape[1])
        for start, stop in threads.spans(len(values), (1 << 15) // values.shape[1] + 1):
            rows, (fill, centre, spread) = values[start:stop], figures[:, 0 if groups is None else groups[start:stop]]
            with np.errstate(over="ignore"):
                rows[:] = formulas.scaled_value(
                    np.where(np.isnan(rows), fill, rows) if self.gaps == "median" else rows, centre, spread
                )
        if len(values) and not -LARGEST < float(values.min()) <= float(values.max()) < LARGEST:
            raise InputError("scaling makes a value too large for an exact distance; use --scale standard")

    def as_table(self) -> pa.Table:
        return pa.Table.from_pylist([self.as_dict()], _SCHEMA)

    def facts(self) -> dict[str, Any]:
        """What a summary says of it."""
        named = {name: getattr(self, name) for name in ("centre", "spread") if self.method != "none"}
        named |= {"fill": self.fill} if self.gaps == "median" else {}
        is_for_all_rows = len(self.spread or ()) == len(self.columns)
        parameters = {
            name: dict(zip(self.columns, values or (), strict=True))
            for name, values in named.items()
            if is_for_all_rows
        }
        return {"scale": self.method, "nulls": self.gaps} | parameters
