"""`outliers outsource`."""

from functools import partial
from typing import Any

import msgspec
import pyarrow as pa

from dbaudit import thresholds
from dbaudit.calls.public import public
from dbaudit.choices import DataFormat, DecimalMark, Engine, IfExists, Nulls, Scale
from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.ledger.job import Job, fresh_ledger
from dbaudit.ledger.new_job import NewJob
from dbaudit.outliers import decoys, definitions, identities, plans, point_sources, points, snapshots
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.layout import Features, PointChoices
from dbaudit.outliers.plans import OutlierJob, OutlierPlan
from dbaudit.outliers.point_sources import PointSource
from dbaudit.thresholds import Share


@public("outliers outsource")
def outsource(
    source: Source,
    *,
    d: float,
    p: Share | None = None,
    neighbours: int | None = None,
    all_columns: bool = False,
    confidence: float = 0.99,
    tolerance: float = 0.01,
    job: str | None = None,
    output: PathLike | None = None,
    db: PathLike | None = None,
    dry_run: bool = False,
    data_format: DataFormat = "parquet",
    if_exists: IfExists = "error",
    snapshot: bool = True,
    snapshot_dir: PathLike | None = None,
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
) -> OutlierJob:
    """Record a job in the ledger, write its folder to `output`, and return a summary.

    The values of the chosen columns leave unmasked. Inside the caller's transaction the job is only recorded
    (the summary's `folder` is None), and `jobs.export` writes the folder after the commit.
    """
    keywords = dict(locals())
    choices, radius = PointChoices.of(keywords), definitions.of(d, p, neighbours)
    confidence = float(thresholds.fraction(confidence, "--confidence"))
    tolerance = float(thresholds.fraction(tolerance, "--tolerance"))
    if (columns is None) != all_columns:
        raise InputError("the values leave unmasked, so choose them with either --columns or --all-columns")
    new = NewJob.of("outliers", source, keywords)

    data = point_sources.read(source, choices, con, job=True, by_id=new.rereads)
    planned = _planned(new, data, radius.on(data.size), confidence, tolerance)
    planned = new.placed(planned.with_plan(choices=choices if new.rereads else None), data.digest())
    left_out = {"not_audited": identities.id_list(data.dropped)}
    if earlier := new.same_as_earlier(planned, _settings):
        restore = partial(snapshots.restore, source=source, con=con)
        return OutlierJob(plans.summary(earlier) | left_out | new.reuse(earlier, restore))
    made = decoys.made_for(planned, data)
    sent = data.snapshot(snapshots.with_decoys(planned, made), made)
    del data  # A large source need not stay in memory while the job is written.
    return OutlierJob(plans.summary(sent.job) | left_out | new.release(sent))


def _planned(new: NewJob, data: PointSource, radius: Radius, confidence: float, tolerance: float) -> Job[OutlierPlan]:
    layout, types = data.layout, points.type_names(data.empty)
    facts = {"rows": data.size, "dropped": len(data.dropped), "types": [types[name] for name in layout.columns]}
    facts["definition"] = msgspec.json.encode(radius).decode()
    relations = {"facts": pa.Table.from_pylist([facts]), "ranges": data.ranges(), "scaling": data.scaling.as_table()}
    with stages.opened(**relations, dbaudit_ledger=fresh_ledger()) as stage:
        row = stage.one(
            queries.call("_dbaudit_plan_points", new.name, *relations, confidence, tolerance, new.data_format)
        )
    return Job.planned(row, OutlierPlan).with_plan(
        shares=data.shares(), id_columns=layout.ids, carried_columns=layout.kept
    )


def _settings(plan: OutlierPlan) -> dict[str, Any]:
    """What must be the same for a job to be used again."""
    settings = plan.definition.facts() | {"scale": plan.scaling.method, "nulls": plan.scaling.gaps}
    settings |= {"id": plan.id_columns, "columns": plan.columns.names, "keep": plan.carried_columns}
    return settings | {"confidence": plan.decoys.confidence, "tolerance": plan.decoys.tolerance}
