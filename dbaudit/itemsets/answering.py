"""The provider's side of an itemset job."""

import pyarrow as pa

from dbaudit.io.sources import Source
from dbaudit.itemsets import baskets, results
from dbaudit.itemsets.definitions import Definition
from dbaudit.itemsets.forms import BasketChoices
from dbaudit.itemsets.plans import ItemsetRequest
from dbaudit.ledger import job_folder


def answer(request: ItemsetRequest, sent: Source) -> pa.Table:
    """Every frequent itemset, with its count."""
    goal = Definition(min_count=request.min_count, is_a_job=True)
    data = baskets.read(sent, BasketChoices(item="items"))
    job_folder.require_rows(request, data.size)
    return results.as_table(goal.search(data), data, ordered=False).select(["items", "count"])
