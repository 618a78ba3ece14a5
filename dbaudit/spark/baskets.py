"""Baskets on a cluster, mined by SON: an itemset that is frequent overall is so, in proportion, in some block.

So the blocks are mined alone, and the union of their results is counted in all of them. Baskets are first dealt out
evenly, because a block that is small, or unlike the rest, would have far more itemsets of its own.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import queries, stages
from dbaudit.errors import InputError, NoRows
from dbaudit.io.sources import Connection, Source
from dbaudit.itemsets import baskets, forms, reading, spellings
from dbaudit.itemsets.baskets import Baskets
from dbaudit.itemsets.forms import Form
from dbaudit.itemsets.kernels import lattice, sets
from dbaudit.itemsets.kernels.miner import Found, Wanted
from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.runtime.arrays import Bools, Ints
from dbaudit.spark import sources
from dbaudit.spark.blocks import Blocks, cut

FEWEST_ENTRIES = 1 << 19  # that are worth a block of their own
_ENTRIES, _MOST_ENTRIES = 1 << 24, 1 << 28  # in a block as a rule, and in one that is merged for a low threshold
_LEAST_COUNT = 16  # a block's threshold; under this, chance makes too many itemsets frequent there


@dataclass(frozen=True)
class BasketsOnSpark:
    blocks: Blocks[Baskets]  # numbered from 0, and all in the same codes
    sizes: list[int]
    names: pa.Array
    supports: Ints
    labels: pa.Table | None = None

    @property
    def size(self) -> int:
        return sum(self.sizes)

    def count(self, itemsets: Sets) -> Ints:
        if not itemsets.size:
            return np.empty(0, np.int64)
        return self.blocks.reduce(lambda block: block.count(itemsets), np.add)

    def sample(self, every: int) -> Sets:
        return sets.joined(list(self.blocks.gather(lambda block: block.sample(every)).values()))

    def digest(self) -> str:
        sums = self.blocks.gather(lambda block: baskets.sums(block.sets)).values()
        return baskets.digest_of([sum(each) for each in zip(*sums, strict=True)], self)

    def search(self, wanted: Wanted, claimed: Sets | None = None) -> Found | None:
        """A block may pass the limit where the whole does not. Then fewer and larger ones are tried."""
        fewest = min(int(self.supports[self.supports >= wanted.min_count].sum()) // _MOST_ENTRIES + 1, len(self.sizes))
        groups = max(min(len(self.sizes), wanted.min_count // _LEAST_COUNT), fewest)
        while groups > 1:
            if (candidates := self._candidates(wanted, groups)) is not None:
                return self._recounted(candidates, wanted, claimed)
            if groups == fewest:
                return None
            groups = max(groups // 4, fewest)
        return self._merged(wanted.min_count, 1).gather(lambda whole: whole.search(wanted))[0]

    def _merged(self, min_count: int, groups: int) -> Blocks[Baskets]:
        """So many blocks, with only the frequent items."""
        codes = np.where(self.supports >= min_count, np.arange(len(self.names)), -1).astype(np.int32)
        empty = Baskets(sets.of_lists([]), self.names, self.supports)
        trimmed = self.blocks.then(lambda _, block: sets.tidy(block.sets, codes, len(codes))[0])
        if groups < len(self.sizes):
            dealt = trimmed.dealt(lambda x: [x.take(np.arange(at, x.size, groups)) for at in range(groups)], groups)
            trimmed = dealt.then(lambda _, parts: sets.joined(parts))
        return trimmed.then(lambda _, some: empty.with_sets(some))

    def _candidates(self, wanted: Wanted, groups: int) -> Sets | None:
        total, codes = self.size, len(self.names)
        each = wanted._replace(kind="all", max_length=wanted.max_length if wanted.kind == "all" else None)

        def local(block: Baskets) -> Found | None:
            return block.search(each._replace(min_count=max(-(-wanted.min_count * block.size // total), 1)))

        def union(first: Found | None, second: Found | None) -> Found | None:
            if first is None or second is None:
                return None
            more, counts = second.itemsets(codes)
            new = np.flatnonzero(lattice.rows_of(lattice.of_frequent(*first.itemsets(codes)), more) == lattice.ABSENT)
            added = Found.of(more.take(new), counts[new])
            both = Found(first.batches + added.batches, max(first.max_length, added.max_length))
            return both if both.size <= wanted.limit else None

        found = self._merged(wanted.min_count, groups).reduce(local, union)
        return found.itemsets(codes)[0] if found else None

    def _recounted(self, candidates: Sets, wanted: Wanted, claimed: Sets | None) -> Found:
        """With a claim, only it and its border are counted. If none of the border is frequent, nothing beyond is."""
        counts, counted = np.zeros(candidates.size, np.int64), np.zeros(candidates.size, np.bool_)

        def count(some: Bools) -> None:
            counts[some], counted[some] = (
                self.count(candidates if some.all() else candidates.take(np.flatnonzero(some))),
                True,
            )

        if claimed is not None and wanted.kind == "all":
            linked, listed = lattice.of_frequent(candidates, counts), np.zeros(candidates.size + 2, np.bool_)
            listed[lattice.rows_of(linked, sets.in_order(claimed))] = listed[lattice.EMPTY] = True
            bordering = np.bincount(candidates.owners(), ~listed[linked.less], candidates.size) == 0
            count(listed[:-2] | bordering)
            counted |= not np.any((counts >= wanted.min_count) & ~listed[:-2])
        count(~counted)
        frequent = np.flatnonzero(counts >= wanted.min_count)
        itemsets, counts = candidates.take(frequent), counts[frequent]
        if wanted.kind != "all":
            with stages.opened(frequent=pa.table({"items": baskets.as_chunks(itemsets), "count": counts})) as stage:
                short = f"len(items) <= {wanted.max_length or 'len(items)'}"
                kept = stage.fetch(
                    f"{queries.call('_dbaudit_condense', 'frequent')} WHERE {wanted.kind} AND {short} ORDER BY items"
                )
            itemsets, counts = baskets.as_sets(kept["items"]), kept["count"].to_numpy()
        return Found.of(itemsets, counts)


def read(source: Source, choices: forms.BasketChoices, con: Connection | None) -> BasketsOnSpark:
    if choices.format in ("baskets", "fimi"):
        raise InputError(f"--format {choices.format} is for text files, and Spark takes Parquet or a DataFrame")

    def select(_: int, table: pa.Table) -> Form:
        form = reading.of_rows(reading.select(table, choices), choices, guessing=False)
        needed = [form.item, *form.basket, *filter(None, [form.label])] if form.kind == "long" else [form.item]
        return replace(form, table=form.table.select(list(dict.fromkeys(needed))), source_rows=None)

    selected = (
        sources.read(source, reading.selection_of(choices, con), reading.needed_by(choices), ()).then(select).kept()
    )
    return of_forms(selected, choices.ignore_items)


def of_forms(selected: Blocks[Form], ignored: list[str]) -> BasketsOnSpark:
    sizes = selected.gather(lambda form: len(form.entries()))
    if not sizes:
        raise NoRows("the source has no baskets")
    entries = sum(sizes.values())
    hands = max(min(sources.slots(), entries // FEWEST_ENTRIES + 1), entries // _ENTRIES + 1)

    def deal(form: Form) -> list[Form]:
        """The rows of one basket meet in one partition."""
        key = (
            f"hash({', '.join(map(queries.quote, form.basket))})"
            if form.kind == "long"
            else "hash(row_number() OVER ())"
        )
        return [replace(form, table=part) for part in cut(form.table, f"{key} % {hands}", hands)]

    def encode(_: int, parts: list[Form]) -> tuple[Baskets, pa.Table | None]:
        form = replace(parts[0], table=pa.concat_tables(part.table for part in parts))
        uses = form.label and pa.table({"item": form.table[form.item], "label": form.table[form.label]})
        tallies = (
            uses.group_by(["item", "label"]).aggregate([([], "count_all")]) if isinstance(uses, pa.Table) else None
        )
        return baskets.encode(replace(form, label=None)), tallies

    encoded = selected.dealt(deal, hands).then(encode).kept()
    found = encoded.gather(lambda block: (block[0].size, block[0].names, block[0].supports, block[1])).values()
    counts, items, supports, tallies = zip(*found, strict=True)
    if sum(counts) >= 2**31:
        raise InputError(f"the source has {sum(counts):,} baskets, and the limit is {2**31 - 1:,}")
    every = pa.concat_arrays(items)
    names = spellings.names_of(pc.unique(every), ignored)
    totals = np.bincount(spellings.codes_of(every, names) + 1, np.concatenate(supports), len(names) + 1)[1:].astype(
        np.int64
    )
    labels = None
    if tallies[0] is not None:
        with stages.opened(tallies=pa.concat_tables(tallies).rename_columns({"count_all": "uses"})) as stage:
            labels = stage.fetch(queries.call("_dbaudit_commonest", "tallies"))
    return BasketsOnSpark(encoded.then(lambda _, block: block[0].recoded(names)), list(counts), names, totals, labels)
