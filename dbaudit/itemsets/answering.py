"""The provider's side of an itemset job."""

from typing import Any

import pyarrow as pa

from dbaudit.io.sources import Source
from dbaudit.itemsets import baskets, results
from dbaudit.itemsets.definitions import Definition
from dbaudit.ledger import job_folder


def answer(request: dict[str, Any], sent: Source) -> pa.Table:
    """Every frequent itemset, with its count."""
    goal, data = (
        Definition(min_count=job_folder.whole_number(request, "min_count"), is_a_job=True),
        baskets.read(sent, {"item": "items"}),
    )
    job_folder.require_rows(request, data.size)
    return results.as_table(goal.search(data), data).select(["items", "count"])
