"""`rules mine`."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import thresholds
from dbaudit.calls.public import public
from dbaudit.choices import BlankLines, DecimalMark, Engine, Format
from dbaudit.constants import RESULT_LIMIT
from dbaudit.errors import InputError
from dbaudit.io import columns, files, lists, sources, untrusted
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.itemsets import baskets, labels, peer_formats
from dbaudit.itemsets.definitions import Definition, rules_of
from dbaudit.itemsets.forms import BasketChoices, Items
from dbaudit.itemsets.kernels import sets
from dbaudit.itemsets.kernels.lattice import Lattice, link, of_frequent
from dbaudit.rules import results
from dbaudit.runtime.arrays import Floats
from dbaudit.thresholds import Share

_MOST_BASKETS = 10**7  # Past this, fractions of a float's precision no longer tell how many baskets there were.


def confidence_of(value: thresholds.Share) -> Fraction:
    return thresholds.fraction(value, "--min-confidence", allow_zero=True, allow_one=True)


@public("rules mine")
def mine(
    source: Source,
    *,
    min_confidence: Share,
    min_support: Share | None = None,
    min_count: int | None = None,
    max_length: int | None = None,
    single_consequent: bool = False,
    limit: int = RESULT_LIMIT,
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
) -> pa.Table:
    """The association rules of baskets, with consequents of every size unless `single_consequent`."""
    choices = BasketChoices.of(locals())
    goal, confidence = Definition(min_support, min_count, "all", max_length, limit), confidence_of(min_confidence)
    data = baskets.read(source, choices, con)
    lattice = lattice_of(data, goal)
    rules = results.as_table(lattice, rules_of(lattice, confidence, single_consequent, limit), data.names, data.size)
    return labels.added(rules, data.labels)


@public("rules mine")
def from_itemsets(
    itemsets: sources.Source,
    *,
    min_confidence: thresholds.Share,
    single_consequent: bool = False,
    limit: int = RESULT_LIMIT,
    table: str | None = None,
    con: sources.Connection | None = None,
    threads: int | None = None,
    engine: Engine | None = None,
    master: str | None = None,
    config: PathLike | None = None,
) -> pa.Table:
    """The rules of all the frequent itemsets, from `itemsets.mine`, `verify` or another miner.

    If the itemsets have no counts, or no supports, the measures that need those are NULL.
    """
    confidence, given = (
        confidence_of(min_confidence),
        peer_formats.read(itemsets, table, con, False, set, untrusted.memory),
    )
    column = given.sides[0]
    if columns.is_text(column.type.value_type) and sources.path_of(itemsets, con):
        column = lists.typed(column) if files.is_text(files.parts(Path(itemsets))[0]) else column
    figures = {role: np.array(figure.cast(pa.float64(), safe=False)) for role, figure in given.figures.items()}
    counts, total, unknown = _counts(figures) if len(column) else (np.empty(0), 1, ())
    if pc.list_flatten(column).null_count:
        raise InputError("an itemset holds a NULL item")
    data = baskets.of_lists(column)
    lattice = link(sets.in_order(data.sets), counts.astype(np.int64)) if data.sets.lengths.all() else 0
    if isinstance(lattice, int):
        raise InputError(
            f"the itemset {column[lattice].as_py()} is empty, repeated or lacks a subset; rules need all the frequent "
            "itemsets, not just the closed or maximal ones"
        )
    rules = results.as_table(
        lattice, rules_of(lattice, confidence, single_consequent, limit, ("--single-consequent",)), data.names, total
    )
    for name in unknown:
        rules = columns.replaced(rules, name, pa.nulls(len(rules), rules[name].type))
    return rules


def _counts(figures: dict[str, Floats]) -> tuple[Floats, int, tuple[str, ...]]:
    """Whole numbers in the ratios of the supports, their total, and the measures that they leave unknown."""
    counts, supports = figures.get("count"), figures.get("support")
    if supports is not None and counts is None and np.all(supports % 1 == 0) and supports.max() > 1:
        counts, supports = supports, None
    if counts is not None and np.all(counts >= 1) and np.all(counts % 1 == 0):
        if supports is None:
            return counts, int(counts.max()), ("support", "lift", "leverage", "conviction")
        total = round(counts.max() / supports.max()) if np.all(supports > 0) else 0
        if np.allclose(counts, supports * total, 1e-9):
            return counts, total, ()
    elif counts is None and supports is not None and np.all((supports > 0) & (supports <= 1)):
        total = 1
        while total < _MOST_BASKETS and len(
            off := supports[np.abs(supports * total - np.round(supports * total)) > 1e-13 * total]
        ):
            step = Fraction(off[0] * total).limit_denominator(_MOST_BASKETS // total).denominator
            total = total * step if step > 1 else _MOST_BASKETS
        if total < _MOST_BASKETS:  # The baskets may number any multiple of it.
            return np.round(supports * total), total, ("count",)
    raise InputError("every itemset needs its count or its unrounded support, and if it has both they must agree")


def lattice_of(data: baskets.Counted, goal: Definition) -> Lattice:
    return of_frequent(*goal.search(data).itemsets(len(data.names)))
