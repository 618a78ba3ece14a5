"""`--label`: the steps of sql/itemsets/labels.sql."""

import pyarrow as pa

from dbaudit.database import queries, stages

NONE = pa.table(dict.fromkeys(("item", "label"), pa.array([], pa.string())))


def of(table: pa.Table, item: str, label: str) -> pa.Table:
    with stages.opened(source=pa.table({"item": table[item], "label": table[label]})) as stage:
        return stage.fetch(queries.call("dbaudit_labels", "source", "item", "label"))


def added(result: pa.Table, labels: pa.Table | None) -> pa.Table:
    """Itemsets or rules, with a column of names for each column of items."""
    if labels is None:
        return result
    for side in ("items", "antecedent", "consequent"):
        if side in result.column_names:
            with stages.opened(result=result.select([side]), labels=labels) as stage:
                named = stage.fetch(queries.call("dbaudit_labelled", "result", "labels", side))
            result = result.append_column(named.column_names[1], named[1])
    return result
