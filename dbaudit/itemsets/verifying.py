"""`verify` for an itemset job."""

import pyarrow as pa

from dbaudit.database import queries, stages
from dbaudit.io import sources
from dbaudit.itemsets import baskets, findings, snapshots
from dbaudit.itemsets.definitions import Definition
from dbaudit.ledger.job import Job
from dbaudit.report.audit import Report


def verify(
    job: Job,
    snapshot: snapshots.SentBaskets,
    answer: tuple[sources.Source, str | None, sources.Connection | None],
    support_as: str | None,
) -> Report:
    """The result comes from the owner's own counts, so it is exact whatever the answer says."""
    sent, fakes = snapshot.counted()
    goal = Definition(min_count=job.spec["min_count"], is_a_job=True)
    given = findings.read_answer(sent, *answer, False, lambda: goal.size(sent), support_as)
    case = findings.Case(sent, goal, given, job.name)
    faults, found = findings.judge_itemsets(case)
    result: pa.Table | None = None
    if found:
        itemsets, counts = found.itemsets(len(sent.names))
        frequent = {"items": baskets.as_lists(itemsets, sent.names), "count": counts, "fakes": fakes.count(itemsets)}
        with stages.opened(frequent=pa.table(frequent), dbaudit_items=snapshot.items, **job.tables()) as stage:
            items = f"items::{stage.known_type(job.spec['item_type'])}[] AS items"
            result = stage.fetch(
                f"SELECT {items}, count, support " + queries.call("_dbaudit_unmask", job.name, "frequent")
            )
    return findings.report(case, "itemsets", faults, result)


def labels_of(job: Job, items: pa.Table) -> pa.Table | None:
    """The names in an item map, if the job has any."""
    named = items.filter(items["label"].is_valid()).select(["item", "label"])
    return named if named.num_rows or job.spec.get("labelled") else None
