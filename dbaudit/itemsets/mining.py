"""`itemsets mine`."""

from typing import Unpack

import pyarrow as pa

from dbaudit import calls, thresholds
from dbaudit.constants import RESULT_LIMIT
from dbaudit.io.sources import Source
from dbaudit.itemsets import baskets, forms, labels, results
from dbaudit.itemsets.definitions import Definition


@calls.public
def mine(
    source: Source,
    *,
    min_support: thresholds.Share | None = None,
    min_count: int | None = None,
    kind: str = "all",
    max_length: int | None = None,
    limit: int = RESULT_LIMIT,
    **reading: Unpack[forms.Reading],
) -> pa.Table:
    """The frequent itemsets, as `items` (ascending), `count` and `support`."""
    goal = Definition(min_support, min_count, kind, max_length, limit)
    data = baskets.read(source, reading)
    return labels.added(results.as_table(goal.search(data, condensable=True), data), data.labels)
