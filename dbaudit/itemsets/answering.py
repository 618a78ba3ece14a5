"""The provider's side of an itemset job."""

from typing import Any

import pyarrow as pa

from dbaudit.io.sources import Source
from dbaudit.itemsets import baskets, mining
from dbaudit.itemsets.goals import Goal
from dbaudit.ledger import folders


def answer(request: dict[str, Any], sent: Source) -> pa.Table:
    """Every frequent itemset, with its count."""
    goal, data = (
        Goal(min_count=folders.whole_number(request, "min_count"), is_a_job=True),
        baskets.read(sent, {"item": "items"}),
    )
    folders.require_rows(request, data.size)
    return mining.as_table(goal.search(data), data).select(["items", "count"])
