"""The output of hiding: the source's own form, order and types, less the deleted items."""

import csv
import io
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.arrays import Int32s, Ints
from dbaudit.errors import InputError
from dbaudit.io import columns, files, lists, outputs
from dbaudit.io.delimited import escaped
from dbaudit.io.targets import Target
from dbaudit.itemsets import baskets
from dbaudit.itemsets.baskets import Baskets, Form
from dbaudit.itemsets.kernels import sets

LINE_FORMATS = {"fimi": (".dat", ".txt"), "baskets": (".csv", ".txt")}


def narrowed(form: Form, keep: list[str], as_lists: bool) -> Form:
    """Only the basket, the item and the `keep` columns: totals and line numbers could reveal deletions."""
    wanted = {form.basket, form.item, *(columns.require(form.table, name) for name in keep)}
    form = replace(form, table=form.table.select([name for name in form.table.column_names if name in wanted]))
    if not as_lists or form.kind != "long":
        return replace(form, kind="lists") if as_lists else form
    if keep:
        raise InputError("--keep and --as-lists do not go together: a list has no place for a row's other columns")
    ids, owners = baskets.encoded(form.table[form.basket])
    rows = sets.grouped(owners, np.arange(len(owners), dtype=np.int32), len(ids))
    name = "items" if form.basket != "items" else form.item
    grouped = baskets.as_lists(rows, form.table[form.item].combine_chunks())
    return Form("lists", pa.table({form.basket: ids, name: grouped}), name, form.basket)


def without(form: Form, data: Baskets, rows: Ints, codes: Int32s) -> tuple[Form, pa.Table]:
    """The form without any entry of the deleted (basket, item) pairs, and those pairs by name."""
    order = np.lexsort((codes, rows))
    rows, codes, owners, entries = rows[order], codes[order], form.owners(), columns.plain(form.entries())
    touched = np.zeros(data.size, np.bool_)
    touched[rows] = True
    near = np.flatnonzero(touched[owners])
    pairs = owners[near].astype(np.int64) << 32 | pc.index_in(entries.take(near), data.names).to_numpy()
    kept = np.ones(len(owners), np.bool_)
    kept[near[np.isin(pairs, rows << 32 | codes)]] = False

    if form.kind == "long":
        table, ids = form.table.filter(kept), baskets.encoded(form.table[form.basket])[0].take(rows)
    else:
        lengths = np.bincount(owners[kept], minlength=data.size)
        column, kind = lists.with_items(lengths, form.entries().filter(kept)), form.table[form.item].type
        column = column.cast(
            kind if pa.types.is_large_list(kind) and form.kind == "lists" else pa.list_(kind.value_type)
        )
        table = form.table.set_column(form.table.column_names.index(form.item), form.item, column)
        ids = form.table[form.basket].take(rows) if form.basket else rows + 1
    return replace(form, table=table), pa.table({"basket": ids, "item": data.names.take(codes)})


def write(form: Form, target: Target) -> None:
    if files.extension(target.path) not in LINE_FORMATS.get(form.kind, ()):
        target.write(form.table)
        return
    column = form.table[form.item].cast(pa.large_list(pa.large_string()))
    text = io.StringIO()
    if form.kind == "fimi":
        text.writelines(f"{line}\n" for line in pc.binary_join(column, pa.scalar(" ", pa.large_string())).to_pylist())
    else:
        cells = lists.with_items(pc.list_value_length(column), escaped(pc.list_flatten(column)))
        csv.writer(text, lineterminator="\n").writerows(cells.to_pylist())
    with outputs.aside(target.path, replace=True) as draft, pa.output_stream(draft) as stream:
        stream.write(text.getvalue().encode())
