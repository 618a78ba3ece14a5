"""`outliers check`: audit anybody's list of ids."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import macros, thresholds
from dbaudit.arrays import Bools
from dbaudit.io import columns as io_columns
from dbaudit.io import sources
from dbaudit.outliers import counting, points, proofs
from dbaudit.outliers.kernels import sampling
from dbaudit.outliers.kernels.index import Index
from dbaudit.report.audit import Report, Scene


def check(
    source: sources.Source,
    answer: sources.Source,
    *,
    p: thresholds.Share,
    d: float,
    id: str | None = None,
    row_numbers: bool = False,
    columns: points.Names | None = None,
    exclude: points.Names = (),
    decimal: str | None = None,
    level: str = "sampled",
    risk: float = 1e-9,
    table: str | None = None,
    answer_table: str | None = None,
    con: sources.Connection | None = None,
) -> Report:
    """Audit `answer`, any table with the id column, as the outliers of `source`. Raises AnswerRejected if wrong."""
    share, d = thresholds.fraction(p, "--p"), points.radius(d)
    taken = proofs.risk_of(level, risk, ("sampled", "exact"))
    data = points.read(source, table, con, id, row_numbers, columns, exclude, decimal)
    given = sources.read(answer, answer_table, con, [data.id])
    listed = io_columns.labels(given, io_columns.require(given, data.id, " in the answer"))

    rows = len(data.values)
    index = Index(data.values, d, thresholds.at_least(share, rows))
    claimed = _claims(data, listed)
    wrong = sampling.disputed(index, claimed, taken)
    facts = {"rows": rows, "returned": len(listed), "d": d, "min_far": index.min_far}
    marks = {"outlier": np.flatnonzero(claimed)}
    if not len(wrong) and np.count_nonzero(claimed) == len(listed):
        return replace(proofs.report(level, taken, facts, (), []), scene=Scene.of(data.varying, data.values, marks))

    whole = bool(np.all(data.values == np.floor(data.values)))
    test = ", ".join(map(macros.literal, (d, index.min_far, 0, whole, None, level, float(risk))))
    with macros.stage(counts=counting.recount(index, wrong)) as stage:
        _match(stage, data.table[0], listed)
        stage.keep("sent", "SELECT nonce, 'real' AS kind, id::VARCHAR AS id, NULL::VARCHAR AS tag FROM points")
        stage.keep("test", f"SELECT unnest(dbaudit_outlier_test({test}))")
        findings, borderline, evidence = proofs.judge(stage)
    scene = Scene.of(data.varying, data.values, marks | proofs.marks_of(evidence))
    return replace(proofs.report(level, taken, facts, findings, borderline), scene=scene).or_raise()


def _match(stage: macros.Stage, ids: pa.ChunkedArray, listed: pa.ChunkedArray) -> pa.Table:
    stage.put(points=pa.table({"nonce": np.arange(1, len(ids) + 1), "id": ids}), listed=pa.table({"id": listed}))
    return stage.keep("returned", macros.call("dbaudit_returned_ids", "points", "listed"))


def _claims(data: points.Points, listed: pa.ChunkedArray) -> Bools:
    """Which rows the answer names. Ids of one type need no SQL, which keeps a small check as quick as mining."""
    ids, claimed = data.table[0], np.zeros(len(data.values), np.bool_)
    if ids.type == listed.type and pa.types.is_integer(ids.type) and data.ascending:
        own, named = ids.to_numpy(), listed.drop_null().to_numpy()
        rows = np.minimum(np.searchsorted(own, named), len(own) - 1)
        claimed[rows[own[rows] == named]] = True
        return claimed
    if ids.type == listed.type and not pa.types.is_floating(ids.type):
        return np.asarray(pc.is_in(ids, listed.combine_chunks()))
    with macros.stage() as stage:
        claimed[_match(stage, ids, listed)["nonce"].drop_null().to_numpy() - 1] = True
    return claimed
