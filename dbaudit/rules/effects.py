"""The report on hiding: each secret before and after, and the other rules that were lost or appeared."""

from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit.arrays import Ints
from dbaudit.itemsets import labels
from dbaudit.itemsets.baskets import Baskets
from dbaudit.itemsets.goals import LIMIT
from dbaudit.itemsets.kernels import lattice as lattices
from dbaudit.rules import mining, planning, secrets, wildcards
from dbaudit.rules.rounds import Task, View
from dbaudit.rules.secrets import Bar, Secret


def report(task: Task, before: list[View], after: list[View]) -> dict[str, Any]:
    """The secrets are those that were named, and the matches of a wildcard that were minable in any view."""
    plain = [pattern.named for pattern in task.patterns if not pattern.is_wild]
    listed = list(dict.fromkeys([*plain, *(secret for view in before[::-1] for secret in task.exposed(view))]))
    *views, whole = (_compared(listed, *states) for states in zip(before, after, strict=True))
    views = [{"where": view.condition} | each for view, each in zip(before, views, strict=False)]
    protected = _named(task.protected, before[-1].data)
    return whole | {"views": views, "protected": protected} | _side_effects(task, before[-1].data, after[-1].data)


def _named(rules: list[Secret], data: Baskets) -> list[dict[str, Any]]:
    spelt = [secrets.spelt(rule, data.names) for rule in rules]
    if data.labels is None or not spelt:
        return spelt
    sides = pa.schema(dict.fromkeys(Secret._fields, pa.list_(data.names.type)))
    return list(labels.added(pa.Table.from_pylist(spelt, sides), data.labels).to_pylist())


def _compared(listed: list[Secret], before: View, after: View) -> dict[str, Any]:
    def measures(view: View) -> list[dict[str, Any]]:
        return [
            {"count": joint, "support": joint / max(view.total, 1), "confidence": joint / left if left else None}
            for joint, left in secrets.tallies(listed, view.data)
        ]

    exposed = set(secrets.minable(listed, before.data, before.hidden))
    rows = [
        names | {"already_hidden": secret not in exposed, "before": then, "after": now}
        for secret, names, then, now in zip(
            listed, _named(listed, before.data), measures(before), measures(after), strict=True
        )
    ]
    bar = {"min_count": after.hidden.min_count, "min_confidence": float(after.hidden.confidence)}
    return {"baskets": after.total, "hidden_under": bar, "secrets": rows}


def _side_effects(task: Task, source: Baskets, output: Baskets) -> dict[str, Any]:
    lattice, remined = (mining.lattice_of(data, task.goal) for data in (source, output))
    rows = lattices.rows_of(lattice, remined.itemsets).astype(np.int32)
    before = planning.keys_of(lattices.split(lattice, task.confidence, False, LIMIT))
    after = planning.keys_of(
        lattices.Rules(*(rows[side] for side in lattices.split(remined, task.confidence, False, LIMIT)))
    )
    meant = wildcards.expand(task.patterns, source, Bar(task.goal.count(source.size), task.confidence), shortest=False)
    lost = before[~np.isin(before, np.concatenate([after, planning.keys_in(lattice, meant)]))]
    ghosts = after[~np.isin(after, before)]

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
