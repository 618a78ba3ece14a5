"""`itemsets mine`."""

import pyarrow as pa

from dbaudit.calls.public import public
from dbaudit.choices import BlankLines, DecimalMark, Engine, Format, Kind
from dbaudit.constants import RESULT_LIMIT
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.itemsets import baskets, labels, results
from dbaudit.itemsets.definitions import Definition
from dbaudit.itemsets.forms import BasketChoices, Items
from dbaudit.thresholds import Share


@public("itemsets mine")
def mine(
    source: Source,
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    kind: Kind = "all",
    max_length: int | None = None,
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
    """The frequent itemsets, as `items` (ascending), `count` and `support`."""
    choices = BasketChoices.of(locals())
    goal = Definition(min_support, min_count, kind, max_length, limit)
    data = baskets.read(source, choices, con)
    return labels.added(results.as_table(goal.search(data, condensable=True), data), data.labels)
