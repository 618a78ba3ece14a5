"""The provider's side of an outlier job."""

from typing import Any

import pyarrow as pa

from dbaudit.errors import InputError
from dbaudit.io.sources import Source
from dbaudit.ledger import job_folder
from dbaudit.outliers import definitions, point_sources


def answer(request: dict[str, Any], sent: Source) -> pa.Table:
    """The tag of each outlier, and whether it also reaches the strict threshold."""
    min_far, strict = job_folder.whole_number(request, "min_far"), job_folder.whole_number(request, "min_far_strict")
    columns, d = request.get("columns"), request.get("d")
    if not isinstance(columns, list) or not all(isinstance(name, str) for name in columns):
        raise InputError("columns in request.json must be a list of names")
    data = point_sources.read(sent, {"id": "tag", "columns": columns, "decimal": "."})
    job_folder.require_rows(request, data.size)
    if not isinstance(d, int | float) or min_far > data.size:
        raise InputError("request.json needs a number d, and a min_far of at most the number of rows")
    counter = data.counter(definitions.radius(d), min_far)
    rows = counter.outliers()
    far = counter.far_counts(counter.values(rows), min(strict - 1, data.size))[:, 0]
    return pa.table({"tag": data.take(rows)[0], "strict": far >= strict})
