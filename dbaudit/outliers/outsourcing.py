"""`outliers outsource`."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from dbaudit import calls, thresholds
from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.io.sources import Source
from dbaudit.ledger.job import Job, fresh_key
from dbaudit.ledger.new_job import Order, Ordering
from dbaudit.outliers import counting, identities, matrices, point_sources, points, snapshots, verdicts
from dbaudit.outliers.definitions import Goal
from dbaudit.outliers.scaling import Scaling


class Options(points.Reading, Ordering, total=False):
    pass


@dataclass(frozen=True)
class Settings:
    """The arguments of _dbaudit_plan_points."""

    p: float | None
    neighbours: int | None
    d: float
    confidence: float
    tolerance: float


@calls.public
def outsource(
    source: Source,
    *,
    d: float,
    p: thresholds.Share | None = None,
    neighbours: int | None = None,
    all_columns: bool = False,
    confidence: float = 0.99,
    tolerance: float = 0.01,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Record a job in the ledger, write its folder to `output`, and return a summary.

    The values of the chosen columns leave unmasked. Inside the caller's transaction the job is only recorded
    (the summary's `folder` is None), and `jobs.export` writes the folder after the commit.
    """
    goal = Goal.of(d, p, neighbours)
    settings = Settings(
        p=None if goal.p is None else float(goal.p),
        neighbours=goal.neighbours,
        d=goal.d,
        confidence=float(thresholds.fraction(confidence, "--confidence")),
        tolerance=float(thresholds.fraction(tolerance, "--tolerance")),
    )
    if (options.get("columns") is None) != all_columns:
        raise InputError("the values leave unmasked, so choose them with either --columns or --all-columns")
    order = Order.place("outliers", source, options)

    data = point_sources.read(source, options, job=True, by_id=bool(order.origin))
    preparation = {"scale": data.scaling.scale, "nulls": data.scaling.nulls}
    identity = order.identify(data.digest(), asdict(settings) | asdict(data.layout) | preparation)
    left_out = {"not_audited": identities.id_list(data.dropped)}
    min_far = goal.min_far(data.size)
    if order.earlier:
        if order.earlier.spec["min_far"] != min_far:  # the identity holds p as a float, which two shares can round to
            raise InputError(f"job {order.name!r} was made with another threshold; choose another name")
        return summary(order.earlier) | left_out | order.reuse(partial(snapshots.restore, source=source, con=order.con))
    planned = _plan(order, settings, min_far, data).with_facts(**identity)
    decoys = _decoys(planned, data)
    kinds = decoys["kind"].to_pylist()
    planned = snapshots.with_decoys(planned, kinds.count("far"), kinds.count("near"))
    held = data.snapshot(planned, decoys)
    del data  # a large source need not stay in memory while the job is written
    stored = {"dbaudit_rows": held.rows if order.in_ledger and isinstance(held, snapshots.SentRowsInMemory) else decoys}
    return summary(planned) | left_out | order.release(planned, held, stored)


def _plan(order: Order, settings: Settings, min_far: int, data: point_sources.PointSource) -> Job:
    with stages.opened(facts=data.facts(), scaling=data.scaling.as_table(), dbaudit_ledger=fresh_key()) as stage:
        arguments = asdict(settings) | {"data_format": order.data_format, "min_far": min_far}
        job = Job(stage.fetch(queries.call("_dbaudit_plan_points", order.name, "facts", "scaling", **arguments)))
    return job.with_facts(dropped=data.dropped.num_rows, shares=data.shares())


def _decoys(job: Job, data: point_sources.PointSource) -> pa.Table:
    """Rows for dbaudit_rows. Of the real rows, the macros need only the seeds that they draw."""
    with job.staged() as stage:
        limits = stage.one(queries.call("_dbaudit_decoy_limits", job.name))
        counter = data.counter(limits["d"], max(limits["floor"], 1))
        drawn = stage.fetch(queries.call("_dbaudit_decoy_draws", job.name))
        row_numbers = np.union1d(drawn["seed"], drawn["other"])
        seeds = {"job": [job.name] * len(row_numbers), "kind": ["real"] * len(row_numbers), "row_number": row_numbers}
        stage.put(dbaudit_rows=pa.table(seeds | {"vals": matrices.as_lists(counter.values(row_numbers - 1))}))
        candidates = stage.keep("candidates", queries.call("_dbaudit_decoy_candidates", job.name))
        probes = matrices.from_lists(candidates["vals"])
        stage.put(counts=counting.far_counts(counter, candidates["row_number"], probes, limits["floor"]))
        return stage.fetch(queries.call("_dbaudit_confirm_decoys", job.name, "candidates", "counts"))


def summary(job: Job) -> dict[str, Any]:
    """For a job that has its totals."""
    spec = job.spec
    told = {name: spec[name] for name in ("rows", "columns", "p", "neighbours", "d", "min_far")}
    told |= Scaling(**spec["scaling"]).facts() | {"shares": spec.get("shares"), "dropped": spec["dropped"]}
    decoys = {name: spec[name] for name in ("far_decoys", "near_decoys", "decoys_wanted", "tolerance")}
    bound = verdicts.decoy_bound(spec["far_decoys"], spec["near_decoys"], spec["tolerance"])
    strict = spec["min_far"] + spec["sent"] - spec["rows"]
    return job.facts() | told | {"min_far_strict": strict} | decoys | {"decoy_confidence": bound}
