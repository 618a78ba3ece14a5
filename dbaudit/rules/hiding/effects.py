"""The report on hiding: each secret before and after, and the other rules that were lost or appeared."""

from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit.itemsets import labels
from dbaudit.itemsets.baskets import Baskets
from dbaudit.itemsets.definitions import rules_of
from dbaudit.itemsets.kernels import lattice as lattices
from dbaudit.rules.hiding import problems, secrets
from dbaudit.rules.hiding.rounds import Task, View
from dbaudit.rules.hiding.secrets import Secret
from dbaudit.runtime.arrays import Ints


def report(task: Task, before: list[View], after: list[View]) -> dict[str, Any]:
    """The secrets are those that were named, and the matches of a wildcard that were minable in any view."""
    plain = [pattern.named for pattern in task.patterns if not pattern.is_wild]
    listed = list(dict.fromkeys([*plain, *(secret for view in before[::-1] for secret in task.exposed(view))]))
    *views, whole = (_compared(listed, *states) for states in zip(before, after, strict=True))
    views = [{"where": view.condition} | each for view, each in zip(before, views, strict=False)]
    protected = _named(task.protected, before[-1].data)
    reach = {"max_length": task.goal.max_length, "has_wildcards": any(pattern.is_wild for pattern in task.patterns)}
    return whole | reach | {"views": views, "protected": protected} | _side_effects(task, before[-1], after[-1])


def _named(rules: list[Secret], data: Baskets) -> list[dict[str, Any]]:
    spelt = [secrets.spelt(rule, data.names) for rule in rules]
    if data.labels is None or not spelt:
        return spelt
    sides = pa.schema(dict.fromkeys(Secret._fields, pa.list_(data.names.type)))
    return list(labels.added(pa.Table.from_pylist(spelt, sides), data.labels).to_pylist())


def _compared(listed: list[Secret], before: View, after: View) -> dict[str, Any]:
    def measures(view: View, joint: int, left: int | None) -> dict[str, Any]:
        return {"count": joint, "support": joint / max(view.total, 1), "confidence": joint / left if left else None}

    tallies = (secrets.tallies(listed, view.data) for view in (before, after))
    rows = []
    for names, then, now in zip(_named(listed, before.data), *tallies, strict=True):
        change = {"before": measures(before, *then), "after": measures(after, *now)}
        rows.append(names | {"already_hidden": not before.hidden.met_by(*then), "never_together": not then[0]} | change)
    bar = {"min_count": after.hidden.min_count, "min_confidence": float(after.hidden.confidence)}
    return {"baskets": after.total, "hidden_under": bar, "secrets": rows}


def _side_effects(task: Task, before_view: View, after_view: View) -> dict[str, Any]:
    def watched(lattice: lattices.Lattice) -> lattices.Rules:
        return rules_of(lattice, task.confidence, False, task.goal.limit, ("--max-length",))

    source, lattice, remined = before_view.data, before_view.lattice(), after_view.lattice()
    rows = lattices.rows_of(lattice, remined.itemsets).astype(np.int32)
    before = problems.keys_of(watched(lattice))
    after = problems.keys_of(lattices.Rules(*(rows[side] for side in watched(remined))))
    meant = before_view.matches(task.patterns, before_view.minable, shortest=False)
    lost = np.setdiff1d(before, after, assume_unique=True)
    lost = lost[~np.isin(lost, problems.keys_in(lattice, meant))]
    ghosts = np.setdiff1d(after, before, assume_unique=True)

    def examples(keys: Ints) -> list[dict[str, Any]]:
        commonest = keys[np.argsort(-lattice.counts[keys >> 32], kind="stable")[:10]]
        sides = [(lattice.itemsets.at(key & 0xFFFFFFFF), lattice.itemsets.at(key >> 32)) for key in commonest.tolist()]
        return _named([Secret(tuple(left), tuple(np.setdiff1d(whole, left))) for left, whole in sides], source)

    totals = {
        "rules_before": len(before),
        "rules_after": len(after),
        "lost_rules": len(lost),
        "ghost_rules": len(ghosts),
    }
    return totals | {"lost_examples": examples(lost), "ghost_examples": examples(ghosts)}
