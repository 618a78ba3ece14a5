"""`verify` for an itemset job."""

import pyarrow as pa

from dbaudit.database import queries, stages
from dbaudit.itemsets import baskets, findings, snapshots
from dbaudit.itemsets.definitions import Definition
from dbaudit.ledger.tasks import Audit
from dbaudit.report.audit import Report


def verify(snapshot: snapshots.SentBaskets, audit: Audit) -> Report:
    """The result comes from the owner's own counts, so it is exact whatever the answer says."""
    job, (sent, fakes) = snapshot.job, snapshot.counted()
    goal = Definition(min_count=job.plan.min_count, is_a_job=True)
    given = findings.read_answer(
        sent, audit.answer, audit.answer_table, audit.con, False, lambda: goal.size(sent), audit.support_as
    )
    case = findings.Case(sent, goal, given, job.name)
    faults, found = findings.judge_itemsets(case)
    result: pa.Table | None = None
    if found:
        itemsets, counts = found.itemsets(len(sent.names))
        frequent = {"items": baskets.as_lists(itemsets, sent.names), "count": counts, "fakes": fakes.count(itemsets)}
        with stages.opened(frequent=pa.table(frequent), dbaudit_items=snapshot.items, **job.tables()) as stage:
            items = f"items::{stage.known_type(job.plan.item_type)}[] AS items"
            result = stage.fetch(
                f"SELECT {items}, count, support " + queries.call("_dbaudit_unmask", job.name, "frequent")
            )
    return findings.report(case, "itemsets", faults, result)


def labels_of(sent: snapshots.SentBaskets) -> pa.Table | None:
    """The names in the job's item map, if it has any."""
    named = sent.items.filter(sent.items["label"].is_valid()).select(["item", "label"])
    return named if named.num_rows or sent.job.plan.has_labels else None
