"""The sampled audit: find the rows whose claim is wrong, usually for far less than mining costs.

Rows are shuffled in secret, and each row's near rows are counted along that order. At a few fixed looks, a tail
bound may confirm the claim made for it. A row that is never confirmed is settled exactly by the index, so sampling
accuses nobody. A wrong claim is confirmed with probability at most `risk`, whichever looks are taken, so a pilot
is free to choose how far sampling goes: as far as it is cheaper than the index. A long stretch of the order gets a
tree of its own, so that a row near the threshold pays for its neighbours in the sample, not for the whole sample.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass

import numpy as np

from dbaudit.outliers.kernels.index import Index
from dbaudit.runtime import randomness, threads
from dbaudit.runtime.arrays import Bools, Ints

_FIRST_LOOK = 64
_ROUNDING = 1e-3  # covers the error of lgamma on billions of rows
_PILOT = 32
_INDEX_COST = 1.4  # of one distance in the index, which also tests boxes, in sampled distances
_LOOK_COST = 100  # of carrying one row through one look, in distances
_PACK_COST, _TREE_COST = 150, 500  # of drawing one row, and packing it or putting it in a tree
LONG_STRETCH = 8192  # rows in a stretch that may get a tree
_TOGETHER = 1 << 21  # claims, which bounds memory
_LEAST_ENOUGH, _LEAST_WORK = 600, 1 << 25  # below either, the index is done before sampling could pay for itself


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _fewest_unlikely(seen: int, rows: int, marked: int, evidence: float) -> int:
    """The fewest marked rows in a sample of `seen` such that as many or more have a chance under exp(-evidence)."""

    def unlikely(hits: int) -> bool:
        if hits > marked or seen - hits > rows - marked:
            return hits > marked
        # The hypergeometric distribution is log-concave, so its tail lies under a geometric series.
        ratio = (marked - hits) * (seen - hits) / ((hits + 1) * (rows - marked - seen + hits + 1))
        chance = _log_choose(marked, hits) + _log_choose(rows - marked, seen - hits) - _log_choose(rows, seen)
        return ratio < 1 and chance - math.log1p(-ratio) <= -evidence - _ROUNDING

    return bisect_left(range(seen + 1), True, key=unlikely)


def cutoffs(seen: int, rows: int, enough: int, evidence: float) -> tuple[int, int]:
    """The most near rows out of `seen` that confirm an outlier, and the fewest that confirm an ordinary row.

    A wrong claim is at best one row from being right, and then passes with probability at most exp(-evidence).
    """
    return seen - _fewest_unlikely(seen, rows, rows - enough, evidence), _fewest_unlikely(
        seen, rows, enough - 1, evidence
    )


class Sample:
    """A secret order of the rows, drawn and packed only as far as it is looked at. It serves any threshold."""

    def __init__(self, index: Index, risk: float, rng: np.random.Generator) -> None:
        self._index, self._rng = index, rng
        rows = len(index.points)
        self.ends = [0, *(_FIRST_LOOK << k for k in range(rows.bit_length()) if _FIRST_LOOK << k <= rows // 2)]
        self._evidence = math.log(max(len(self.ends) - 1, 1)) - math.log(risk)
        self.seen = np.zeros(rows, np.bool_)
        self._counters: list[Callable[[Ints], Ints]] = []
        self._cutoffs: dict[int, tuple[int, int]] = {}

    def at(self, index: Index) -> "Sample":
        """The same order, with what is packed of it, for the same search at another threshold."""
        other = copy(self)
        other._index, other._cutoffs = index, {}
        return other

    @property
    def drawn(self) -> int:
        """How many stretches are ready."""
        return len(self._counters)

    def _draw(self, size: int) -> Ints:
        """The next `size` rows: uniform draws, of which those seen before are passed over."""
        found = np.empty(0, np.int64)
        while len(found) < size:
            fresh = np.sort(self._rng.integers(len(self.seen), size=size - len(found)))
            fresh = fresh[~self.seen[fresh] & (np.diff(fresh, prepend=-1) > 0)]
            self.seen[fresh] = True
            found = np.concatenate([found, fresh])
        return found

    def confirms(self, look: int, places: Ints, claimed: Bools, bounds: Ints) -> Bools:
        """Add the look's stretch to the rows' `bounds` on near rows seen, and say which claims are now confirmed."""
        if look == self.drawn:
            drawn = self._draw(self.ends[look + 1] - self.ends[look])
            self._counters.append(self._index.search.counter(drawn, len(drawn) >= LONG_STRETCH))
        if look not in self._cutoffs:
            self._cutoffs[look] = cutoffs(self.ends[look + 1], len(self.seen), self._index.enough, self._evidence)
        most, fewest = self._cutoffs[look]
        bounds += self._counters[look](places)
        return np.where(claimed, bounds[:, 1] <= most, bounds[:, 0] >= fewest)


@dataclass(frozen=True)
class _Claims:
    """Rows still to be settled, with their bounds on near rows seen so far, and their cost in trees."""

    places: Ints
    claimed: Bools
    bounds: Ints

    def only(self, picks: Ints) -> "_Claims":
        return _Claims(self.places[picks], self.claimed[picks], self.bounds.take(picks, axis=0))

    def after(self, sample: Sample, look: int) -> Ints:
        """Take a look, and return the positions of the claims that it leaves open."""
        return np.flatnonzero(~sample.confirms(look, self.places, self.claimed, self.bounds))


def _worthwhile_looks(index: Index, sample: Sample, claims: _Claims, taken: int) -> int:
    """How many looks in all make the rest of the audit cheapest, judging by a few of the open rows."""
    size = min(max(len(claims.places) // 128, _PILOT), 8 * _PILOT)
    pilot = claims.only(np.linspace(0, len(claims.places) - 1, size).astype(np.int64))
    work = _INDEX_COST * index.settle(pilot.places)[1]
    usual = work.mean()
    best, cheapest, spent = taken, float(work.sum()), 0.0
    for look in range(taken, len(sample.ends) - 1):
        stretch = sample.ends[look + 1] - sample.ends[look]
        each, setting_up = (stretch, _PACK_COST) if stretch < LONG_STRETCH else (0, _TREE_COST)
        setting_up *= stretch if look == sample.drawn else 0
        spent += len(work) * (each + _LOOK_COST) + setting_up * size / len(claims.places)
        if spent >= cheapest or not len(work):
            break
        pilot.bounds[:, 2] = 0
        left = pilot.after(sample, look)
        spent += _INDEX_COST * pilot.bounds[:, 2].sum()
        pilot, work = pilot.only(left), work[left]
        if spent + work.sum() < cheapest:
            best, cheapest = look + 1, spent + work.sum()
    # Rows that sampling leaves cost the index at least as much as these did, so short looks need no further pilot.
    return best if best == taken else max(best, bisect_left(sample.ends, usual / 4) - 1)


def disputed(
    index: Index, claimed: Bools, risk: float, asked: Bools | None = None, shared: Sample | None = None
) -> Ints:
    """The rows, of those `asked`, whose claim an exact count refutes. Each is missed with chance at most `risk`.

    That holds for each row alone, so the tests of one answer may have a `shared` sample.
    """
    sampled = risk and index.enough > _LEAST_ENOUGH
    doubtful = index.doubtful(asked, by_moments=not sampled)  # the first looks settle the same rows for less
    proved_ordinary = claimed.copy() if asked is None else claimed & asked
    proved_ordinary[index.rows[doubtful]] = False
    wrong, every = [np.flatnonzero(proved_ordinary)], np.flatnonzero(doubtful)
    worthwhile = sampled and len(every) * index.enough > _LEAST_WORK
    sample = (shared or Sample(index, risk, randomness.generator())).at(index) if worthwhile else None

    for start, stop in threads.spans(len(every), _TOGETHER):
        places, taken = every[start:stop], 0
        claims = _Claims(places, claimed[index.rows[places]], np.zeros((len(places), 3), np.int64))
        while (
            sample
            and len(claims.places) > 4 * _PILOT
            and (looks := _worthwhile_looks(index, sample, claims, taken)) > taken
        ):
            for look in range(taken, looks):
                claims = claims.only(claims.after(sample, look))
            taken = looks
        wrong.append(index.rows[claims.places[index.settle(claims.places)[0] != claims.claimed]])
    return np.sort(np.concatenate(wrong))
