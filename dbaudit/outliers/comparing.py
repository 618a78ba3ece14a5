"""Auditing an answer for `top`, `by` or `reference`. The owner finds the outliers herself, so the verdict is certain.

Ties at the cut of a ranking, and rows whose status turns on another program's rounding, are no fault either way.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dbaudit.choices import Metric
from dbaudit.database import queries, stages
from dbaudit.outliers import coordinates, counting, metrics, scores, verdicts
from dbaudit.outliers.definitions import Definition, Radius, Top
from dbaudit.outliers.spaces import Ranking, Searchable
from dbaudit.report.audit import Finding, Scene
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Bools, Floats, Ints

_BATCH = 1000  # Rows that are not among the top are scored so many at a time, until one is proved wrong.
_TRIED = 50  # rows whose scores are held against each likely cause

Faults = dict[str, list[tuple[int, str]]]  # for each code, its rows and what is wrong with them


class Answer(NamedTuple):
    """An answer, a line at a time."""

    rows: Ints  # -1 where a line names no row
    names: pa.ChunkedArray  # the id or tag that it gives, as text
    picked: Bools | None = None  # which lines it labels as outliers, if it has labels beside its scores
    scores: pa.ChunkedArray | None = None


@dataclass(frozen=True)
class Case:
    space: Searchable
    definition: Definition
    metric: Metric  # of the answer's scores
    extent: pa.Table  # the row of _dbaudit_ranges, with is_float32
    named: Callable[[Ints], pa.Table]  # the row_number, id and tag of some ascending rows
    prefix: str | None = None  # of a job's tags
    unscaled: Callable[[], Searchable] | None = None

    @property
    def size(self) -> int:
        return self.space.size

    def rounding(self, distances: Floats) -> Floats:
        """How far off, relatively, another program may be at each of these distances."""
        with stages.opened(
            extent=self.extent, asked=pa.table({"line": np.arange(len(distances)), "d": distances})
        ) as stage:
            found = stage.fetch("SELECT _dbaudit_rounding(e, a.d)::DOUBLE FROM asked a, extent e ORDER BY a.line ASC")[
                0
            ]
        return np.asarray(np.maximum(found.to_numpy(), metrics.ROUNDING.get(self.metric, 0)))


class Outcome(NamedTuple):
    findings: tuple[Finding, ...]
    borderline: list[dict[str, Any]]
    evidence: pa.Table
    facts: dict[str, Any]
    outliers: Ints
    ranking: Ranking | None


def judge(case: Case, answer: Answer) -> Outcome:
    lines, facts, ranking, cause = np.arange(len(answer.rows)), {}, None, None
    if isinstance(case.definition, Radius):
        outliers = case.space.outliers(case.definition)
        faults = _radius_faults(case, case.definition, outliers, _known(case, answer.rows))
    else:
        ranking = case.space.top(case.definition)
        ranked = _Ranked(case, case.definition, ranking, answer)
        outliers, lines, faults, facts = ranking.rows, ranked.lines, ranked.faults(), ranked.facts()
        cause = (
            ranked.cause(faults)
            if any(faults.get(code) for code in ("missing_outlier", "false_outlier", "wrong_score"))
            else None
        )
    rows = answer.rows[lines]
    faults["false_outlier"] += [(row, "it is a row of the reference") for row in np.unique(rows[rows >= case.size])]

    found = [
        {"code": code, "row_number": int(row) + 1, "detail": detail} for code in faults for row, detail in faults[code]
    ]
    table = pa.Table.from_pylist(
        found, pa.schema({"code": pa.string(), "row_number": pa.int64(), "detail": pa.string()})
    )
    sent = case.named(np.union1d(rows[rows >= 0], table["row_number"].to_numpy() - 1))
    returned = pa.table({"row_number": pa.array(rows + 1, mask=rows < 0), "name": answer.names.take(lines)})
    with stages.opened(faults=table, named=sent, given=returned) as stage:
        stage.keep(
            "test",
            f"SELECT unnest(_dbaudit_outlier_test(1, 1, 1, true, 0, {queries.literal(case.prefix)}, 'exact', 0))",
        )
        stage.keep(
            "returned",
            "SELECT row_number, left(name, 80) AS given, NULL::BOOLEAN AS strict, NULL::VARCHAR AS altered FROM given",
        )
        findings, borderline, evidence = verdicts.judge(
            stage, queries.call("_dbaudit_compared_evidence", "named", "returned", "faults", "test")
        )
    if ranking:
        findings = tuple(
            replace(each, cause=cause, at_least=each.code == "false_outlier" and ranked.is_cut_short)
            for each in findings
        )
    return Outcome(findings, borderline, evidence, facts | {"returned": len(lines)}, outliers, ranking)


def facts_of(case: Case, outcome: Outcome, is_grouped: bool) -> dict[str, Any]:
    facts = {name: value for name, value in case.definition.facts().items() if value is not None} | outcome.facts
    facts |= {"groups": len(case.space.sizes)} if is_grouped else {}
    return facts | ({"reference_rows": case.space.reference_size} if case.space.reference_size else {})


def scene_of(case: Case, outcome: Outcome, owners: list[str]) -> Scene:
    marks = {"outlier": outcome.outliers} | verdicts.marks_of(outcome.evidence)
    marks = {mark: rows[rows < case.size] for mark, rows in marks.items()}
    return Scene.of(coordinates.names_of(owners), counting.plotted(case.space.values, case.size, marks))


def _known(case: Case, rows: Ints) -> Ints:
    return np.unique(rows[(rows >= 0) & (rows < case.size)])


def _radius_faults(case: Case, radius: Radius, outliers: Ints, listed: Ints) -> Faults:
    surely = maybe = outliers
    wrong, whole = np.setxor1d(outliers, listed), case.extent["whole"][0].as_py() and radius.d.is_integer()
    if len(wrong) and ((band := case.rounding(np.array([radius.d]))[0]) > 1e-9 or not whole):
        surely, maybe = (case.space.outliers(radius.but(d=radius.d * (1 + side * band))) for side in (1, -1))
    missing, false = np.setdiff1d(surely, listed), np.setdiff1d(listed, maybe)
    faults = {"missing_outlier": missing, "false_outlier": false, "borderline": np.setdiff1d(wrong, [*missing, *false])}

    def detailed(rows: Ints) -> list[tuple[int, str]]:
        counts = case.space.neighbours(rows[:_TRIED], radius.d)
        details = [f"{count:,} other rows are within d" for count in counts] + ["its claim is wrong"] * len(
            rows[_TRIED:]
        )
        return list(zip(rows, details, strict=True))

    return {code: detailed(rows) for code, rows in faults.items()}


class _Ranked:
    """An answer held against the true ranking. `lines` are those of its lines that claim a place at the top."""

    def __init__(self, case: Case, top: Top, ranking: Ranking, answer: Answer) -> None:
        self._case, self._top, self._ranking, self._answer = case, top, ranking, answer
        self._groups, self._wanted = case.space.groups, top.counts(case.space.sizes)
        self._cuts = ranking.squares[np.cumsum(self._wanted) - 1]
        self._bands = case.rounding(np.sqrt(self._cuts))
        self._squares = np.full(case.size, np.nan)
        self._squares[ranking.rows] = ranking.squares
        self._scores_all = answer.scores is not None and len(_known(case, answer.rows)) == case.size
        self.lines, self.is_cut_short = self._claiming(), False
        self._listed = _known(case, answer.rows[self.lines])
        self._scored = np.empty(0, np.int64)

    def _claiming(self) -> Ints:
        """If every row has a score and none a label, the greatest claim the top. Their ties go as the truth does."""
        rows, picked, stated = self._answer.rows, self._answer.picked, self._answer.scores
        if picked is not None or not self._scores_all or stated is None:
            return np.arange(len(rows)) if picked is None else np.flatnonzero(picked)
        lines = np.flatnonzero((rows >= 0) & (rows < self._case.size))
        groups, given = self._groups[rows[lines]], np.nan_to_num(scores.as_numbers(stated)[lines], nan=-np.inf)
        order = np.lexsort((np.isnan(self._squares[rows[lines]]), -given, groups))
        places = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        return np.union1d(lines[order[places < self._wanted[groups[order]]]], np.flatnonzero(rows < 0))

    def _sides(self, rows: Ints) -> Ints:
        """1 for a row that is surely above its group's cut, -1 for one surely under it, and 0 for a tie."""
        cuts, bands, squares = self._cuts[self._groups[rows]], self._bands[self._groups[rows]], self._squares[rows]
        return np.asarray((squares > cuts * (1 + bands) ** 2).astype(np.int64) - (squares < cuts * (1 - bands) ** 2))

    def faults(self) -> Faults:
        others = self._listed[np.isnan(self._squares[self._listed])]
        for start, stop in threads.spans(len(others), _BATCH):
            self._squares[others[start:stop]] = self._case.space.squares(others[start:stop], self._top.neighbours)
            if self._sides(others[start:stop]).any():
                others, self.is_cut_short = others[:stop], stop < len(others)
                break
        absent = np.setdiff1d(self._ranking.rows, self._listed, assume_unique=True)
        ties, stand_ins = absent[self._sides(absent) == 0], others[self._sides(others) == 0]
        # A tie may be left out for another. Labels beside a score for every row may leave ties out, as PyOD's do.
        spare, unreplaced = np.bincount(self._groups[stand_ins], minlength=len(self._wanted)), []
        for row in () if self._scores_all and self._answer.picked is not None else ties:
            spare[self._groups[row]] -= 1
            unreplaced += [row] * bool(spare[self._groups[row]] < 0)
        rows = {
            "missing_outlier": [*absent[self._sides(absent) > 0], *unreplaced],
            "false_outlier": others[self._sides(others) < 0],
            "borderline": [*np.setdiff1d(ties, unreplaced), *stand_ins],
        }
        faults = {code: [(row, self._detail(row)) for row in some] for code, some in rows.items()}
        return faults | {"wrong_score": self._wrong_scores()}

    def _score(self, square: float) -> str:
        return f"{metrics.distances(self._case.metric, np.array([square]))[0]:.9g}"

    def _detail(self, row: int) -> str:
        own, cut = map(self._score, (self._squares[row], self._cuts[self._groups[row]]))
        return f"its score is {own}, and the least at the top is {cut}"

    def _wrong_scores(self) -> list[tuple[int, str]]:
        rows, stated = self._answer.rows, self._answer.scores
        if stated is None:
            return []
        lines = np.flatnonzero((rows >= 0) & (rows < self._case.size))
        self._scored = lines = lines[~np.isnan(self._squares[rows[lines]])]
        wrong = lines[~self._agree(lines, self._squares[rows[lines]])]
        return [
            (rows[line], f"its score is {self._score(self._squares[rows[line]])}, not {str(stated[line].as_py())[:40]}")
            for line in wrong
        ]

    def _bounds(self, lines: Ints, squares: Floats) -> list[Floats]:
        bands = self._bands[self._groups[self._answer.rows[lines]]]
        return [metrics.distances(self._case.metric, squares * (1 + side * bands) ** 2) for side in (-1, 1)]

    def _agree(self, lines: Ints, squares: Floats, power: int = 1) -> Bools:
        assert self._answer.scores is not None
        return scores.agree(self._answer.scores, lines, *(bound**power for bound in self._bounds(lines, squares)))

    def facts(self) -> dict[str, Any]:
        if self._answer.scores is None:
            return {}
        return {"scores_checked": len(self._scored), "scores_not_checked": len(self._answer.rows) - len(self._scored)}

    def _mistakes(self) -> Iterator[tuple[str, Searchable, int]]:
        space, neighbours = self._case.space, self._top.neighbours
        if neighbours > 1:
            yield (
                "Each row was counted as its own neighbour, or the number of neighbours is one too low.",
                space,
                neighbours - 1,
            )
        yield "The number of neighbours is one too high.", space, neighbours + 1
        if self._case.unscaled:
            yield "The data was not scaled.", self._case.unscaled(), neighbours

    def cause(self, faults: Faults) -> str | None:
        """What most likely went wrong, if the answer fits one mistake."""
        lines, stated = self._scored[:_TRIED], self._answer.scores
        rows = self._answer.rows[lines]
        if stated is None or not faults["wrong_score"]:
            if not faults["missing_outlier"] or not faults["false_outlier"]:
                is_a_run = np.array_equal(
                    np.sort(self._case.space.top(self._top.but(count=len(self._listed) or 1)).rows), self._listed
                )
                return (
                    f"These are the top {len(self._listed):,} rows, and {len(self._ranking.rows):,} were asked for."
                    if is_a_run
                    else None
                )
            for cause, space, neighbours in self._mistakes():
                if np.array_equal(np.sort(space.top(self._top.but(neighbours=neighbours)).rows), self._listed):
                    return cause
            return None
        if self._agree(lines, self._squares[rows], power=2).all():
            return "The scores are squared distances."
        for cause, space, neighbours in self._mistakes():
            if self._agree(lines, space.squares(rows, neighbours)).all():
                return cause
        scored = self._scored
        too_high = scores.as_numbers(stated)[scored] > self._bounds(scored, self._squares[self._answer.rows[scored]])[1]
        right = self._agree(scored, self._squares[self._answer.rows[scored]])
        if np.all(too_high | right) and right.any() and np.count_nonzero(~right) > 1:
            return "Every wrong score is too high, as when an approximate index misses some neighbours."
        return None
