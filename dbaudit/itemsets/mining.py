"""`itemsets mine`."""

from typing import Unpack

import numpy as np
import pyarrow as pa

from dbaudit import calls, thresholds
from dbaudit.arrays import Int32s, Ints
from dbaudit.io.sources import Source
from dbaudit.itemsets import baskets, forms, labels
from dbaudit.itemsets.goals import LIMIT, Goal
from dbaudit.itemsets.kernels.miner import Found


@calls.public
def mine(
    source: Source,
    *,
    min_support: thresholds.Share | None = None,
    min_count: int | None = None,
    kind: str = "all",
    max_length: int | None = None,
    limit: int = LIMIT,
    **reading: Unpack[forms.Reading],
) -> pa.Table:
    """The frequent itemsets, as `items` (ascending), `count` and `support`."""
    goal = Goal(min_support, min_count, kind, max_length, limit)
    data = baskets.read(source, reading)
    return labels.added(as_table(goal.search(data, condensable=True), data), data.labels)


def as_table(found: Found, data: baskets.Counted) -> pa.Table:
    direct = data.names.type == pa.int64()  # then the kernel writes the items themselves

    def finish(starts: Int32s, items: Ints, counts: Ints) -> pa.RecordBatch:
        named = pa.ListArray.from_arrays(starts, items if direct else data.names.take(items))
        return pa.record_batch({"items": named, "count": counts, "support": counts / data.size})

    written = data.names.to_numpy().copy() if direct else np.arange(len(data.names))
    return pa.Table.from_batches(found.pieces(written, finish))
