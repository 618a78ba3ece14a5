"""An answer that is to be compared with the true outliers, and what it is about."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbaudit.choices import Metric
from dbaudit.database import stages
from dbaudit.outliers import metrics
from dbaudit.outliers.definitions import Definition
from dbaudit.outliers.spaces import Searchable
from dbaudit.runtime.arrays import Bools, Floats, Ints

Faults = dict[str, list[tuple[int, str]]]  # for each code, its rows and what is wrong with them


class Answer(NamedTuple):
    """An answer, a line at a time."""

    rows: Ints  # -1 where a line names no row
    names: pa.ChunkedArray  # the id or tag that it gives, as text
    picked: Bools | None = None  # which lines it labels as outliers, if it has labels beside its scores
    scores: pa.ChunkedArray | None = None


@dataclass(frozen=True)
class Case:
    space: Searchable
    definition: Definition
    metric: Metric  # of the answer's scores
    extent: pa.Table  # the row of _dbaudit_ranges, with is_float32
    named: Callable[[Ints], pa.Table]  # the row_number, id and tag of some ascending rows
    prefix: str | None = None  # of a job's tags
    unscaled: Callable[[], Searchable] | None = None
    is_float32: bool = False  # whether the source is

    @property
    def size(self) -> int:
        return self.space.size

    def known(self, rows: Ints) -> Ints:
        """Those that are judged, each once and ascending."""
        return np.unique(rows[(rows >= 0) & (rows < self.size)])

    def rounding(self, rows: Ints, distances: Floats) -> Floats:
        """How far off, relatively, another program may be at such a distance from each of these rows."""
        lengths = np.linalg.norm(self.space.values(rows).astype(np.float64), axis=1)
        asked = pa.table({"line": np.arange(len(rows)), "length": lengths, "d": distances})
        band = "_dbaudit_rounding(_dbaudit_is_coarse(e, a.d), a.length, a.d)::DOUBLE"
        with stages.opened(extent=self.extent, asked=asked) as stage:
            found = stage.fetch(f"SELECT {band} FROM asked a, extent e ORDER BY a.line ASC")[0]
        return np.asarray(np.maximum(found.to_numpy(), metrics.least_rounding(self.metric, self.is_float32, distances)))
