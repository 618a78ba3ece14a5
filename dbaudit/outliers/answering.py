"""The provider's side of an outlier job."""

from typing import Any

import pyarrow as pa

from dbaudit.errors import InputError
from dbaudit.io.sources import Source
from dbaudit.ledger import folders
from dbaudit.outliers import clouds, goals


def answer(request: dict[str, Any], sent: Source) -> pa.Table:
    """The tag of each outlier, and whether it also reaches the strict threshold."""
    min_far, strict = folders.whole_number(request, "min_far"), folders.whole_number(request, "min_far_strict")
    columns, d = request.get("columns"), request.get("d")
    if not isinstance(columns, list) or not all(isinstance(name, str) for name in columns):
        raise InputError("columns in request.json must be a list of names")
    cloud = clouds.read(sent, {"id": "tag", "columns": columns, "decimal": "."})
    folders.require_rows(request, cloud.size)
    if not isinstance(d, int | float) or min_far > cloud.size:
        raise InputError("request.json needs a number d, and a min_far of at most the number of rows")
    counter = cloud.counter(goals.radius(d), min_far)
    rows = counter.outliers()
    far = counter.far_counts(counter.values(rows), min(strict - 1, cloud.size))[:, 0]
    return pa.table({"tag": cloud.take(rows)[0], "strict": far >= strict})
