"""The provider's side of an outlier job."""

import pyarrow as pa

from dbaudit.errors import InputError
from dbaudit.io.sources import Source
from dbaudit.ledger import job_folder
from dbaudit.outliers import point_sources
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.layout import PointChoices
from dbaudit.outliers.plans import OutlierRequest


def answer(request: OutlierRequest, sent: Source) -> pa.Table:
    """The tag of each outlier, and whether it also reaches the strict threshold."""
    data = point_sources.read(sent, PointChoices(id=["tag"], columns=request.columns, decimal="."))
    job_folder.require_rows(request, data.size)
    if request.min_far > data.size:
        raise InputError("min_far in request.json is more than the number of rows")
    counter = data.counter(Radius(request.d, request.min_far))
    rows = counter.outliers()
    far = counter.far_counts(counter.values(rows), min(request.min_far_strict - 1, data.size))[:, 0]
    return pa.table({"tag": data.take(rows)[0], "strict": far >= request.min_far_strict})
