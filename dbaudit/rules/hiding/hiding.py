"""`rules hide`: delete items until the secrets are not minable, and prove it on the output."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from dbaudit import thresholds
from dbaudit.calls.public import public
from dbaudit.choices import BlankLines, DecimalMark, Engine, Format, Method
from dbaudit.constants import RESULT_LIMIT
from dbaudit.errors import InputError
from dbaudit.io import columns, sources
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike
from dbaudit.io.targets import Target
from dbaudit.itemsets import baskets, reading, spellings
from dbaudit.itemsets.definitions import Definition
from dbaudit.itemsets.forms import BasketChoices, Items
from dbaudit.report.summary import Summary
from dbaudit.report.wording import rule_name
from dbaudit.rules import mining
from dbaudit.rules.hiding import effects, parsing, problems, publishing, rounds, secrets, watching, wildcards
from dbaudit.rules.hiding.secrets import Pattern, Secret
from dbaudit.runtime import engines


class HidingReport(Summary):
    """What was hidden and what that cost. docs/hiding.md explains each figure."""

    method: str
    margin: float
    hidden_under: dict[str, Any]
    secrets: list[dict[str, Any]]
    deletions: int
    baskets_touched: int
    columns: list[str]  # that are published


@dataclass(frozen=True)
class Hidden:
    """`table` is safe to publish. `report` and `deletions` reveal the secrets."""

    table: pa.Table
    report: HidingReport
    deletions: pa.Table

    def __repr__(self) -> str:
        return f"<Hidden: {self.table.num_rows:,} rows, {self.deletions.num_rows:,} deletions>"


@public("rules hide", keep="More columns to publish.", output="The file or database to write the baskets to.")
def hide(
    source: sources.Source,
    sensitive: sources.Source,
    *,
    min_confidence: thresholds.Share,
    min_support: thresholds.Share | None = None,
    min_count: int | None = None,
    protect: sources.Source = None,
    also_where: Names | None = None,
    method: Method = "anneal",
    margin: thresholds.Share = 0.05,
    seed: int = 0,
    steps: int | None = None,
    max_length: int | None = None,
    limit: int = RESULT_LIMIT,
    keep: Names | None = None,
    as_lists: bool = False,
    output: PathLike | None = None,
    output_table: str = "result",
    force: bool = False,
    basket: Names | None = None,
    item: str | None = None,
    label: str | None = None,
    ignore_items: Items | None = None,
    exclude: Names | None = None,
    item_separator: str | None = None,
    format: Format | None = None,
    blank_lines: BlankLines | None = None,
    con: Connection | None = None,
    table: str | None = None,
    query: str | None = None,
    where: str | None = None,
    decimal: DecimalMark | None = None,
    no_header: bool | None = None,
    threads: int | None = None,
    engine: Engine | None = None,
    master: str | None = None,
    config: PathLike | None = None,
) -> Hidden:
    """A copy of the baskets in which no secret is minable at the thresholds times (1 - `margin`).

    Nor is one in the rows that meet a condition in `also_where`, and every rule in `protect` still is. That is the
    whole promise: a recipient who mines lower may still see a weakened rule. With `max_length`, wildcards stand only
    for rules of up to so many items.
    """
    choices = BasketChoices.of(locals())
    engines.require_embedded(source, "hide")
    goal, confidence = (
        Definition(min_support, min_count, "all", max_length, limit),
        mining.confidence_of(min_confidence),
    )
    left = 1 - thresholds.fraction(margin, "--margin", allow_zero=True)
    search = problems.Search(method, seed, None if steps is None else thresholds.positive(steps, "--steps"))
    kept, conditions = columns.listed(keep), columns.listed(also_where)
    target = None if output is None else Target(Path(output), output_table, force)
    form, data = publishing.narrowed(reading.read(source, choices, con, kept, conditions), kept, as_lists, target)
    spellings.mention_lookalikes(data.names)
    if target:
        inputs = [sources.path_of(each, con) for each in (source, sensitive, protect) if "=>" not in str(each)]
        target.checked(filter(None, inputs), publishing.LINE_FORMATS.get(form.kind, ()))

    patterns = parsing.read(sensitive, data.names, con, "--sensitive")
    wanted = [] if protect is None else parsing.read(protect, data.names, con, "--protect")
    _require_real_baskets(data, patterns)
    lattice = None
    if not any(pattern.is_wild for pattern in (*patterns, *wanted)):  # A cap would then narrow the promise itself.
        goal, lattice = watching.within_reach(data, goal, confidence)
    task = rounds.Task(data.names, patterns, [], conditions, goal, confidence, left)
    views = task.views(form, data)
    if lattice:
        views[-1].lattices[views[-1].minable.min_count] = lattice
    task = replace(task, protected=_protected(wanted, patterns, views[-1]))
    if empty := next((view for view in views if not view.total), None):
        raise InputError(f"--also-where {empty.condition!r} keeps no row, so it would guard nothing")
    outcome = rounds.hide(task, form, views, search)

    report: dict[str, Any] = {"method": method, "margin": float(1 - left)} | effects.report(task, views, outcome.views)
    published = publishing.as_table(outcome.form)
    ids = outcome.deletions.column_names[:-1]
    touched = outcome.deletions.group_by(ids).aggregate([]).num_rows
    report |= {"deletions": len(outcome.deletions), "baskets_touched": touched, "columns": published.column_names}
    for secret in report["secrets"]:
        if secret["never_together"]:
            logging.getLogger("dbaudit").warning(
                "the items of the secret %s never occur together, so there was nothing to hide",
                rule_name(secret),
            )
    if target:
        publishing.write(outcome.form, target)
    return Hidden(published, HidingReport(report), outcome.deletions)


def _require_real_baskets(data: baskets.Baskets, patterns: list[Pattern]) -> None:
    """A source that was misread would pass as one with nothing to hide, and be published as it is."""
    if data.sets.lengths.max() < 2 and any(pattern.is_wild or len(pattern.named.items) > 1 for pattern in patterns):
        longest = max(map(str, data.names.to_pylist()), key=len)
        raise InputError(
            f"as the source is read, no basket has two items (one item is {longest[:60]!r}), so nothing was written; "
            "check --basket, --item-separator and --format with `dbaudit itemsets profile`"
        )


def _protected(wanted: list[Pattern], patterns: list[Pattern], view: rounds.View) -> list[Secret]:
    """A wildcard protects its matches that are not secret. A plain rule must be minable, and no secret."""
    data, bar = view.data, view.minable
    rules = view.matches(wanted, bar, shortest=False)
    kept = [rule for rule in secrets.minable(rules, data, bar) if not any(wildcards.covers(x, rule) for x in patterns)]
    for pattern in wanted:
        if not pattern.is_wild and pattern.named not in kept:
            rule = secrets.written(pattern.named, data.names)
            raise InputError(f"--protect names {rule}, which is a secret or is not minable to begin with")
    return kept
