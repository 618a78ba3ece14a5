"""Filling gaps and scaling columns. sql/outliers/scaling.sql works the parameters out, and a job freezes them."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit.database import queries, stages
from dbaudit.errors import require_choice
from dbaudit.runtime.arrays import Floats

_LISTS = pa.list_(pa.float64())
_SCHEMA = pa.schema(
    {"columns": pa.list_(pa.string()), "scale": pa.string(), "nulls": pa.string()}
    | dict.fromkeys(("fill", "centre", "spread"), _LISTS)
)


@dataclass(frozen=True)
class Scaling:
    """The row of _dbaudit_scaling."""

    columns: list[str]
    scale: str = "none"
    nulls: str = "error"
    fill: list[float | None] | None = None
    centre: list[float] | None = None
    spread: list[float] | None = None

    def __post_init__(self) -> None:
        require_choice("--scale", self.scale, ("none", "standard", "robust"))
        require_choice("--nulls", self.nulls, ("error", "drop", "median"))

    @property
    def changes_values(self) -> bool:
        return self.scale != "none" or self.nulls == "median"

    def fitted(self, vals: pa.ChunkedArray) -> "Scaling":
        with stages.opened(raw=pa.table({"vals": vals})) as stage:
            return Scaling(**stage.one(queries.call("_dbaudit_scaling", "raw", self.columns, self.scale, self.nulls)))

    def apply(self, values: Floats) -> None:
        """_dbaudit_scaled, in place."""
        if self.nulls == "median":
            np.copyto(values, np.array(self.fill), where=np.isnan(values))
        with np.errstate(over="ignore"):
            values -= np.array(self.centre)
            values /= np.array(self.spread)

    def as_table(self) -> pa.Table:
        return pa.Table.from_pylist([asdict(self)], _SCHEMA)

    def facts(self) -> dict[str, Any]:
        """What a summary says of it."""
        named = {name: getattr(self, name) for name in ("centre", "spread") if self.scale != "none"}
        named |= {"fill": self.fill} if self.nulls == "median" else {}
        parameters = {name: dict(zip(self.columns, values, strict=True)) for name, values in named.items()}
        return {"scale": self.scale, "nulls": self.nulls} | parameters
