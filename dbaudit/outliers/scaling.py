"""Filling gaps and scaling columns. sql/outliers/scaling.sql works the parameters out, and a job freezes them."""

from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit import formulas
from dbaudit.choices import Nulls, Scale
from dbaudit.database import queries, stages
from dbaudit.records import Record
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Floats

_LISTS = pa.list_(pa.float64())
_SCHEMA = pa.schema(
    {"columns": pa.list_(pa.string()), "method": pa.string(), "gaps": pa.string()}
    | dict.fromkeys(("fill", "centre", "spread"), _LISTS)
)


class Scaling(Record, frozen=True):
    """The row of _dbaudit_scaling. The last three have a number for each column, unless values stay as they are."""

    columns: list[str]
    method: Scale = "none"
    gaps: Nulls = "error"
    fill: list[float | None] | None = None
    centre: list[float] | None = None
    spread: list[float] | None = None

    @property
    def changes_values(self) -> bool:
        return self.method != "none" or self.gaps == "median"

    def fitted(self, vals: pa.ChunkedArray) -> "Scaling":
        with stages.opened(raw=pa.table({"vals": vals})) as stage:
            return Scaling(**stage.one(queries.call("_dbaudit_scaling", "raw", self.columns, self.method, self.gaps)))

    def apply(self, values: Floats) -> None:
        """Fill and scale in place, some rows at a time so that no copy of the whole is made."""
        fill, centre, spread = (np.array(each, np.float64) for each in (self.fill, self.centre, self.spread))
        for start, stop in threads.spans(len(values), (1 << 15) // values.shape[1] + 1):
            rows = values[start:stop]
            with np.errstate(over="ignore"):
                rows[:] = formulas.scaled_value(
                    np.where(np.isnan(rows), fill, rows) if self.gaps == "median" else rows, centre, spread
                )

    def as_table(self) -> pa.Table:
        return pa.Table.from_pylist([self.as_dict()], _SCHEMA)

    def facts(self) -> dict[str, Any]:
        """What a summary says of it."""
        named = {name: getattr(self, name) for name in ("centre", "spread") if self.method != "none"}
        named |= {"fill": self.fill} if self.gaps == "median" else {}
        parameters = {name: dict(zip(self.columns, values, strict=True)) for name, values in named.items()}
        return {"scale": self.method, "nulls": self.gaps} | parameters
