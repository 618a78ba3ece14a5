"""The function behind sql/hiding.sql."""

import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.rules.hiding import hide
from dbaudit.udfs import Function, one_row


def _deletions(
    rows: pa.Array, secrets: pa.Array, protected: pa.Array, long: bool, support: str, count: int, confidence: str,
    method: str, margin: str, seed: int, steps: int,
) -> pa.Array:  # fmt: skip
    """`support` is empty where `count` is given: DuckDB does not call a function on NULL."""
    source = pa.Table.from_struct_array(rows).sort_by("line")
    views = [f"views[{at + 1}]" for at in range(len(rows[0]["views"]) if len(rows) else 0)]
    hidden = hide(
        source.append_column("item", pc.list_flatten(source["items"])) if long else source,
        pa.Table.from_struct_array(secrets), protect=pa.Table.from_struct_array(protected) if len(protected) else None,
        min_support=support or None, min_count=None if support and not count else count, min_confidence=confidence,
        also_where=views, method=method, margin=margin, seed=seed, steps=steps or None,
    )  # fmt: skip
    return hidden.deletions.rename_columns(["nonce", "item"]).to_struct_array().combine_chunks()


_RULES = "STRUCT(antecedent VARCHAR[], consequent VARCHAR[])[]"
FUNCTIONS = {
    "dbaudit_hide_kernel": Function(
        one_row(_deletions),
        [
            *("STRUCT(line BIGINT, basket BIGINT, items VARCHAR[], views BOOLEAN[])[]", _RULES, _RULES, "BOOLEAN"),
            *("VARCHAR", "BIGINT", "VARCHAR", "VARCHAR", "VARCHAR", "BIGINT", "BIGINT"),
        ],
        "STRUCT(nonce BIGINT, item VARCHAR)[]",
    )
}
