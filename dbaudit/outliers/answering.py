"""The provider's side of an outlier job."""

from typing import Any

import pyarrow as pa

from dbaudit.errors import InputError
from dbaudit.ledger.folders import whole_number
from dbaudit.outliers import points
from dbaudit.outliers.kernels.index import Index


def answer(request: dict[str, Any], sent: pa.Table) -> pa.Table:
    """The tag of each outlier, and whether it also reaches the strict threshold."""
    min_far, strict = whole_number(request, "min_far"), whole_number(request, "min_far_strict")
    columns, d = request.get("columns"), request.get("d")
    if not isinstance(columns, list) or not all(isinstance(name, str) for name in columns):
        raise InputError("columns in request.json must be a list of names")
    if not isinstance(d, int | float) or min_far > sent.num_rows:
        raise InputError("request.json needs a number d, and a min_far of at most the number of rows")
    data = points.read(sent, None, None, "tag", False, columns, ())
    index = Index(data.values, points.radius(d), min_far)
    rows = index.outliers()
    far = index.far_counts(data.values[rows], min(strict - 1, sent.num_rows))[:, 0]
    return pa.table({"tag": data.table[0].take(rows), "strict": far >= strict})
