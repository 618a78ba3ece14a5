"""Rules that are to be hidden or protected, and whether they are minable."""

from fractions import Fraction
from typing import Any, NamedTuple

import pyarrow as pa

from dbaudit.itemsets.baskets import Counted
from dbaudit.itemsets.kernels import sets


class Secret(NamedTuple):
    """Item codes, ascending. A secret itemset is a consequent with no antecedent."""

    antecedent: tuple[int, ...]
    consequent: tuple[int, ...]

    @property
    def items(self) -> tuple[int, ...]:
        return self.antecedent + self.consequent


class Pattern(NamedTuple):
    """A rule as it was written. A side with a `*` stands for its own items and any others."""

    named: Secret
    any_antecedent: bool = False
    any_consequent: bool = False

    @property
    def is_wild(self) -> bool:
        return self.any_antecedent or self.any_consequent


class Bar(NamedTuple):
    """Thresholds: a rule is minable when it meets both."""

    min_count: int
    confidence: Fraction

    def met_by(self, joint: int, antecedent: int | None) -> bool:
        return joint >= self.min_count and (antecedent is None or joint >= self.confidence * antecedent)


def spelt(rule: Secret, names: pa.Array) -> dict[str, list[Any]]:
    return {side: names.take(pa.array(items, pa.int64())).to_pylist() for side, items in rule._asdict().items()}


def written(rule: Secret, names: pa.Array) -> str:
    return " => ".join(", ".join(map(str, side)) for side in spelt(rule, names).values() if side)


def tallies(rules: list[Secret], data: Counted) -> list[tuple[int, int | None]]:
    """Each one's count, and its antecedent's."""
    asked = sets.of_lists([side for rule in rules for side in (rule.items, rule.antecedent or rule.items)])
    counts = data.count(asked).reshape(-1, 2).tolist()
    return [(joint, left if rule.antecedent else None) for rule, (joint, left) in zip(rules, counts, strict=True)]


def minable(rules: list[Secret], data: Counted, bar: Bar) -> list[Secret]:
    return [rule for rule, tally in zip(rules, tallies(rules, data), strict=True) if bar.met_by(*tally)]
