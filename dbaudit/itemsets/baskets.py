"""Baskets as sets of item codes."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import digests
from dbaudit.errors import InputError
from dbaudit.io import sources
from dbaudit.itemsets import forms, labels, reading, spellings
from dbaudit.itemsets.coding import encoded
from dbaudit.itemsets.forms import Form
from dbaudit.itemsets.kernels import miner, sets, supports
from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.runtime import engines, threads
from dbaudit.runtime.arrays import Bools, Int32s, Ints

_MOST_ENTRIES = 700_000_000  # the miner's tables are addressed with 32 bits


class Counted(Protocol):
    """Baskets that can be counted, in memory or on a cluster."""

    @property
    def size(self) -> int: ...

    @property
    def names(self) -> pa.Array:
        """The item of each code, ascending."""

    @property
    def supports(self) -> Ints:
        """How many baskets hold each."""

    @property
    def labels(self) -> pa.Table | None:
        """dbaudit_labels, if names were asked for."""

    def search(self, wanted: miner.Wanted, claimed: Sets | None = None) -> miner.Found | None:
        """The itemsets, or None if they pass the limit. `claimed` may be just those, which can save counting."""

    def count(self, itemsets: Sets) -> Ints: ...

    def sample(self, every: int) -> Sets:
        """About one basket in so many."""

    def digest(self) -> str: ...


@dataclass(frozen=True)
class Baskets:
    sets: Sets  # each item once
    names: pa.Array
    supports: Ints
    labels: pa.Table | None = None

    @property
    def size(self) -> int:
        return self.sets.size

    def search(self, wanted: miner.Wanted, claimed: Sets | None = None) -> miner.Found | None:
        return miner.search(self.sets, self.supports, wanted)

    def count(self, itemsets: Sets) -> Ints:
        return supports.count(self.sets, self.supports, itemsets) if itemsets.size else np.empty(0, np.int64)

    def sample(self, every: int) -> Sets:
        return self.sets if every == 1 else self.sets.take(np.flatnonzero(picked(self.size, every)))

    def digest(self) -> str:
        return digest_of(sums(self.sets), self)

    def recoded(self, names: pa.Array) -> "Baskets":
        """In other codes, without the items that have none."""
        tidied, counts = sets.tidy(self.sets, _codes(self.names, names), len(names))
        return Baskets(tidied, names, counts)

    def with_sets(self, some: Sets) -> "Baskets":
        """Other baskets in the same codes."""
        return Baskets(some, self.names, np.bincount(some.items, minlength=len(self.names)), self.labels)


def _codes(items: pa.Array, names: pa.Array) -> Int32s:
    """The code of each item or -1, and one more -1."""
    return np.append(spellings.codes_of(items, names), np.int32(-1))


def picked(size: int, every: int) -> Bools:
    """About one place in so many. A larger size picks the same among the first places."""
    return np.random.default_rng(0).random(size) * every < 1


def sums(coded: Sets) -> list[int]:
    """_dbaudit_digest of some baskets, whatever the order within each."""
    return digests.sums(pa.table({"items": as_chunks(sets.in_order(coded))}))


def digest_of(basket_sums: list[int], data: Counted) -> str:
    return digests.digest_of([basket_sums, digests.sums(names_table(data)), digests.sums(data.labels or labels.NONE)])


def names_table(data: Counted) -> pa.Table:
    """_dbaudit_names."""
    return pa.table({"code": np.arange(len(data.names), dtype=np.int32), "item": data.names, "support": data.supports})


def places_in(values: pa.ChunkedArray | pa.Array, names: pa.Array) -> Int32s | None:
    """Each value's place among the ascending `names`, or None if one is not there."""
    places = np.empty(len(values), np.int32)

    def fill(span: tuple[int, int]) -> bool:
        found = pc.index_in(values[slice(*span)], names)
        if not found.null_count:
            places[slice(*span)] = found.to_numpy()
        return not found.null_count

    return places if all(threads.run(fill, threads.spans(len(values), 1 << 19))) else None


def encode(form: Form, names: pa.Array | None = None, kept: Bools | None = None) -> Baskets:
    """With given `names`, those are the codes and other items are left out. So are entries that are not `kept`."""
    distinct, places = encoded(form.entries())
    if len(places) > _MOST_ENTRIES:
        raise InputError(f"the source has {len(places):,} items in all, and the limit is {_MOST_ENTRIES:,}")
    if names is None:
        names = spellings.names_of(distinct, form.ignored, form.composes)
    if kept is not None:
        places[~kept] = len(distinct)
    raw = sets.grouped(form.owners, places, 0) if form.kind == "long" else Sets(sets.starts_of(form.lengths()), places)
    tidied, counts = sets.tidy(raw, _codes(distinct, names), len(names), in_place=True)
    return Baskets(tidied, names, counts, labels.of(form.table, form.item, form.label) if form.label else None)


def of_lists(column: pa.Array | pa.ChunkedArray, names: pa.Array | None = None) -> Baskets:
    return encode(Form("lists", pa.table({"items": column}), "items"), names)


def read(source: sources.Source, choices: forms.BasketChoices, con: sources.Connection | None = None) -> Counted:
    data: Counted
    if engines.on_spark(source):
        data = engines.spark("baskets").read(source, choices, con)
    else:
        data = encode(reading.read(source, choices, con))
    spellings.mention_lookalikes(data.names)
    return data


def as_lists(coded: Sets, names: pa.Array | None = None) -> pa.ListArray:
    """Sets as an Arrow list column, of codes or of their names."""
    return pa.ListArray.from_arrays(
        coded.starts.astype(np.int32), coded.items if names is None else names.take(coded.items)
    )


def as_chunks(coded: Sets) -> pa.ChunkedArray:
    """The same in pieces, which DuckDB reads on several threads."""
    whole = as_lists(coded)
    return pa.chunked_array([whole[start:stop] for start, stop in threads.spans(coded.size, 1 << 17)], whole.type)


def as_sets(lists: pa.Array | pa.ChunkedArray, items: pa.Array | None = None) -> Sets:
    """A list column of codes, or one whose `items` are given as codes."""
    codes = pc.list_flatten(lists) if items is None else items
    return Sets(sets.starts_of(pc.list_value_length(lists).to_numpy()), np.array(codes, np.int32))
