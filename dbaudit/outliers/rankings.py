"""An answer of top rows, held against the true ranking."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from dbaudit.errors import InputError
from dbaudit.outliers import metrics, scores
from dbaudit.outliers.cases import Answer, Case, Faults
from dbaudit.outliers.definitions import Top
from dbaudit.outliers.spaces import Ranking, Searchable
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Bools, Floats, Ints

_BATCH = 1000  # Rows that are not among the top are scored so many at a time, until one is proved wrong.
_TRIED = 50  # rows whose scores are held against each likely cause
_FLOAT32 = 1e-3  # Scores that are all this close, relatively, were probably worked out in float32.


class Ranked:
    """`lines` are those of the answer that claim a place at the top. The *cut* is a group's least true top score."""

    def __init__(self, case: Case, top: Top, ranking: Ranking, answer: Answer) -> None:
        self._case, self._top, self._ranking, self._answer = case, top, ranking, answer
        self._groups, self._wanted = case.space.groups, top.counts(case.space.sizes)
        self._squares, self._bands = np.full((2, case.size), np.nan)  # of the rows that have been scored
        self._learn(ranking.rows, ranking.squares)
        self._cuts = ranking.rows[np.cumsum(self._wanted) - 1]  # the row at each group's cut
        self._judged = np.flatnonzero((answer.rows >= 0) & (answer.rows < case.size))  # lines
        self.lines, self._runners_up = self._claims()
        self._listed, self._scored, self.is_cut_short = case.known(answer.rows[self.lines]), self._judged[:0], False

    def _learn(self, rows: Ints, squares: Floats) -> None:
        self._squares[rows], self._bands[rows] = squares, self._case.rounding(rows, np.sqrt(squares))

    def _claims(self) -> tuple[Ints, Ints]:
        """The lines that claim the top and, if every row has a score, the other rows that it gives as high a one."""
        rows, _, picked, stated = self._answer
        labelled = np.arange(len(rows)) if picked is None else np.flatnonzero(picked)
        if stated is None or len(self._case.known(rows)) < self._case.size:
            return labelled, rows[:0]
        lines = self._judged
        groups, given = self._groups[rows[lines]], np.nan_to_num(scores.as_numbers(stated)[lines], nan=-np.inf)
        order = np.lexsort((np.isnan(self._squares[rows[lines]]), -given, groups))
        lines, groups, given = lines[order], groups[order], given[order]
        last = np.searchsorted(groups, groups) + self._wanted[groups] - 1
        is_top = np.arange(len(lines)) <= last
        runners_up = np.unique(rows[lines[~is_top & (given == given[last])]])
        return labelled if picked is not None else np.union1d(lines[is_top], np.flatnonzero(rows < 0)), runners_up

    def _sides(self, rows: Ints) -> Ints:
        """1 for a row that is surely above its group's cut, -1 for one surely under it, and 0 for a tie."""
        at_cut, squares = self._cuts[self._groups[rows]], self._squares[rows]
        cuts, bands = self._squares[at_cut], np.maximum(self._bands[rows], self._bands[at_cut])
        return np.asarray((squares > cuts * (1 + bands) ** 2).astype(np.int64) - (squares < cuts * (1 - bands) ** 2))

    def _score(self, rows: Ints, allowed: int = 0) -> Ints:
        """Score and return those of the rows that are not at the top, until too many are under the cut."""
        rows = np.setdiff1d(rows, self._ranking.rows)
        for start, stop in threads.spans(len(rows), _BATCH):
            self._learn(rows[start:stop], self._case.space.squares(rows[start:stop], self._top.neighbours))
            if np.count_nonzero(self._sides(rows[:stop])) > allowed:
                self.is_cut_short |= stop < len(rows)
                return rows[:stop]
        return rows

    def faults(self) -> Faults:
        others, runners_up = self._score(self._listed), self._score(self._runners_up, len(self._ranking.rows))
        absent = np.setdiff1d(self._ranking.rows, self._listed, assume_unique=True)
        ties, stand_ins = absent[self._sides(absent) == 0], others[self._sides(others) == 0]
        # A tie may be left out for another. Where ties run past the cut, labels may leave them all out, as PyOD's do.
        spare, unreplaced = np.bincount(self._groups[stand_ins], minlength=len(self._wanted)), []
        has_labels = self._answer.picked is not None
        spare[self._groups[runners_up[self._sides(runners_up) == 0]]] += len(ties) * has_labels
        for row in ties:
            spare[self._groups[row]] -= 1
            unreplaced += [row] * bool(spare[self._groups[row]] < 0)
        blurred = runners_up[self._sides(runners_up) < 0][: 0 if has_labels else None]
        rows: dict[str, Iterable[int]] = {
            "missing_outlier": [*absent[self._sides(absent) > 0], *unreplaced],
            "false_outlier": others[self._sides(others) < 0],
            "borderline": [*np.setdiff1d(ties, unreplaced), *stand_ins, *blurred],
        }
        faults = {code: [(row, self._detail(row)) for row in some] for code, some in rows.items()}
        faults["wrong_score"] = self._wrong_scores()
        if len(blurred) > len(self._ranking.rows) and not faults["wrong_score"]:
            raise InputError(
                "the answer's scores have too few digits to tell its top rows from the others; "
                "ask for more digits, or for the top rows alone"
            )
        return faults

    def _spelt(self, row: int) -> str:
        return f"{metrics.distances(self._case.metric, self._squares[row : row + 1])[0]:.9g}"

    def _its_score(self, row: int) -> str:
        """A job's provider knows only the Euclidean distances of the data that was sent."""
        return f"its score{' in the data sent' * bool(self._case.prefix)} is {self._spelt(row)}"

    def _detail(self, row: int) -> str:
        return f"{self._its_score(row)}, and the least at the top is {self._spelt(self._cuts[self._groups[row]])}"

    def _wrong_scores(self) -> list[tuple[int, str]]:
        rows, stated = self._answer.rows, self._answer.scores
        if stated is None:
            return []
        self._scored = lines = self._judged[~np.isnan(self._squares[rows[self._judged]])]
        wrong = lines[~self._agree(lines, self._squares[rows[lines]])]
        return [(rows[line], f"{self._its_score(rows[line])}, not {str(stated[line].as_py())[:40]}") for line in wrong]

    def _bounds(self, lines: Ints, squares: Floats, least: float = 0) -> list[Floats]:
        bands = np.maximum(self._bands[self._answer.rows[lines]], least)
        return [metrics.distances(self._case.metric, squares * (1 + side * bands) ** 2) for side in (-1, 1)]

    def _agree(self, lines: Ints, squares: Floats, power: int = 1, least: float = 0) -> Bools:
        assert self._answer.scores is not None
        return scores.agree(self._answer.scores, lines, *(end**power for end in self._bounds(lines, squares, least)))

    def facts(self) -> dict[str, Any]:
        if self._answer.scores is None:
            return {}
        return {"scores_checked": len(self._scored), "scores_not_checked": len(self._answer.rows) - len(self._scored)}

    def cause(self, faults: Faults) -> str | None:
        """What most likely went wrong, if the answer fits one mistake."""
        if faults["wrong_score"]:
            return self._cause_of_scores()
        if len(self.lines) != len(self._listed) or not len(self._listed):
            return None
        if faults["missing_outlier"] and faults["false_outlier"]:
            tried = self._mistakes()
            return next((cause for cause, space, top in tried if self._are_listed(space.top(top))), None)
        has_another_size = faults["missing_outlier"] or faults["false_outlier"]
        if has_another_size and self._are_listed(self._case.space.top(self._top.but(count=len(self._listed)))):
            return f"These are the top {len(self._listed):,} rows, and {len(self._ranking.rows):,} were asked for."
        return None

    def _are_listed(self, ranking: Ranking) -> bool:
        return np.array_equal(np.sort(ranking.rows), self._listed)

    def _mistakes(self) -> Iterator[tuple[str, Searchable, Top]]:
        space, top = self._case.space, self._top
        if top.neighbours > 1:
            too_low = "Each row was counted as its own neighbour, or the number of neighbours is one too low."
            yield too_low, space, top.but(neighbours=top.neighbours - 1)
        yield "The number of neighbours is one too high.", space, top.but(neighbours=top.neighbours + 1)
        if self._case.unscaled:
            yield "The data was not scaled.", self._case.unscaled(), top

    def _cause_of_scores(self) -> str | None:
        assert self._answer.scores is not None
        lines, tried = self._scored, self._scored[:_TRIED]
        squares, given = self._squares[self._answer.rows[lines]], scores.as_numbers(self._answer.scores)[lines]
        if not np.any(given > 0):
            return None
        if self._agree(lines, squares, power=2).all():
            return "The scores are squared distances."
        for cause, space, top in self._mistakes():
            if self._agree(tried, space.squares(self._answer.rows[tried], top.neighbours)).all():
                return cause
        right = self._agree(lines, squares)
        if self._agree(lines, squares, least=_FLOAT32).all():
            return "The scores are off only in their later digits, as when a float64 table is mined in float32."
        if np.all(right | (given > self._bounds(lines, squares)[1])) and right.any() and np.count_nonzero(~right) > 1:
            return "Every wrong score is too high, as when an approximate index misses some neighbours."
        return None
