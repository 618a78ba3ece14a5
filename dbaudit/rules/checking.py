"""`rules check`: audit anybody's rules."""

from typing import Unpack

import numpy as np
import pyarrow as pa

from dbaudit import calls, thresholds
from dbaudit.constants import RESULT_LIMIT
from dbaudit.io.sources import Source
from dbaudit.itemsets import baskets, findings, forms
from dbaudit.itemsets.definitions import Definition, rules_of
from dbaudit.report.audit import Report
from dbaudit.rules import mining, results


@calls.public
def check(
    source: Source,
    answer: Source,
    *,
    min_confidence: thresholds.Share,
    min_support: thresholds.Share | None = None,
    min_count: int | None = None,
    max_length: int | None = None,
    single_consequent: bool = False,
    limit: int = RESULT_LIMIT,
    support_as: str | None = None,
    item_ids: Source | None = None,
    answer_table: str | None = None,
    **reading: Unpack[forms.Reading],
) -> Report:
    """Audit `answer` as the rules of `source`, with certainty. Raises AnswerRejected if it is wrong."""
    goal, confidence = (
        Definition(min_support, min_count, "all", max_length, limit),
        mining.confidence_of(min_confidence),
    )
    data = baskets.read(source, reading)
    lattice, codes = mining.lattice_of(data, goal), pa.array(np.arange(len(data.names), dtype=np.int32))
    truth = results.as_table(lattice, rules_of(lattice, confidence, single_consequent, limit), codes, data.size)
    given = findings.read_answer(
        data, answer, answer_table, reading.get("con"), True, lambda: len(truth), support_as, item_ids
    )
    case = findings.Case(data, goal, given)
    found = findings.findings(case, truth.rename_columns({"antecedent": "items"}), single_consequent)
    return findings.report(case, "rules", found).or_raise()
