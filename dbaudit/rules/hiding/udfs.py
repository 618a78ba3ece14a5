"""The function behind sql/rules/hiding.sql."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.choices import Method
from dbaudit.database.udfs import Function, one_row
from dbaudit.errors import InputError
from dbaudit.io import lists
from dbaudit.rules.hiding.hiding import hide


def _deletions(
    rows: pa.Array, secrets: pa.Array, protected: pa.Array, long: bool, views: int, support: str | None,
    count: int | None, confidence: str, method: Method, margin: str, seed: int, steps: int | None,
    max_length: int | None, limit: int,
) -> pa.Array:  # fmt: skip
    source = pa.Table.from_struct_array(rows)
    if not np.all(np.diff(source["basket"]) >= 0):  # DuckDB's threads gather in any order
        source = source.sort_by("basket")
    if not long:
        ends = source.filter(pc.is_null(source["item"]))
        if len(pc.unique(ends["basket"])) < len(ends):
            raise InputError("a list holds a NULL item")
        filled = source.drop_null()
        items = lists.with_items(np.bincount(filled["basket"], minlength=len(ends) + 1)[1:], filled["item"])
        source = pa.table({"basket": ends["basket"], "items": items, "views": ends["views"]})
    hidden = hide(
        source,
        pa.Table.from_struct_array(secrets), protect=pa.Table.from_struct_array(protected) if len(protected) else None,
        min_support=support, min_count=count, min_confidence=confidence,
        also_where=[f"views >> {at} & 1" for at in range(views)],
        method=method, margin=margin, seed=seed, steps=steps, max_length=max_length, limit=limit, item_separator="none",
    )  # fmt: skip
    return hidden.deletions.rename_columns(["row_number", "item"]).to_struct_array().combine_chunks()


_RULES = "STRUCT(antecedent VARCHAR[], consequent VARCHAR[])[]"
FUNCTIONS = {
    "_dbaudit_hide_kernel": Function(
        one_row(_deletions),
        [
            *("STRUCT(basket BIGINT, item VARCHAR, views BIGINT)[]", _RULES, _RULES, "BOOLEAN", "BIGINT"),
            *("VARCHAR", "BIGINT", "VARCHAR", "VARCHAR", "VARCHAR", "BIGINT", "BIGINT", "BIGINT", "BIGINT"),
        ],
        "STRUCT(row_number BIGINT, item VARCHAR)[]",
    )
}
