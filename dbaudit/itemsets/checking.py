"""`itemsets check`: audit anybody's itemsets."""

from dbaudit.calls.public import public
from dbaudit.choices import BlankLines, DecimalMark, Engine, Format, Kind, Unit
from dbaudit.constants import RESULT_LIMIT
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.itemsets import baskets, findings
from dbaudit.itemsets.definitions import Definition
from dbaudit.itemsets.forms import BasketChoices, Items
from dbaudit.report.audit import Report
from dbaudit.thresholds import Share


@public("itemsets check")
def check(
    source: Source,
    answer: Source,
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    kind: Kind = "all",
    max_length: int | None = None,
    limit: int = RESULT_LIMIT,
    support_as: Unit | None = None,
    item_ids: Source = None,
    answer_table: str | None = None,
    basket: Names | None = None,
    item: str | None = None,
    label: str | None = None,
    ignore_items: Items | None = None,
    exclude: Names | None = None,
    item_separator: str | None = None,
    format: Format | None = None,
    blank_lines: BlankLines | None = None,
    con: Connection | None = None,
    table: str | None = None,
    query: str | None = None,
    where: str | None = None,
    decimal: DecimalMark | None = None,
    no_header: bool | None = None,
    threads: int | None = None,
    engine: Engine | None = None,
    master: str | None = None,
    config: PathLike | None = None,
) -> Report:
    """Audit `answer` as the frequent itemsets of `source`, with certainty. Raises AnswerRejected if it is wrong."""
    choices = BasketChoices.of(locals())
    goal, data = Definition(min_support, min_count, kind, max_length, limit), baskets.read(source, choices, con)
    given = findings.read_answer(data, answer, answer_table, con, False, lambda: goal.size(data), support_as, item_ids)
    case = findings.Case(data, goal, given)
    return findings.report(case, "itemsets", findings.judge_itemsets(case)[0]).or_raise()
