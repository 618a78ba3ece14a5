"""The functions behind sql/outliers/kernels.sql."""

import pyarrow as pa
import pyarrow.compute as pc

from dbaudit import thresholds
from dbaudit.database.udfs import Function, one_row
from dbaudit.outliers import counting, matrices, questions, suggesting
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.kernels import sampling
from dbaudit.outliers.kernels.index import Index


def _far_counts(rows: pa.Array, probes: pa.Array, d: float, floor: int) -> pa.Array:
    counter = counting.IndexCounter(matrices.from_lists(rows), Radius(d, max(min(floor, len(rows)), 1)))
    counts = counting.far_counts(counter, probes.field("row_number"), matrices.from_lists(probes.field("vals")), floor)
    return counts.to_struct_array().combine_chunks()


def _disputed(rows: pa.Array, d: float, min_far: int, risk: float) -> pa.Array:
    claims = rows.field("claimed")
    claimed, asked = (mask.to_numpy(zero_copy_only=False) for mask in (claims.fill_null(False), pc.is_valid(claims)))
    index = Index(matrices.from_lists(rows.field("vals")), d, min_far)
    return rows.field("row_number").take(sampling.disputed(index, claimed, risk, asked))


def _suggest(rows: pa.Array, target: int) -> pa.Array:
    pairs = suggesting.pairs(matrices.from_lists(rows), thresholds.positive(target, "target"))
    return pairs.to_struct_array().combine_chunks()


FUNCTIONS = {
    "_dbaudit_question_kernel": questions.QUESTION,
    "_dbaudit_suggest_kernel": Function(
        one_row(_suggest), ["DOUBLE[][]", "BIGINT"], "STRUCT(p DOUBLE, neighbours BIGINT, d DOUBLE, outliers BIGINT)[]"
    ),
    "_dbaudit_far_counts_kernel": Function(
        one_row(_far_counts),
        ["DOUBLE[][]", "STRUCT(row_number BIGINT, vals DOUBLE[])[]", "DOUBLE", "BIGINT"],
        "STRUCT(row_number BIGINT, far BIGINT, far_least BIGINT, far_most BIGINT)[]",
    ),
    "_dbaudit_disputed_kernel": Function(
        one_row(_disputed),
        ["STRUCT(row_number BIGINT, vals DOUBLE[], claimed BOOLEAN)[]", "DOUBLE", "BIGINT", "DOUBLE"],
        "BIGINT[]",
    ),
}
