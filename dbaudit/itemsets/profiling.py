"""`itemsets profile`: sql/itemsets/profile.sql, and the size of the result at falling thresholds."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit.calls.public import public
from dbaudit.choices import BlankLines, DecimalMark, Engine, Format
from dbaudit.database import queries, stages
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.itemsets import baskets, forms, reading
from dbaudit.itemsets.definitions import Definition
from dbaudit.itemsets.forms import BasketChoices, Items
from dbaudit.report.summary import Summary
from dbaudit.runtime import engines

_SUPPORTS = (0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0005, 0.0002, 0.0001)
MOST = 1_000_000  # itemsets; the sizes end with the first that passes this, which is NULL
_ENTRIES = 3_000_000  # past this the baskets are sampled, as far as that leaves a threshold of 100

SIZE = pa.struct({"min_support": pa.float64(), "min_count": pa.int64(), "itemsets": pa.int64(), "exact": pa.bool_()})


class Profile(Summary):
    """The columns of dbaudit_profile, of which `profile["items"]` is the number of distinct items, and `sizes`."""

    baskets: int
    commonest: list[dict[str, Any]]
    sizes: list[dict[str, Any]]  # how many itemsets each threshold gives


@public("itemsets profile")
def profile(
    source: Source,
    *,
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
) -> Profile:
    """Statistics of the baskets and items, their oddities, and under `sizes` the itemsets to expect by threshold."""
    choices = BasketChoices.of(locals())
    engines.require_embedded(source, "profile")
    form = reading.read(source, choices, con)
    data, ids = baskets.encode(form), form.ids()
    entries = np.bincount(form.owners[forms.heeded(form, data.names)], minlength=data.size)
    key = ids[0] if ids.num_columns == 1 else ids.to_struct_array()
    sizes = pa.table({"basket": key, "entries": entries, "items": data.sets.lengths})
    with stages.opened(names=baskets.names_table(data), sizes=sizes) as stage:
        facts = stage.one(queries.call("_dbaudit_profile_of", "names", "sizes"))
    if data.labels is not None:
        named = dict(zip(*data.labels.to_pydict().values(), strict=True))
        facts["commonest"] = [row | {"label": named.get(str(row["item"]))} for row in facts["commonest"]]
    return Profile(facts, sizes=result_sizes(data))


def result_sizes(data: baskets.Baskets) -> list[dict[str, Any]]:
    sizes: list[dict[str, Any]] = []
    for support in _SUPPORTS:
        min_count = Definition(support).count(data.size)
        if min_count > data.supports.max(initial=0) or (sizes and min_count == sizes[-1]["min_count"]):
            continue
        every = max(min(len(data.sets.items) // _ENTRIES, min_count // 100), 1)
        found = Definition(min_count=math.ceil(min_count / every), limit=MOST).attempt(
            data.with_sets(data.sample(every))
        )
        sizes.append(
            {"min_support": support, "min_count": min_count, "itemsets": found and found.size, "exact": every == 1}
        )
        if not found:
            break
    return sizes
