"""`rules hide`: delete items until the secrets are not minable, and prove it on the output."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from dbaudit import calls, thresholds
from dbaudit.errors import InputError, require_choice
from dbaudit.io import columns, sources
from dbaudit.io.selection import Names
from dbaudit.io.targets import Target
from dbaudit.itemsets import baskets, forms
from dbaudit.itemsets.goals import Goal
from dbaudit.rules import effects, mining, parsing, planning, publishing, rounds, secrets, wildcards
from dbaudit.rules.secrets import Bar, Pattern, Secret


@dataclass(frozen=True)
class Hidden:
    """`table` is safe to publish. `report` and `deletions` reveal the secrets."""

    table: pa.Table
    report: dict[str, Any]
    deletions: pa.Table

    def __repr__(self) -> str:
        return f"<Hidden: {self.table.num_rows:,} rows, {self.deletions.num_rows:,} deletions>"


@calls.public
def hide(
    source: sources.Source,
    sensitive: sources.Source,
    *,
    min_confidence: thresholds.Share,
    min_support: thresholds.Share | None = None,
    min_count: int | None = None,
    protect: sources.Source = None,
    also_where: Names | None = None,
    method: str = "anneal",
    margin: thresholds.Share = 0.05,
    seed: int = 0,
    steps: int | None = None,
    keep: Names | None = None,
    as_lists: bool = False,
    output: str | os.PathLike[str] | None = None,
    output_table: str = "result",
    force: bool = False,
    **reading: Unpack[forms.Reading],
) -> Hidden:
    """A copy of the baskets in which no secret is minable at the thresholds times (1 - `margin`).

    Nor is one in the rows that meet a condition in `also_where`, and every rule in `protect` still is. That is the
    whole promise: a recipient who mines lower may still see a weakened rule.
    """
    calls.require_embedded(source, "hide")
    goal, confidence = Goal(min_support, min_count), mining.confidence_of(min_confidence)
    left = 1 - thresholds.fraction(margin, "--margin", allow_zero=True)
    require_choice("--method", method, ("anneal", "wsda"))
    search = planning.Search(method, seed, None if steps is None else thresholds.positive(steps, "--steps"))
    con, kept, conditions = reading.get("con"), columns.listed(keep), columns.listed(also_where)
    target = None if output is None else Target(Path(output), output_table, force)
    form, data = publishing.narrowed(forms.read(source, reading, kept, conditions), kept, as_lists, target)
    forms.mention_lookalikes(data.names)
    if target:
        inputs = [sources.path_of(each, con) for each in (source, sensitive, protect) if "=>" not in str(each)]
        target.checked(filter(None, inputs), publishing.LINE_FORMATS.get(form.kind, ()))

    patterns, protected = parsing.read(sensitive, data.names, con, "--sensitive"), []
    if protect is not None:
        wanted = parsing.read(protect, data.names, con, "--protect")
        protected = _protected(wanted, patterns, data, Bar(goal.count(data.size), confidence))
    task = rounds.Task(data.names, patterns, protected, conditions, goal, confidence, left)
    views = task.views(form, data)
    if empty := next((view for view in views if not view.total), None):
        raise InputError(f"--also-where {empty.condition!r} keeps no row, so it would guard nothing")
    outcome = rounds.hide(task, form, views, search)

    report = {"method": method, "margin": float(1 - left)} | effects.report(task, views, outcome.views)
    ids = outcome.deletions.column_names[:-1]
    touched = outcome.deletions.group_by(ids).aggregate([]).num_rows
    report |= {"deletions": len(outcome.deletions), "baskets_touched": touched, "columns": form.table.column_names}
    if target:
        publishing.write(outcome.form, target)
    return Hidden(outcome.form.table, report, outcome.deletions)


def _protected(wanted: list[Pattern], patterns: list[Pattern], data: baskets.Baskets, bar: Bar) -> list[Secret]:
    """A wildcard protects its matches that are not secret. A plain rule must be minable, and no secret."""
    rules = wildcards.expand(wanted, data, bar, shortest=False)
    kept = [rule for rule in secrets.minable(rules, data, bar) if not any(wildcards.covers(x, rule) for x in patterns)]
    for pattern in wanted:
        if not pattern.is_wild and pattern.named not in kept:
            rule = secrets.written(pattern.named, data.names)
            raise InputError(f"--protect names {rule}, which is a secret or is not minable to begin with")
    return kept
