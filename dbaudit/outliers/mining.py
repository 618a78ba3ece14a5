"""`outliers mine`."""

from typing import Any

import pyarrow as pa

from dbaudit.calls.public import public
from dbaudit.choices import DecimalMark, Engine, Metric, Nulls, Scale
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.outliers import definitions, explaining, identities, point_sources
from dbaudit.outliers.definitions import Definition, Top
from dbaudit.outliers.layout import Features, PointChoices
from dbaudit.outliers.sides import Reference
from dbaudit.report.summary import Summary
from dbaudit.thresholds import Share


class Survey(Summary):
    """What was mined. If the columns were scaled or filled, it also has `centre`, `spread` or `fill` for each."""

    rows: int
    id_columns: list[str]
    columns: list[str]
    scale: Scale
    nulls: Nulls
    shares: dict[str, float]  # each column's share of the squared distance
    not_audited: list[Any]  # the ids of the rows that were dropped


@public("outliers mine")
def mine(
    source: Source,
    *,
    d: float | None = None,
    p: Share | None = None,
    neighbours: int | None = None,
    top: int | str | None = None,
    explain: bool = False,
    id: Names | None = None,
    row_numbers: bool = False,
    columns: Names | None = None,
    exclude: Names | None = None,
    features: Features | None = None,
    keep: Names | None = None,
    scale: Scale = "none",
    nulls: Nulls = "error",
    metric: Metric = "euclidean",
    categories: Names | None = None,
    by: Names | None = None,
    reference: Source = None,
    reference_table: str | None = None,
    reference_where: str | None = None,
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
    """The rows with at least a share `p` of all rows farther than `d`, or with under `neighbours` others within it.

    They have the id, mined and kept columns, in the source's order and units. With `top`, they are the rows farthest
    from their nearest `neighbours`, farthest first, and have a `score` and a `rank` too.
    """
    choices, others = PointChoices.of(locals()), Reference.of(locals())
    definition = definitions.of(d, p, neighbours, top, metric)
    return _mined(point_sources.read(source, choices, con, others, definition), definition, metric, explain)


@public("outliers mine")
def survey(
    source: Source,
    *,
    d: float | None = None,
    p: Share | None = None,
    neighbours: int | None = None,
    top: int | str | None = None,
    explain: bool = False,
    id: Names | None = None,
    row_numbers: bool = False,
    columns: Names | None = None,
    exclude: Names | None = None,
    features: Features | None = None,
    keep: Names | None = None,
    scale: Scale = "none",
    nulls: Nulls = "error",
    metric: Metric = "euclidean",
    categories: Names | None = None,
    by: Names | None = None,
    reference: Source = None,
    reference_table: str | None = None,
    reference_where: str | None = None,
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
) -> tuple[pa.Table, Survey]:
    """The result of `mine`, and a summary with each column's share of the distance and the ids of any dropped rows."""
    choices, others = PointChoices.of(locals()), Reference.of(locals())
    definition = definitions.of(d, p, neighbours, top, metric)
    data = point_sources.read(source, choices, con, others, definition)
    facts = {
        "rows": data.size,
        "id_columns": data.layout.ids,
        "columns": [*data.layout.numeric, *data.layout.categories],
    } | data.scaling.facts()
    facts |= {"shares": data.shares(), "not_audited": identities.id_list(data.dropped)}
    return _mined(data, definition, metric, explain), Survey(facts)


def _mined(data: point_sources.PointSource, definition: Definition, metric: Metric, explain: bool) -> pa.Table:
    added: explaining.Added = {}
    if isinstance(definition, Top):
        space = data.space
        ranking = space.top(definition)
        rows, added = ranking.rows, explaining.of_ranking(space, ranking, metric, data.owners, explain)
    elif point_sources.is_plain(definition, data):
        counter = data.counter(definition.on(data.size))
        rows = counter.outliers()
        added = explaining.by_counting(counter, rows, data.size, metric, data.owners) if explain else {}
    else:
        space = data.space
        rows = space.outliers(definition)
        added = explaining.in_space(space, rows, definition, metric, data.owners) if explain else {}
    return explaining.extended(data.take(rows), added)
