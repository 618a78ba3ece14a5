"""The columns that a result adds to the source's: scores, ranks, and what `--explain` says of each outlier."""

from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit.choices import Metric
from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.io import columns
from dbaudit.outliers import counting, matrices, metrics
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.spaces import Ranking, Searchable
from dbaudit.runtime.arrays import Floats, Ints

Added = dict[str, Any]


def _explained(values: Floats, neighbours: Ints, medians: pa.Table, owners: list[str]) -> Added:
    """`values` are the outliers as they were mined, and `owners` has the source's column for each coordinate."""
    outlying = {
        "row_number": np.arange(len(values)),
        "vals": matrices.as_lists(values.astype(np.float64)),
        "neighbours": neighbours,
    }
    with stages.opened(outlying=pa.table(outlying), medians=medians) as stage:
        added = stage.fetch(queries.call("_dbaudit_explained", "outlying", "medians", owners))
    return {name: added[name] for name in added.column_names[1:]}


def _of_deviations(space: Searchable, rows: Ints, neighbours: Ints, owners: list[str]) -> Added:
    origin = pa.table({"i": np.arange(len(owners)) + 1, "median": np.zeros(len(owners))})
    return _explained(space.deviations(rows), neighbours, origin, owners)


def in_space(space: Searchable, rows: Ints, radius: Radius, metric: Metric, owners: list[str]) -> Added:
    """Only a number of neighbours gives a score its meaning, so a share `p` gets none."""
    added = _of_deviations(space, rows, space.neighbours(rows, radius.d), owners)
    return added | (
        {"score": metrics.distances(metric, space.squares(rows, radius.neighbours))} if radius.neighbours else {}
    )


def by_counting(counter: counting.Counter, rows: Ints, real: int, metric: Metric, owners: list[str]) -> Added:
    """The same for a whole table on any engine. Its first `real` rows are the source's, and the rest are decoys."""
    values, decoys = counter.values(rows), counter.values(np.arange(real, counter.size))
    far = counter.far_counts(values)[:, 0] - counting.far_decoys(counter, decoys, values)
    added = _explained(values, real - 1 - far, counter.medians(real), owners)
    if neighbours := counter.radius.neighbours:
        added["score"] = metrics.distances(metric, counter.squares(values, neighbours + 1, real))
    return added


def of_ranking(space: Searchable, ranking: Ranking, metric: Metric, owners: list[str], explain: bool) -> Added:
    added = {"score": metrics.distances(metric, ranking.squares), "rank": ranking.ranks}
    if explain:
        added["deviant_column"] = _of_deviations(space, ranking.rows, ranking.ranks, owners)["deviant_column"]
    return added


def extended(result: pa.Table, added: Added) -> pa.Table:
    if taken := columns.find(result, *added):
        raise InputError(f"the result gets a column {taken!r}, and the source has one; rename it with --query")
    return pa.table([*result.columns, *added.values()], names=[*result.column_names, *added])
