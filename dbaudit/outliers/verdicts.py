"""Turning counts into a report that claims what was proved and no more."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import thresholds
from dbaudit.database import queries, stages
from dbaudit.report.audit import Finding, Report, findings_of, unchecked
from dbaudit.runtime.arrays import Ints

_EVIDENCE = queries.call("_dbaudit_outlier_evidence", "sent", "returned", "counts", "test")


def risk_of(level: str, risk: float) -> float:
    """The risk that the counting may take at this level."""
    thresholds.fraction(risk, "--risk")
    return float(risk) if level == "sampled" else 0.0


def room(rows: int, columns: int) -> Callable[[], int]:
    """The bytes that an answer may need: every row, with every column as text."""
    return lambda: rows * (256 + 32 * columns)


def judge(stage: stages.Stage, query: str = _EVIDENCE) -> tuple[tuple[Finding, ...], list[dict[str, Any]], pa.Table]:
    """The findings, the borderline rows, and all the evidence that the query gives."""
    evidence = stage.keep("evidence", query)
    borderline = (
        evidence.filter(pc.equal(evidence["code"], "borderline")).sort_by("row_number").select(["id", "detail"])
    )
    findings = findings_of(stage.fetch(queries.call("_dbaudit_outlier_findings", "evidence", "returned", "test")))
    return findings, borderline.to_pylist(), evidence


def columns_seen(given: pa.Table, checked: list[str]) -> dict[str, list[str]]:
    return {"checked": checked, "ignored": [name for name in given.column_names if name not in checked]}


def marks_of(evidence: pa.Table) -> dict[str, Ints]:
    """The rows to point out in a plot."""
    codes = {"missed": "missing_outlier", "false": "false_outlier"}
    return {
        mark: evidence.filter(pc.equal(evidence["code"], code))["row_number"].to_numpy() - 1
        for mark, code in codes.items()
    }


def for_provider(findings: tuple[Finding, ...], evidence: pa.Table, min_far: int) -> tuple[Finding, ...]:
    """The findings by tag alone. Decoys are counted, worded and ordered like any row, so none can be told apart."""
    merged = {"missing_decoy": "missing_outlier", "returned_decoy": "false_outlier"}
    wordings = {"missing_outlier": "Outliers are missing", "false_outlier": "Ordinary rows were returned as outliers"}
    shown = []
    for code in dict.fromkeys(merged.get(finding.code, finding.code) for finding in findings):
        alike = [finding for finding in findings if merged.get(finding.code, finding.code) == code]
        rows = evidence.filter(pc.is_in(evidence["code"], pa.array([finding.code for finding in alike]))).sort_by("tag")
        examples = []
        for row in rows[:20].to_pylist():
            detail = "its claim is wrong" if code in wordings and min_far else row["detail"]
            if code in wordings and row["far"] is not None:
                bound = "at most " * (code == "false_outlier")
                detail = f"{bound}{row['far']:,} rows are farther than d; min_far is {min_far:,}"
            examples.append({"tag": row["tag"], "detail": detail})
        shown.append(
            Finding(code, len(rows), code == "missing_outlier", wordings.get(code, alike[0].message), None, examples)
        )
    return tuple(sorted(shown, key=lambda finding: finding.code))


def _statement(level: str, risk: float, facts: dict[str, Any], accepted: bool) -> str:
    if not accepted:
        return "Proved: the answer is wrong. Each finding rests on an exact count or comparison, not on a sample."
    if level == "decoys":
        return (
            f"Not proved. All {facts['far_decoys'] + facts['near_decoys']:,} decoys were labelled rightly, which "
            f"catches, with probability {facts['decoy_confidence']:g}, an answer that drops "
            f"{facts['tolerance'] * 100:g}% of the outliers or adds {facts['tolerance'] * 100:g}% of all ordinary rows "
            "at random. A provider who spots the decoys is not caught; the default level would catch one."
        )
    rounding = ""
    if borderline := facts["borderline"]:
        doubt = "a tie at the cut or on rounding" if "top" in facts else "rounding"
        rounding = f" The status of {borderline:,} borderline rows turns on {doubt}, and the owner's count settles it."
    if level == "exact":
        return (
            f"Proved with certainty: the answer names exactly the outliers among all {facts['rows']:,} rows.{rounding}"
        )
    return (
        f"Proved: the answer names exactly the outliers among all {facts['rows']:,} rows. A wrong list would have "
        f"passed with probability at most {risk:g}, whatever the provider knew.{rounding}"
    )


def report(
    level: str,
    risk: float,
    facts: dict[str, Any],
    findings: tuple[Finding, ...],
    borderline: list[dict[str, Any]],
    job: str | None = None,
    result: pa.Table | None = None,
) -> Report:
    facts = facts | {"borderline": len(borderline), "borderline_examples": borderline[:5]}
    proved = _statement(level, risk, facts, not findings)
    if "scores_checked" in facts and not findings:
        proved += f" The scores of its {facts['scores_checked']:,} top rows are right to the digits given."
        proved += f" Its other {facts['scores_not_checked']:,} scores were not checked." * bool(
            facts["scores_not_checked"]
        )
    if facts.get("is_float32") and not findings and (borderline or "scores_checked" in facts):
        proved += " The table is float32, so the rounding of float32 arithmetic was allowed for."
    proved += "" if findings else unchecked(facts["ignored"])
    if dropped := len(facts["not_audited"]):
        reason = "a NULL or for too small a group" if "groups" in facts else "a NULL"
        proved += f" {dropped:,} more {'row was' if dropped == 1 else 'rows were'} dropped for {reason},"
        proved += " and not audited."
    return Report("outliers", level, None if level == "decoys" else risk, proved, findings, job, facts, result)
