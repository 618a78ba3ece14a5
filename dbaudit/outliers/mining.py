"""`outliers mine`."""

from typing import Any

import pyarrow as pa

from dbaudit.calls.public import public
from dbaudit.choices import DecimalMark, Engine, Nulls, Scale
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.outliers import definitions, explaining, identities, point_sources
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.layout import Features, PointChoices
from dbaudit.report.summary import Summary
from dbaudit.thresholds import Share


class Survey(Summary):
    """What was mined. If the columns were scaled or filled, it also has `centre`, `spread` or `fill` for each."""

    rows: int
    columns: list[str]
    scale: Scale
    nulls: Nulls
    shares: dict[str, float]  # each column's share of the squared distance
    not_audited: list[Any]  # the ids of the rows that were dropped


@public("outliers mine")
def mine(
    source: Source,
    *,
    d: float,
    p: Share | None = None,
    neighbours: int | None = None,
    explain: bool = False,
    id: Names | None = None,
    row_numbers: bool = False,
    columns: Names | None = None,
    exclude: Names | None = None,
    features: Features | None = None,
    keep: Names | None = None,
    scale: Scale = "none",
    nulls: Nulls = "error",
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

    They have the id, mined and kept columns, in the source's order and units.
    """
    choices, radius = PointChoices.of(locals()), definitions.of(d, p, neighbours)
    return _mined(point_sources.read(source, choices, con), radius, explain)


@public("outliers mine")
def survey(
    source: Source,
    *,
    d: float,
    p: Share | None = None,
    neighbours: int | None = None,
    explain: bool = False,
    id: Names | None = None,
    row_numbers: bool = False,
    columns: Names | None = None,
    exclude: Names | None = None,
    features: Features | None = None,
    keep: Names | None = None,
    scale: Scale = "none",
    nulls: Nulls = "error",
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
    choices, radius = PointChoices.of(locals()), definitions.of(d, p, neighbours)
    data = point_sources.read(source, choices, con)
    facts = {"rows": data.size, "columns": data.layout.columns} | data.scaling.facts()
    facts |= {"shares": data.shares(), "not_audited": identities.id_list(data.dropped)}
    return _mined(data, radius, explain), Survey(facts)


def _mined(data: point_sources.PointSource, radius: Radius, explain: bool) -> pa.Table:
    counter = data.counter(radius.on(data.size))
    rows = counter.outliers()
    if not explain:
        return data.take(rows)
    values = counter.values(rows)
    neighbours = data.size - 1 - counter.far_counts(values)[:, 0]
    return explaining.explained(data.take(rows), values, neighbours, counter.medians(data.size), data.varying)
