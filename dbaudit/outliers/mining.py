"""`outliers mine`."""

from typing import Any, Unpack

import pyarrow as pa

from dbaudit import calls, thresholds
from dbaudit.io.sources import Source
from dbaudit.outliers import clouds, explaining, points
from dbaudit.outliers.goals import Goal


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
    return _mined(clouds.read(source, reading), goal, explain)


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
    goal, cloud = Goal.of(d, p, neighbours), clouds.read(source, reading)
    return _mined(cloud, goal, explain), clouds.summary(cloud)


def _mined(cloud: clouds.Cloud, goal: Goal, explain: bool) -> pa.Table:
    counter = cloud.counter(goal.d, goal.min_far(cloud.size))
    rows = counter.outliers()
    if not explain:
        return cloud.take(rows)
    values = counter.values(rows)
    neighbours = cloud.size - 1 - counter.far_counts(values)[:, 0]
    return explaining.explained(cloud.take(rows), values, neighbours, counter.medians(cloud.size), cloud.varying)
