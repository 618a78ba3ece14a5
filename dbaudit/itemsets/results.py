"""Found itemsets as a table."""

import numpy as np
import pyarrow as pa

from dbaudit import formulas
from dbaudit.itemsets import baskets
from dbaudit.itemsets.kernels.miner import Found
from dbaudit.runtime.arrays import Int32s, Ints


def as_table(found: Found, data: baskets.Counted, ordered: bool = True) -> pa.Table:
    """The itemsets, commonest first if `ordered`."""
    direct = data.names.type == pa.int64()  # then the kernel writes the items themselves

    def finish(starts: Int32s, items: Ints, counts: Ints) -> pa.RecordBatch:
        named = pa.ListArray.from_arrays(starts, items if direct else data.names.take(items))
        return pa.record_batch({"items": named, "count": counts, "support": formulas.support(counts, data.size)})

    written = data.names.to_numpy().copy() if direct else np.arange(len(data.names))
    pieces = found.ordered_pieces(written, data.size, finish) if ordered else found.pieces(written, finish)
    return pa.Table.from_batches(pieces)
