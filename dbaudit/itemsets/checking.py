"""`itemsets check`: audit anybody's itemsets."""

from typing import Unpack

from dbaudit import calls, thresholds
from dbaudit.constants import RESULT_LIMIT
from dbaudit.io.sources import Source
from dbaudit.itemsets import baskets, findings, forms
from dbaudit.itemsets.definitions import Definition
from dbaudit.report.audit import Report


@calls.public
def check(
    source: Source,
    answer: Source,
    *,
    min_support: thresholds.Share | None = None,
    min_count: int | None = None,
    kind: str = "all",
    max_length: int | None = None,
    limit: int = RESULT_LIMIT,
    support_as: str | None = None,
    item_ids: Source | None = None,
    answer_table: str | None = None,
    **reading: Unpack[forms.Reading],
) -> Report:
    """Audit `answer` as the frequent itemsets of `source`, with certainty. Raises AnswerRejected if it is wrong."""
    goal, data = Definition(min_support, min_count, kind, max_length, limit), baskets.read(source, reading)
    given = findings.read_answer(
        data, answer, answer_table, reading.get("con"), False, lambda: goal.size(data), support_as, item_ids
    )
    case = findings.Case(data, goal, given)
    return findings.report(case, "itemsets", findings.judge_itemsets(case)[0]).or_raise()
