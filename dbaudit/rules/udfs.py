"""The function behind sql/hiding.sql."""

import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.rules.hiding import hide
from dbaudit.udfs import Function, one_row


def _deletions(
    baskets: pa.Array, secrets: pa.Array, long: bool, support: str, count: int, confidence: str, method: str,
    margin: str, seed: int, steps: int,
) -> pa.Array:  # fmt: skip
    """`support` is empty where `count` is given: DuckDB does not call a function on NULL."""
    rows = {"basket": pc.list_parent_indices(baskets).to_numpy() + 1, "item": pc.list_flatten(baskets)}
    hidden = hide(
        pa.table(rows if long else {"items": baskets}), pa.Table.from_struct_array(secrets),
        min_support=support or None, min_count=None if support and not count else count, min_confidence=confidence,
        method=method, margin=margin, seed=seed, steps=steps or None,
    )  # fmt: skip
    return pa.StructArray.from_arrays(
        [column.combine_chunks() for column in hidden.deletions.columns], ["nonce", "item"]
    )


FUNCTIONS = {
    "dbaudit_hide_kernel": Function(
        one_row(_deletions),
        [
            *("VARCHAR[][]", "STRUCT(antecedent VARCHAR[], consequent VARCHAR[])[]", "BOOLEAN"),
            *("VARCHAR", "BIGINT", "VARCHAR", "VARCHAR", "VARCHAR", "BIGINT", "BIGINT"),
        ],
        "STRUCT(nonce BIGINT, item VARCHAR)[]",
    )
}
