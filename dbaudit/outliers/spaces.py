"""Searching rows that come in groups, or are measured against a reference, or are ranked by their scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from dbaudit.outliers.definitions import Radius, Top
from dbaudit.outliers.kernels import groups as in_groups
from dbaudit.outliers.kernels import top as scoring
from dbaudit.outliers.kernels.distances import Points
from dbaudit.outliers.kernels.index import Index
from dbaudit.runtime.arrays import Floats, Ints


class Ranking(NamedTuple):
    """The top rows of each group in turn, greatest score first."""

    rows: Ints
    squares: Floats  # of the scores
    ranks: Ints


class Searchable(Protocol):
    """What is asked of a `Space`, which says what each member means. Spark has others, whose rows are on a cluster."""

    @property
    def size(self) -> int: ...

    @property
    def groups(self) -> Ints: ...

    @property
    def sizes(self) -> Ints: ...

    @property
    def reference_size(self) -> int: ...

    def values(self, rows: Ints) -> Points: ...

    def outliers(self, radius: Radius) -> Ints: ...

    def top(self, top: Top) -> Ranking: ...

    def squares(self, rows: Ints, neighbours: int) -> Floats: ...

    def neighbours(self, rows: Ints, d: float) -> Ints: ...

    def deviations(self, rows: Ints) -> Floats: ...


@dataclass(frozen=True)
class Grouped:
    """Some rows, with each one's group. Groups are numbered from 0, and none is empty."""

    values: Points
    groups: Ints

    @classmethod
    def of(cls, values: Points, groups: Ints | None = None) -> "Grouped":
        return cls(values, np.broadcast_to(0, len(values)) if groups is None else groups)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.groups)

    @cached_property
    def order(self) -> Ints:
        """The rows, one group after another."""
        return np.arange(len(self.values)) if len(self.sizes) == 1 else np.argsort(self.groups, kind="stable")

    @cached_property
    def sorted(self) -> tuple[Points, Ints]:
        """The values in that order, and where each group starts."""
        return self.values if len(self.sizes) == 1 else self.values[self.order], np.cumsum(self.sizes) - self.sizes

    def members(self, group: int) -> Points:
        values, starts = self.sorted
        return values[starts[group] : starts[group] + self.sizes[group]]


@dataclass(frozen=True)
class Space:
    """The rows to judge. Their neighbours are the rows of the same group, in the `reference` if there is one."""

    own: Grouped
    reference: Grouped | None = None

    @property
    def size(self) -> int:
        return len(self.own.values)

    @property
    def groups(self) -> Ints:
        """The group of each row."""
        return self.own.groups

    @property
    def sizes(self) -> Ints:
        """How many rows each group has."""
        return self.own.sizes

    @property
    def reference_size(self) -> int:
        """It is 0 if there is no reference."""
        return len(self.reference.values) if self.reference else 0

    def values(self, rows: Ints) -> Points:
        return self.own.values[rows]

    @property
    def _others(self) -> Grouped:
        return self.reference or self.own

    @property
    def _among(self) -> tuple[Points, Ints] | None:
        return self.reference.sorted if self.reference else None

    def outliers(self, radius: Radius) -> Ints:
        min_far = radius.far_rows(self._others.sizes, in_reference=bool(self.reference))
        found = in_groups.outliers(*self.own.sorted, radius.d, min_far, self._among)
        return np.sort(self.own.order[found])

    def top(self, top: Top) -> Ranking:
        counts = top.counts(self.own.sizes)
        rows, squares = in_groups.top(*self.own.sorted, top.neighbours, counts, self._among)
        ranks = np.arange(len(rows)) + 1 - np.repeat(np.cumsum(counts) - counts, counts)
        return Ranking(self.own.order[rows], squares, ranks)

    def squares(self, rows: Ints, neighbours: int) -> Floats:
        """The squared scores of these rows."""
        squares, needed = np.empty(len(rows)), neighbours + (not self.reference)  # A row is its own nearest.
        for places, probes, others in self._by_group(rows):
            squares[places] = scoring.scores(probes, needed, np.arange(len(probes)), others)
        return squares

    def neighbours(self, rows: Ints, d: float) -> Ints:
        """How many other rows each of these has within `d`."""
        counts = np.empty(len(rows), np.int64)
        for places, probes, others in self._by_group(rows):
            counts[places] = len(others) - (not self.reference) - Index(others, d, 1).far_counts(probes)[:, 0]
        return counts

    def deviations(self, rows: Ints) -> Floats:
        """These rows, less the medians of the rows that they are measured against."""
        deviations = np.empty((len(rows), self.own.values.shape[1]))
        for places, probes, others in self._by_group(rows):
            deviations[places] = probes - np.median(others, axis=0)
        return deviations

    def _by_group(self, rows: Ints) -> Iterator[tuple[Ints, Points, Points]]:
        """For each group among the rows: their places in `rows`, their values, and the values of their neighbours."""
        order = np.argsort(groups := self.own.groups[rows], kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(rows) else ():
            yield places, self.own.values[rows[places]], self._others.members(groups[places[0]])
