"""`rules check`: audit anybody's rules."""

import numpy as np
import pyarrow as pa

from dbaudit.calls.public import public
from dbaudit.choices import BlankLines, DecimalMark, Engine, Format, Unit
from dbaudit.constants import RESULT_LIMIT
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.itemsets import baskets, findings
from dbaudit.itemsets.definitions import Definition, rules_of
from dbaudit.itemsets.forms import BasketChoices, Items
from dbaudit.report.audit import Report
from dbaudit.rules import mining, results
from dbaudit.thresholds import Share


@public("rules check")
def check(
    source: Source,
    answer: Source,
    *,
    min_confidence: Share,
    min_support: Share | None = None,
    min_count: int | None = None,
    max_length: int | None = None,
    single_consequent: bool = False,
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
    """Audit `answer` as the rules of `source`, with certainty. Raises AnswerRejected if it is wrong."""
    choices = BasketChoices.of(locals())
    goal, confidence = (
        Definition(min_support, min_count, "all", max_length, limit),
        mining.confidence_of(min_confidence),
    )
    data = baskets.read(source, choices, con)
    lattice, codes = mining.lattice_of(data, goal), pa.array(np.arange(len(data.names), dtype=np.int32))
    truth = results.as_table(
        lattice, rules_of(lattice, confidence, single_consequent, limit), codes, data.size, ordered=False
    )
    given = findings.read_answer(data, answer, answer_table, con, True, lambda: len(truth), support_as, item_ids)
    case = findings.Case(data, goal, given)
    found = findings.findings(case, truth.rename_columns({"antecedent": "items"}), single_consequent)
    return findings.report(case, "rules", found).or_raise()
