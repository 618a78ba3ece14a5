"""The provider's side of an itemset job."""

from typing import Any

import pyarrow as pa

from dbaudit.itemsets import mining
from dbaudit.ledger.folders import whole_number


def answer(request: dict[str, Any], sent: pa.Table) -> pa.Table:
    """Every frequent itemset, with its count."""
    return mining.mine(sent, min_count=whole_number(request, "min_count"), item="items").select(["items", "count"])
