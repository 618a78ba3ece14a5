"""`--explain`: what makes each outlier stand out."""

import numpy as np
import pyarrow as pa

from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.io import columns
from dbaudit.outliers import matrices
from dbaudit.runtime.arrays import Floats, Ints


def explained(result: pa.Table, values: Floats, neighbours: Ints, medians: pa.Table, names: list[str]) -> pa.Table:
    """The result with three more columns. `values` are its rows as they were mined, in the columns `names`."""
    outlying = pa.table(
        {"row_number": np.arange(len(values)), "vals": matrices.as_lists(values), "neighbours": neighbours}
    )
    with stages.opened(outlying=outlying, medians=medians) as stage:
        added = stage.fetch(queries.call("_dbaudit_explained", "outlying", "medians", names)).drop_columns("row_number")
    if taken := columns.find(result, *added.column_names):
        raise InputError(f"--explain adds a column {taken!r}, and the result has one; rename it with --query")
    return pa.table(result.columns + added.columns, names=result.column_names + added.column_names)
