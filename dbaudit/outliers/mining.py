"""`outliers mine`."""

import pyarrow as pa

from dbaudit import thresholds
from dbaudit.io.sources import Connection, Source
from dbaudit.outliers import points
from dbaudit.outliers.kernels.index import Index


def mine(
    source: Source,
    *,
    p: thresholds.Share,
    d: float,
    id: str | None = None,
    row_numbers: bool = False,
    columns: points.Names | None = None,
    exclude: points.Names = (),
    decimal: str | None = None,
    table: str | None = None,
    con: Connection | None = None,
) -> pa.Table:
    """The id and mined columns of each row with at least a share `p` of all rows farther than `d`, in source order."""
    share, d = thresholds.fraction(p, "--p"), points.radius(d)
    data = points.read(source, table, con, id, row_numbers, columns, exclude, decimal)
    return data.table.take(Index(data.values, d, thresholds.at_least(share, len(data.values))).outliers())
