"""`verify` for an itemset job."""

import pyarrow as pa

from dbaudit import macros
from dbaudit.io import sources
from dbaudit.itemsets import baskets, judging, mining, udfs
from dbaudit.itemsets.goals import Goal
from dbaudit.ledger import store
from dbaudit.report.audit import Report


def verify(
    ledger: store.Ledger,
    job: store.Job,
    answer: tuple[sources.Source, str | None, sources.Connection | None],
    support_as: str | None,
) -> Report:
    """The result comes from the owner's own counts, so it is exact whatever the answer says."""
    tables = ledger.tables(job)
    with udfs.stage(**tables) as stage:
        goal = Goal(min_count=stage.one(macros.call("dbaudit_masked_job", job.name))["min_count"])
        sent = baskets.of_lists(tables["dbaudit_baskets"]["items"])
        case = judging.Case(sent, goal, judging.read_answer(sent, *answer, False, support_as), job.name)
        findings, found = judging.judge_itemsets(case)
        result: pa.Table | None = None
        if found:
            stage.put(frequent=mining.as_table(found, sent))
            items = f"items::{stage.known_type(job.spec['item_type'])}[] AS items"
            result = stage.fetch(
                f"SELECT {items}, count, support " + macros.call("dbaudit_unmask", job.name, "frequent")
            )
    return judging.report(case, "itemsets", findings, result)
