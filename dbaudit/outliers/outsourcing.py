"""`outliers outsource`: the steps of sql/outlier_jobs.sql and sql/decoys.sql, with a kernel confirming the decoys."""

import os
from typing import Any

import pyarrow as pa

from dbaudit import macros, thresholds
from dbaudit.errors import InputError
from dbaudit.io.sources import Connection, Source
from dbaudit.ledger import store
from dbaudit.ledger.release import Destination
from dbaudit.outliers import counting, points, proofs
from dbaudit.outliers.kernels.index import Index


def outsource(
    source: Source,
    *,
    p: thresholds.Share,
    d: float,
    job: str,
    output: str | os.PathLike[str] | None = None,
    columns: points.Names | None = None,
    all_columns: bool = False,
    exclude: points.Names = (),
    decimal: str | None = None,
    id: str | None = None,
    row_numbers: bool = False,
    confidence: float = 0.99,
    tolerance: float = 0.01,
    table: str | None = None,
    con: Connection | None = None,
    db: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Record a job in the ledger, write its folder to `output`, and return a summary.

    The values of the chosen columns leave unmasked. Inside the caller's transaction the job is only recorded
    (the summary's `folder` is None), and `jobs.export` writes the folder after the commit.
    """
    d = points.radius(d)
    shares = {"p": p, "confidence": confidence, "tolerance": tolerance}
    exact = {name: float(thresholds.fraction(value, f"--{name}")) for name, value in shares.items()}
    if (columns is None) != all_columns:
        raise InputError("the values leave unmasked, so choose them with either --columns or --all-columns")
    destination = Destination(con, db, output)
    destination.require_free(job)
    data = points.read(source, table, con, id, row_numbers, columns, exclude, decimal)

    with macros.stage(source=data.table, dbaudit_ledger=store.fresh_key()) as stage:
        plan = macros.call("dbaudit_plan_outliers", job, "source", data.columns, d=d, **exact)
        planned = store.Job(stage.keep("dbaudit_jobs", plan))
        real = stage.keep("dbaudit_rows", macros.call("dbaudit_tag", job, "source", data.id, data.columns))
        rows = pa.concat_tables([real, _decoys(stage, planned, real)])
        stage.put(dbaudit_rows=rows)
        facts = summary(stage, planned)
        return facts | {"folder": destination.release(stage, planned, {"dbaudit_rows": rows}, outbox(planned))}


def _decoys(stage: macros.Stage, job: store.Job, real: pa.Table) -> pa.Table:
    candidates = stage.keep("candidates", macros.call("dbaudit_decoy_candidates", job.name))
    limits = stage.one(macros.call("dbaudit_decoy_limits", job.name))
    index = Index(points.from_lists(real["vals"]), limits["d"], max(limits["floor"], 1))
    probes = points.from_lists(candidates["vals"])
    stage.put(counts=counting.far_counts(index, candidates["nonce"], probes, limits["floor"]))
    return stage.fetch(macros.call("dbaudit_confirm_decoys", job.name, "candidates", "counts"))


def outbox(job: store.Job) -> str:
    """The query for data.parquet. Narrow types are widened, so a provider's arithmetic cannot wrap or round in them."""
    spec = job.spec
    types = ["BIGINT" if "INT" in name or name == "BOOLEAN" else "DOUBLE" for name in spec["types"]]
    return macros.call("dbaudit_outbox", job.name, spec["columns"], types=types)


def summary(stage: macros.Stage, job: store.Job) -> dict[str, Any]:
    held = stage.one("SELECT min_far_strict, far_decoys, near_decoys " + macros.call("dbaudit_tagged_job", job.name))
    spec = job.spec
    plan = {name: spec[name] for name in ("rows", "columns", "p", "d", "min_far")}
    bound = proofs.decoy_bound(held["far_decoys"], held["near_decoys"], spec["tolerance"])
    decoys = {"decoys_wanted": spec["decoys_wanted"], "tolerance": spec["tolerance"], "decoy_confidence": bound}
    return job.facts() | plan | held | decoys
