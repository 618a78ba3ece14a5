"""`outliers outsource`."""

from functools import partial
from typing import Any

import msgspec
import pyarrow as pa

from dbaudit import thresholds
from dbaudit.calls.public import public
from dbaudit.choices import DataFormat, DecimalMark, Engine, IfExists, Metric, Nulls, Scale
from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.ledger.job import Job, fresh_ledger
from dbaudit.ledger.new_job import NewJob
from dbaudit.outliers import (
    coordinates,
    decoys,
    definitions,
    identities,
    metrics,
    plans,
    point_sources,
    points,
    snapshots,
)
from dbaudit.outliers.definitions import Definition
from dbaudit.outliers.layout import Features, PointChoices
from dbaudit.outliers.plans import OutlierJob, OutlierPlan
from dbaudit.outliers.point_sources import PointSource
from dbaudit.outliers.sides import Reference
from dbaudit.thresholds import Share


@public("outliers outsource")
def outsource(
    source: Source,
    *,
    d: float | None = None,
    p: Share | None = None,
    neighbours: int | None = None,
    top: int | str | None = None,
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
) -> OutlierJob:
    """Record a job in the ledger, write its folder to `output`, and return a summary.

    The values of the chosen columns leave unmasked. Inside the caller's transaction the job is only recorded
    (the summary's `folder` is None), and `jobs.export` writes the folder after the commit.
    """
    keywords = dict(locals())
    choices, others = PointChoices.of(keywords), Reference.of(keywords)
    definition = definitions.of(d, p, neighbours, top, metric)
    confidence = float(thresholds.fraction(confidence, "--confidence"))
    tolerance = float(thresholds.fraction(tolerance, "--tolerance"))
    if (columns is None) != all_columns:
        raise InputError("the values leave unmasked, so choose them with either --columns or --all-columns")
    if not snapshot and (others or choices.by):
        raise InputError("a job with --by or --reference must keep its snapshot; leave out --no-snapshot")
    new = NewJob.of("outliers", source, keywords)

    data = point_sources.read(source, choices, con, others, definition, job=True, by_id=new.rereads)
    definition = definition.on(data.size) if point_sources.is_plain(definition, data) else definition
    planned = _described(_planned(new, data, definition, confidence, tolerance), data, metric, bool(others))
    planned = new.placed(planned.with_plan(choices=choices if new.rereads else None), data.digest())
    left_out = {"not_audited": identities.id_list(data.dropped)}
    if earlier := new.same_as_earlier(planned, _settings):
        restore = partial(snapshots.restore, source=source, con=con)
        return OutlierJob(plans.summary(earlier) | left_out | new.reuse(earlier, restore))
    added = decoys.made_for(planned, data) if planned.plan.radius else None
    sent = data.snapshot(planned, added)
    del data  # A large source need not stay in memory while the job is written.
    return OutlierJob(plans.summary(sent.job) | left_out | new.release(sent))


def _planned(
    new: NewJob, data: PointSource, definition: Definition, confidence: float, tolerance: float
) -> Job[OutlierPlan]:
    """The plan of a job whose columns are the coordinates."""
    types, names = points.type_names(data.empty), coordinates.names_of(data.owners)
    facts = {"rows": data.size, "dropped": len(data.dropped), "types": [types.get(name, "DOUBLE") for name in names]}
    facts["definition"] = msgspec.json.encode(definition).decode()
    scaling = data.scaling.but(columns=names).as_table()
    relations = {"facts": pa.Table.from_pylist([facts]), "ranges": data.ranges(), "scaling": scaling}
    with stages.opened(**relations, dbaudit_ledger=fresh_ledger()) as stage:
        row = stage.one(
            queries.call("_dbaudit_plan_points", new.name, *relations, confidence, tolerance, new.data_format)
        )
    return Job.planned(row, OutlierPlan)


def _described(job: Job[OutlierPlan], data: PointSource, metric: Metric, has_reference: bool) -> Job[OutlierPlan]:
    """The job with what only Python knows: the source's columns, and how they become the columns that are sent."""
    layout, sent, types = data.layout, job.plan.coordinates, points.type_names(data.empty)
    job = job.with_plan(
        shares=data.shares(), id_columns=layout.ids, carried_columns=layout.kept, metric=metric, scaling=data.scaling
    )
    if job.plan.radius and metric == "euclidean" and data.owners == layout.columns:
        return job
    is_narrow = data.is_float32 and bool(layout.vectors) and job.spec.data_format == "parquet"
    group, flag = "group" if layout.by else None, "reference" if has_reference else None
    extra = [name for name in (group, flag) if name]
    names = [f"{name} (value)" if name.lower() in (*extra, "score") else name for name in sent.names] + extra
    kinds = ["FLOAT" if is_narrow else "DOUBLE"] * len(data.owners) + ["BIGINT"] * len(extra)
    sent = sent.but(
        names=names, types=kinds, owners=data.owners, is_float32=metrics.sums_in_float32(metric, data.is_float32)
    )
    columns = plans.Columns(layout.columns, [types[name] for name in layout.columns])
    return job.with_plan(
        columns=columns, coordinates=sent, group_column=group, reference_column=flag, groups_made_by=layout.by
    )


def _settings(plan: OutlierPlan) -> dict[str, Any]:
    """What must be the same for a job to be used again."""
    settings = plan.definition.facts() | {
        "scale": plan.scaling.method,
        "nulls": plan.scaling.gaps,
        "metric": plan.metric,
    }
    settings |= {"id": plan.id_columns, "columns": plan.owners, "keep": plan.carried_columns, "by": plan.groups_made_by}
    return settings | {"confidence": plan.decoys.confidence, "tolerance": plan.decoys.tolerance}
