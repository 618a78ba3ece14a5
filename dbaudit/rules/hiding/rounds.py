"""Deletes in rounds, until a fresh count finds no secret minable in the baskets or in any view of them.

One round is usual. Another is needed when deletions expose a new match of a wildcard, or a secret in another view.
Each round deletes something, so they end.
"""

from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np
import pyarrow as pa

from dbaudit import thresholds
from dbaudit.errors import InputError, UnfinishedError
from dbaudit.itemsets import baskets
from dbaudit.itemsets.baskets import Baskets
from dbaudit.itemsets.definitions import Definition
from dbaudit.itemsets.forms import Form
from dbaudit.itemsets.kernels.lattice import Lattice
from dbaudit.rules import mining
from dbaudit.rules.hiding import problems, publishing, secrets, watching, wildcards
from dbaudit.rules.hiding.secrets import Bar, Pattern, Secret


@dataclass(frozen=True)
class View:
    """What a recipient mines: all the baskets, or the rows that meet a condition."""

    condition: str | None
    data: Baskets  # with the source's codes and basket numbers
    total: int  # the baskets that the recipient would count
    minable: Bar
    hidden: Bar  # the same less the margin
    goal: Definition
    lattices: dict[int, Lattice] = field(default_factory=dict)  # by threshold, as they are mined

    def lattice(self, bar: Bar | None = None) -> Lattice:
        """The itemsets that are frequent at `bar`, which by default is `minable`."""
        if (least := (bar or self.minable).min_count) not in self.lattices:
            self.lattices[least] = mining.lattice_of(self.data, replace(self.goal, min_support=None, min_count=least))
        return self.lattices[least]

    def matches(self, patterns: list[Pattern], bar: Bar, shortest: bool = True) -> list[Secret]:
        return wildcards.expand(patterns, lambda: self.lattice(bar), bar, self.goal.limit, shortest)


@dataclass(frozen=True)
class Task:
    names: pa.Array
    patterns: list[Pattern]
    protected: list[Secret]
    conditions: list[str]
    goal: Definition
    confidence: Fraction
    left: Fraction  # of both thresholds, after the margin

    def views(self, form: Form, data: Baskets | None = None) -> list[View]:
        """The whole comes last. `data` is the form's encoding, if that is at hand."""
        views = []
        for condition in self.conditions:
            met = form.holds(condition, "--also-where")
            part = baskets.encode(form, self.names, met if form.kind == "long" else met[form.owners])
            total = int(np.count_nonzero(part.sets.lengths if form.kind == "long" else met))
            views.append(self._view(condition, part, total))
        data = data or baskets.encode(form, self.names)
        return [*views, self._view(None, data, data.size)]

    def _view(self, condition: str | None, data: Baskets, total: int) -> View:
        least = Fraction(self.goal.min_count or Fraction(str(self.goal.min_support)) * total)
        hidden = Bar(max(thresholds.at_least(least * self.left, 1), 1), self.confidence * self.left)
        return View(condition, data, total, Bar(self.goal.count(total), self.confidence), hidden, self.goal)

    def exposed(self, view: View) -> list[Secret]:
        return secrets.minable(view.matches(self.patterns, view.hidden), view.data, view.hidden)


@dataclass(frozen=True)
class Outcome:
    form: Form
    views: list[View]
    deletions: pa.Table


def hide(task: Task, form: Form, views: list[View], search: problems.Search) -> Outcome:
    """Protected rules weigh more and more, until they all survive."""
    for weight in (32, 1024, 32768)[: 3 if task.protected and search.method == "anneal" else 1]:
        outcome = _rounds(task, form, views, search._replace(protection=weight))
        kept = secrets.minable(task.protected, outcome.views[-1].data, views[-1].minable)
        if not (lost := set(task.protected) - set(kept)):
            return outcome
    advice = "try --method anneal" if search.method == "wsda" else "protect less, lower --margin, or give more --steps"
    rule = secrets.written(min(lost), task.names)
    raise InputError(f"no way was found to hide the secrets and keep {rule}, so nothing was written; {advice}")


def _rounds(task: Task, form: Form, views: list[View], search: problems.Search) -> Outcome:
    deleted = []
    while view := next((view for view in views if task.exposed(view)), None):
        whole, nearly = views[-1].data, Bar(view.hidden.min_count, view.hidden.confidence * watching.NEARLY)
        problem = problems.Problem(
            data=view.data,
            secrets=view.matches(task.patterns, nearly),
            protected=task.protected,
            lattice=views[-1].lattice(),
            limit=task.goal.limit,
            minable=views[-1].minable,
            hidden=view.hidden,
            lengths=whole.sets.lengths if not form.may_be_empty else None,
        )
        rows, codes = problems.deletions(problem, search)
        if not len(rows):
            raise UnfinishedError("a secret is still minable in the output, so nothing was written")
        deleted.append(publishing.named(form, whole, rows, codes))
        form = publishing.without(form, whole, rows, codes)
        views = task.views(form)
        filled = [np.count_nonzero(data.sets.lengths) for data in (whole, views[-1].data)]
        if not form.may_be_empty and filled[0] != filled[1]:
            raise UnfinishedError("a basket vanished from the output, so nothing was written")
    deleted = deleted or [publishing.named(form, views[-1].data, np.empty(0, np.int64), np.empty(0, np.int32))]
    return Outcome(form, views, pa.concat_tables(deleted))
