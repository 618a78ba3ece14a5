"""The provider's side of an outlier job."""

from fractions import Fraction

import numpy as np
import pyarrow as pa

from dbaudit.database import queries
from dbaudit.errors import InputError
from dbaudit.io.sources import Source
from dbaudit.ledger import job_folder
from dbaudit.outliers import point_sources
from dbaudit.outliers.definitions import Definition, Radius, Top
from dbaudit.outliers.layout import PointChoices
from dbaudit.outliers.plans import OutlierRequest
from dbaudit.outliers.sides import Reference


def answer(request: OutlierRequest, sent: Source) -> pa.Table:
    """The tag of each outlier, with its score or with whether it also reaches the strict threshold."""
    definition, flag = _definition(request), request.reference and queries.quote(request.reference)
    by, where = list(filter(None, [request.by])), flag and f"{flag} = 0"
    choices = PointChoices(id=["tag"], columns=request.columns, decimal=".", by=by, where=where)
    data = point_sources.read(sent, choices, None, Reference(None, where=f"{flag} = 1") if flag else None, definition)
    if isinstance(definition, Radius) and request.min_far_strict:
        job_folder.require_rows(request, data.size)
        if definition.min_far > data.size:
            raise InputError("min_far in request.json is more than the number of rows")
        counter = data.counter(definition)
        rows = counter.outliers()
        far = counter.far_counts(counter.values(rows), min(request.min_far_strict - 1, data.size))[:, 0]
        return pa.table({"tag": data.take(rows)[0], "strict": far >= request.min_far_strict})
    space = data.space
    job_folder.require_rows(request, data.size + space.reference_size)
    if isinstance(definition, Radius):
        return data.take(space.outliers(definition)).select([0])
    ranking = space.top(definition)
    return pa.table({"tag": data.take(ranking.rows)[0], "score": np.sqrt(ranking.squares)})


def _definition(request: OutlierRequest) -> Definition:
    asked = {name for name, value in request.as_dict().items() if value is not None} - {
        "format",
        "task",
        "id",
        "rows",
        "columns",
    }
    is_a_share = Fraction(request.p or request.top_share or 1) <= 1
    if asked == {"d", "min_far", "min_far_strict"} and request.d is not None:
        return Radius(request.d, request.min_far or 0)
    if asked - {"by", "reference"} in ({"neighbours", "top"}, {"neighbours", "top_share"}) and is_a_share:
        return Top(request.neighbours or 0, request.top, request.top_share)
    if (
        asked - {"by", "reference"} in ({"d", "p"}, {"d", "neighbours"})
        and (request.by or request.reference)
        and is_a_share
    ):
        return Radius(request.d or 0, p=request.p, neighbours=request.neighbours)
    raise InputError(f"request.json does not define an outlier with {', '.join(sorted(asked)) or 'no field'}")
