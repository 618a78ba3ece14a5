"""Auditing an answer for `top`, `by` or `reference`. The owner finds the outliers herself, so the verdict is certain.

Ties at the cut of a ranking, and rows whose status turns on another program's rounding, are no fault either way.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dbaudit.database import queries, stages
from dbaudit.outliers import coordinates, counting, verdicts
from dbaudit.outliers.cases import Answer, Case, Faults
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.rankings import Ranked
from dbaudit.outliers.spaces import Ranking
from dbaudit.report.audit import Finding, Scene
from dbaudit.runtime.arrays import Ints

_DETAILED = 50  # rows of each code whose neighbours are counted for the report

_FAULTS = pa.schema({"code": pa.string(), "row_number": pa.int64(), "detail": pa.string()})
_RETURNED = "SELECT row_number, left(name, 80) AS given, NULL::BOOLEAN AS strict, NULL::VARCHAR AS altered FROM given"


class Outcome(NamedTuple):
    findings: tuple[Finding, ...]
    borderline: list[dict[str, Any]]
    evidence: pa.Table
    facts: dict[str, Any]
    outliers: Ints
    ranking: Ranking | None


def judge(case: Case, answer: Answer, known: Faults | None = None) -> Outcome:
    """Faults that are `known` already join those that the comparison finds."""
    if isinstance(case.definition, Radius):
        outliers = case.space.outliers(case.definition)
        faults = _radius_faults(case, case.definition, outliers, case.known(answer.rows)) | (known or {})
        return Outcome(
            *_verdict(case, answer.rows, answer.names, faults), {"returned": len(answer.rows)}, outliers, None
        )
    ranking = case.space.top(case.definition)
    ranked = Ranked(case, case.definition, ranking, answer)
    faults = ranked.faults() | (known or {})
    found, borderline, evidence = _verdict(case, answer.rows[ranked.lines], answer.names.take(ranked.lines), faults)
    cause = ranked.cause(faults) if found else None
    found = tuple(
        replace(each, cause=cause, at_least=ranked.is_cut_short and each.code in ("false_outlier", "wrong_score"))
        for each in found
    )
    return Outcome(found, borderline, evidence, ranked.facts() | {"returned": len(ranked.lines)}, ranking.rows, ranking)


def _verdict(
    case: Case, rows: Ints, names: pa.ChunkedArray, faults: Faults
) -> tuple[tuple[Finding, ...], list[dict[str, Any]], pa.Table]:
    """As `verdicts.judge`, for the lines that claim to be outliers."""
    found = [(code, row, detail) for code in faults for row, detail in faults[code]]
    found += [("false_outlier", row, "it is a row of the reference") for row in np.unique(rows[rows >= case.size])]
    table = pa.Table.from_pylist(
        [{"code": code, "row_number": row + 1, "detail": detail} for code, row, detail in found], _FAULTS
    )
    named = case.named(np.union1d(rows[rows >= 0], table["row_number"].to_numpy() - 1))
    given = pa.table({"row_number": pa.array(rows + 1, mask=rows < 0), "name": names})
    test = f"_dbaudit_outlier_test(1, 1, 1, true, false, 0, {queries.literal(case.prefix)}, 'exact', 0)"
    with stages.opened(faults=table, named=named, given=given) as stage:
        stage.keep("test", f"SELECT unnest({test})")
        stage.keep("returned", _RETURNED)
        return verdicts.judge(stage, queries.call("_dbaudit_compared_evidence", "named", "returned", "faults", "test"))


def facts_of(case: Case, outcome: Outcome, is_grouped: bool) -> dict[str, Any]:
    facts = {name: value for name, value in case.definition.facts().items() if value is not None} | outcome.facts
    facts |= {"groups": len(case.space.sizes)} if is_grouped else {}
    return facts | ({"reference_rows": case.space.reference_size} if case.space.reference_size else {})


def scene_of(case: Case, outcome: Outcome, owners: list[str]) -> Scene:
    marks = {"outlier": outcome.outliers} | verdicts.marks_of(outcome.evidence)
    marks = {mark: rows[rows < case.size] for mark, rows in marks.items()}
    return Scene.of(coordinates.names_of(owners), counting.plotted(case.space.values, case.size, marks))


def _radius_faults(case: Case, radius: Radius, outliers: Ints, listed: Ints) -> Faults:
    surely = maybe = outliers
    wrong, whole = np.setxor1d(outliers, listed), case.extent["whole"][0].as_py() and radius.d.is_integer()
    if len(wrong) and ((band := case.rounding(wrong, np.full(len(wrong), radius.d)).max()) > 1e-9 or not whole):
        surely, maybe = (case.space.outliers(radius.but(d=radius.d * (1 + side * band))) for side in (1, -1))
    missing, false = np.setdiff1d(surely, listed), np.setdiff1d(listed, maybe)
    faults = {"missing_outlier": missing, "false_outlier": false, "borderline": np.setdiff1d(wrong, [*missing, *false])}

    def detailed(rows: Ints) -> list[tuple[int, str]]:
        counts = case.space.neighbours(rows[:_DETAILED], radius.d)
        details = [f"{count:,} other rows are within d" for count in counts] + ["its claim is wrong"] * len(
            rows[_DETAILED:]
        )
        return list(zip(rows, details, strict=True))

    return {code: detailed(rows) for code, rows in faults.items()}
