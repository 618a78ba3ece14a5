"""`outliers mine`."""

from typing import Any, Unpack

import pyarrow as pa

from dbaudit import calls, thresholds
from dbaudit.io.sources import Source
from dbaudit.outliers import explaining, point_sources, points
from dbaudit.outliers.definitions import Goal


@calls.public
def mine(
    source: Source,
    *,
    d: float,
    p: thresholds.Share | None = None,
    neighbours: int | None = None,
    explain: bool = False,
    **reading: Unpack[points.Reading],
) -> pa.Table:
    """The rows with at least a share `p` of all rows farther than `d`, or with under `neighbours` others within it.

    They have the id, mined and kept columns, in the source's order and units.
    """
    goal = Goal.of(d, p, neighbours)
    return _mined(point_sources.read(source, reading), goal, explain)


@calls.public
def survey(
    source: Source,
    *,
    d: float,
    p: thresholds.Share | None = None,
    neighbours: int | None = None,
    explain: bool = False,
    **reading: Unpack[points.Reading],
) -> tuple[pa.Table, dict[str, Any]]:
    """The result of `mine`, and a summary with each column's share of the distance and the ids of any dropped rows."""
    goal, data = Goal.of(d, p, neighbours), point_sources.read(source, reading)
    return _mined(data, goal, explain), point_sources.summary(data)


def _mined(data: point_sources.PointSource, goal: Goal, explain: bool) -> pa.Table:
    counter = data.counter(goal.d, goal.min_far(data.size))
    rows = counter.outliers()
    if not explain:
        return data.take(rows)
    values = counter.values(rows)
    neighbours = data.size - 1 - counter.far_counts(values)[:, 0]
    return explaining.explained(data.take(rows), values, neighbours, counter.medians(data.size), data.varying)
