"""`rules hide`: delete items until the secrets are not minable, and prove it on the output."""

import os
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import thresholds
from dbaudit.errors import UnfinishedError, require_choice
from dbaudit.io import sources
from dbaudit.io.targets import Target
from dbaudit.itemsets import baskets
from dbaudit.itemsets.goals import LIMIT, Goal, positive
from dbaudit.itemsets.kernels import lattice as lattices
from dbaudit.itemsets.kernels import sets, supports
from dbaudit.rules import mining, planning, publishing, secrets
from dbaudit.rules.planning import Problem
from dbaudit.rules.secrets import Bar


@dataclass(frozen=True)
class Hidden:
    """`table` is safe to publish. `report` and `deletions` reveal the secrets."""

    table: pa.Table
    report: dict[str, Any]
    deletions: pa.Table

    def __repr__(self) -> str:
        return f"<Hidden: {self.table.num_rows:,} rows, {self.deletions.num_rows:,} deletions>"


def hide(
    source: sources.Source,
    sensitive: sources.Source,
    *,
    min_confidence: thresholds.Share,
    min_support: thresholds.Share | None = None,
    min_count: int | None = None,
    method: str = "anneal",
    margin: thresholds.Share = 0.05,
    seed: int = 0,
    steps: int | None = None,
    keep: list[str] | None = None,
    as_lists: bool = False,
    output: str | os.PathLike[str] | None = None,
    output_table: str = "result",
    force: bool = False,
    **reading: Unpack[baskets.Reading],
) -> Hidden:
    """A copy of the baskets in which no secret is minable at the thresholds times (1 - `margin`).

    That is the whole promise: a recipient who mines lower may still see a weakened rule.
    """
    goal, confidence = Goal(min_support, min_count), mining.confidence_of(min_confidence)
    left = 1 - thresholds.fraction(margin, "--margin", allow_zero=True)
    require_choice("--method", method, ("anneal", "wsda"))
    con = reading.get("con")
    form = publishing.narrowed(baskets.read_form(source, **reading), keep or [], as_lists)
    target = None if output is None else Target(Path(output), output_table, force)
    if target:
        inputs = [sources.path_of(given, con) for given in (source, sensitive) if "=>" not in str(given)]
        target.checked(filter(None, inputs), publishing.LINE_FORMATS.get(form.kind, ()))

    data = baskets.encode(form)
    least = Fraction(str(min_support)) * data.size if min_count is None else Fraction(min_count)
    problem = Problem(
        data=data,
        secrets=secrets.read(sensitive, data.names, con),
        lattice=mining.lattice_of(data, goal),
        minable=Bar(goal.count(data.size), confidence),
        hidden=Bar(thresholds.at_least(least * left, 1), confidence * left),
        keep_baskets=form.kind != "lists",
    )
    rows, codes = planning.deletions(problem, method, seed, None if steps is None else positive(steps, "--steps"))
    published, deleted = publishing.without(form, data, rows, codes)

    report = {"method": method, "margin": float(1 - left)} | _proof(problem, goal, baskets.encode(published))
    report |= {"deletions": len(rows), "baskets_touched": len(np.unique(rows)), "columns": published.table.column_names}
    if target:
        publishing.write(published, target)
    return Hidden(published.table, report, deleted)


def _proof(problem: Problem, goal: Goal, output: baskets.Baskets) -> dict[str, Any]:
    """Count and mine the output afresh, trusting nothing that the search kept."""
    data, codes = problem.data, len(problem.data.names)
    recode = pc.index_in(output.names, data.names).to_numpy().astype(np.int32)
    recoded, counts = sets.tidy(output.sets, recode, codes)
    after = baskets.Baskets(recoded, data.names, counts)
    asked = sets.of_lists(
        [side for secret in problem.secrets for side in (secret.items, secret.antecedent or secret.items)]
    )
    tallies = [supports.count(state.sets, state.supports, asked).reshape(-1, 2).tolist() for state in (data, after)]

    filled = [np.count_nonzero(state.sets.lengths) if problem.keep_baskets else state.size for state in (data, after)]
    if filled[0] != filled[1]:
        raise UnfinishedError("a basket vanished from the output, so nothing was written")

    listed = []
    for secret, *states in zip(problem.secrets, *tallies, strict=True):
        pairs = [(joint, antecedent if secret.antecedent else None) for joint, antecedent in states]
        if problem.hidden.met_by(*pairs[1]):
            raise UnfinishedError("a secret is still minable in the output, so nothing was written")
        before, now = (
            {"count": joint, "support": joint / data.size, "confidence": joint / antecedent if antecedent else None}
            for joint, antecedent in pairs
        )
        names = {
            side: data.names.take(pa.array(items, pa.int64())).to_pylist() for side, items in secret._asdict().items()
        }
        listed.append(names | {"already_hidden": not problem.hidden.met_by(*pairs[0]), "before": before, "after": now})
    bar = {"min_count": problem.hidden.min_count, "min_confidence": float(problem.hidden.confidence)}
    return {"baskets": data.size, "hidden_under": bar, "secrets": listed} | _side_effects(
        problem, mining.lattice_of(after, goal)
    )


def _side_effects(problem: Problem, remined: lattices.Lattice) -> dict[str, Any]:
    lattice, confidence = problem.lattice, problem.minable.confidence
    rows = lattices.rows_of(lattice, remined.itemsets).astype(np.int32)
    before = planning.keys_of(lattices.split(lattice, confidence, False, LIMIT))
    after = planning.keys_of(
        lattices.Rules(*(rows[side] for side in lattices.split(remined, confidence, False, LIMIT)))
    )
    lost = before[~np.isin(before, np.concatenate([after, planning.secret_keys(problem)]))]
    ghosts = after[~np.isin(after, before)]

    def examples(keys: np.ndarray) -> list[dict[str, Any]]:
        commonest = keys[np.argsort(-lattice.counts[keys >> 32], kind="stable")[:10]]
        sides = [(lattice.itemsets.at(key & 0xFFFFFFFF), lattice.itemsets.at(key >> 32)) for key in commonest.tolist()]
        names = problem.data.names
        return [
            {
                "antecedent": names.take(left).to_pylist(),
                "consequent": names.take(np.setdiff1d(whole, left)).to_pylist(),
            }
            for left, whole in sides
        ]

    totals = {
        "rules_before": len(before),
        "rules_after": len(after),
        "lost_rules": len(lost),
        "ghost_rules": len(ghosts),
    }
    return totals | {"lost_examples": examples(lost), "ghost_examples": examples(ghosts)}
