"""The functions behind sql/itemsets/kernels.sql and sql/itemsets/exposure.sql."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import stages, udfs
from dbaudit.database.udfs import Function, one_row
from dbaudit.itemsets import attacks, baskets, profiling, snapshots
from dbaudit.itemsets.definitions import Definition, rules_of
from dbaudit.itemsets.kernels import lattice, sets, supports
from dbaudit.itemsets.plans import ItemsetPlan
from dbaudit.thresholds import positive


def _baskets(column: pa.Array) -> baskets.Baskets:
    """Codes and tokens are consecutive numbers, so they need no encoding. Repeats and NULLs are dropped."""
    items = pc.list_flatten(column)
    ends = pc.min_max(items).as_py()
    names = np.arange(ends["min"] or 0, (ends["max"] or 0) + 1, dtype=np.int32)
    raw = baskets.as_sets(column, items.fill_null(names[-1] + 1) if items.null_count else items)
    raw.items[:] -= names[0]
    tidied, counts = sets.tidy(raw, np.append(names - names[0], np.int32(-1)), len(names), in_place=True)
    return baskets.Baskets(tidied, pa.array(names), counts)


def _frequent(coded: pa.Array, min_count: int, kind: str, max_length: int, most: int) -> pa.Array:
    data = _baskets(coded)
    itemsets, counts = Definition(None, min_count, kind, max_length, most).search(data).itemsets(len(data.names))
    return pa.StructArray.from_arrays([baskets.as_lists(itemsets, data.names), counts], ["items", "count"])


def _size(coded: pa.Array, min_count: int, most: int) -> pa.Array:
    found = Definition(None, min_count, limit=most).attempt(_baskets(coded))
    return pa.array([found.size if found else most + 1])


def _item_supports(coded: pa.Array) -> pa.Array:
    data = _baskets(coded)
    return pa.StructArray.from_arrays([data.names, data.supports], ["code", "support"]).filter(data.supports > 0)


def _supports(coded: pa.Array, asked: pa.Array) -> pa.Array:
    data = _baskets(coded)
    absent = len(data.names)  # one more code, which no basket holds
    codes = pc.index_in(pc.list_flatten(asked), data.names).fill_null(absent)
    return pa.array(supports.count(data.sets, np.append(data.supports, 0), baskets.as_sets(asked, codes)))


def _split(rows: pa.Array, confidence: str, single: bool, most: int) -> pa.Array:
    items, counts = rows.field("items"), rows.field("count")
    linked = lattice.of_frequent(baskets.as_sets(items), counts.to_numpy().copy())
    rules = rules_of(linked, Fraction(confidence), bool(single), positive(most, "max_results"))
    sides = [items.take(rules.antecedent), items.take(rules.consequent), *(counts.take(side) for side in rules)]
    return pa.StructArray.from_arrays(
        sides, ["antecedent", "consequent", "count", "antecedent_count", "consequent_count"]
    )


def _sizes(coded: pa.Array) -> pa.Array:
    return pa.array(profiling.result_sizes(_baskets(coded)), profiling.SIZE)


_ITEMSETS = "STRUCT(items INTEGER[], count BIGINT)[]"
FUNCTIONS = {
    "_dbaudit_frequent_kernel": Function(
        one_row(_frequent), ["INTEGER[][]", "BIGINT", "VARCHAR", "BIGINT", "BIGINT"], _ITEMSETS
    ),
    "_dbaudit_size_kernel": Function(one_row(_size), ["INTEGER[][]", "BIGINT", "BIGINT"], "BIGINT[]"),
    "_dbaudit_sizes_kernel": Function(
        one_row(_sizes),
        ["INTEGER[][]"],
        "STRUCT(min_support DOUBLE, min_count BIGINT, itemsets BIGINT, exact BOOLEAN)[]",
    ),
    "_dbaudit_item_supports_kernel": Function(
        one_row(_item_supports), ["INTEGER[][]"], "STRUCT(code INTEGER, support BIGINT)[]"
    ),
    "_dbaudit_supports_kernel": Function(one_row(_supports), ["INTEGER[][]", "INTEGER[][]"], "BIGINT[]"),
    "_dbaudit_split_kernel": Function(
        one_row(_split),
        [_ITEMSETS, "VARCHAR", "BOOLEAN", "BIGINT"],
        "STRUCT(antecedent INTEGER[], consequent INTEGER[], count BIGINT,"
        " antecedent_count BIGINT, consequent_count BIGINT)[]",
    ),
}


def _exposure(
    job: str, plan: str, item_map: pa.Array, snapshot: pa.Array, known: float, noise: float, seed: int
) -> pa.Array:
    items, counted = pa.Table.from_struct_array(item_map), snapshots.counted(pa.Table.from_struct_array(snapshot))
    tried = attacks.measure(
        job, msgspec.json.decode(plan, type=ItemsetPlan), items, counted, known, noise, seed
    ).attacks
    fields = {
        "attack": pa.string(),
        "knows": pa.string(),
        "top": pa.float64(),
        "attacked": pa.float64(),
        "items": pa.list_(pa.string()),
    }
    return pa.array(tried, pa.struct(fields))


WITH_LEDGER = {
    "_dbaudit_exposure_kernel": Function(
        one_row(_exposure),
        [
            *("VARCHAR", "VARCHAR", "STRUCT(token INTEGER, kind VARCHAR, item VARCHAR)[]"),
            *("STRUCT(fake BOOLEAN, items INTEGER[])[]", "DOUBLE", "DOUBLE", "BIGINT"),
        ],
        "STRUCT(attack VARCHAR, knows VARCHAR, top DOUBLE, attacked DOUBLE, items VARCHAR[])[]",
    )
}


@contextmanager
def stage(**tables: pa.Table) -> Iterator[stages.Stage]:
    """A private stage whose macros count with these kernels."""
    with stages.opened(**tables) as opened:
        udfs.attach(opened.con, FUNCTIONS, "itemsets/kernels")
        yield opened
