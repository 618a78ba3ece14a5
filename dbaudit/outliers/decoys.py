"""The steps of sql/outliers/decoys.sql, with a kernel confirming each decoy."""

import numpy as np
import pyarrow as pa

from dbaudit.database import queries, stages
from dbaudit.ledger.job import Job
from dbaudit.outliers import counting, matrices
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.plans import OutlierPlan
from dbaudit.outliers.point_sources import PointSource


def made_for(job: Job[OutlierPlan], data: PointSource) -> pa.Table:
    """Rows for dbaudit_rows. Of the real rows, the macros need only the seeds that they draw."""
    with stages.opened(**job.tables()) as stage:
        limits = stage.one(queries.call("_dbaudit_decoy_limits", job.name))
        counter = data.counter(Radius(limits["d"], max(limits["floor"], 1)))
        drawn = stage.fetch(queries.call("_dbaudit_decoy_draws", job.name))
        numbers = np.union1d(drawn["seed"], drawn["other"])
        seeds = {"job": [job.name] * len(numbers), "kind": ["real"] * len(numbers), "row_number": numbers}
        stage.put(dbaudit_rows=pa.table(seeds | {"vals": matrices.as_lists(counter.values(numbers - 1))}))
        candidates = stage.keep("candidates", queries.call("_dbaudit_decoy_candidates", job.name))
        probes = matrices.from_lists(candidates["vals"])
        stage.put(counts=counting.far_counts(counter, candidates["row_number"], probes, limits["floor"]))
        return stage.fetch(queries.call("_dbaudit_confirm_decoys", job.name, "candidates", "counts"))
