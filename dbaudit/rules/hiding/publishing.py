"""The output of hiding: the source's own form, order and types, less the deleted items."""

import shlex
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.database import queries
from dbaudit.errors import InputError
from dbaudit.io import columns, dialects, files, lists, outputs
from dbaudit.io.delimited import escaped
from dbaudit.io.targets import Target
from dbaudit.itemsets import baskets, forms, labels, spellings
from dbaudit.itemsets.baskets import Baskets
from dbaudit.itemsets.coding import encoded
from dbaudit.itemsets.forms import Form
from dbaudit.itemsets.kernels import sets
from dbaudit.runtime.arrays import Int32s, Ints

LINE_FORMATS = {"fimi": (".dat", ".txt"), "baskets": (".csv", ".txt", ".dat")}


def narrowed(form: Form, keep: list[str], as_lists: bool, target: Target | None) -> tuple[Form, Baskets]:
    """What is to be published, and its encoding. Totals and line numbers could reveal deletions, so only the basket,
    the item and the `keep` columns are. Ignored items are left out."""
    _require_one_list_each(form)
    names = labels.of(form.table, form.item, form.label) if form.label else None
    wanted = {*form.basket, form.item, *(columns.require(form.table, name) for name in keep)}
    # A dictionary would carry along the deleted items and the rows left out, and metadata may hold anything.
    table = pa.table({name: columns.plain(form.table[name]) for name in form.table.column_names if name in wanted})
    if form.untyped and not (target and files.extension(target.path) in (".csv", ".tsv")):
        for name in wanted - {*form.basket, form.item}:
            table = columns.replaced(table, name, columns.carried(table[name]))
    form = replace(form, table=table, label=None)
    if form.ignored:
        form = replace(form.only(forms.heeded(form, baskets.encode(form).names)), ignored=())
    if as_lists:
        form = _grouped(form, keep) if form.kind == "long" else replace(form, kind="lists", layout=None)
    if form.layout and form.layout.format == "categories":
        raise InputError("in a table of categories an empty cell would show each deletion; add --as-lists")
    if not form.table.num_rows:
        raise InputError("--ignore-items leaves no row")
    if target and _would_lose_baskets(form, files.extension(target.path)):
        raise InputError(
            f"some baskets have no item, and a recipient would not count their empty lines in {target.path.name}; "
            "add --as-lists, and write a .csv or .parquet file"
        )
    return form, replace(baskets.encode(form), labels=names)


def _require_one_list_each(form: Form) -> None:
    """Each row of a list column counts as a basket, but a recipient may merge the rows that share an id."""
    if form.kind == "lists" and form.basket and not form.layout and not columns.are_distinct(form.ids()):
        ids, item = ", ".join(map(queries.quote, form.basket)), queries.quote(form.item)
        merged = shlex.quote(f"SELECT {ids}, flatten(list({item})) AS {item} FROM source GROUP BY ALL ORDER BY ALL")
        raise InputError(
            f"several lists share a basket id, so a recipient could count them either way; give --query {merged} "
            f"to merge them, or --query {shlex.quote(f'SELECT {item} FROM source')} if each row is a basket"
        )


def _would_lose_baskets(form: Form, extension: str) -> bool:
    """Empty lines at the end of a file are never baskets, and most readers pass over the empty rows of a table."""
    if extension in LINE_FORMATS.get(form.kind, ()):
        return not form.lengths()[-1]
    return bool(form.layout and not form.may_be_empty and extension in (".csv", ".tsv") and not form.lengths().all())


def _grouped(form: Form, keep: list[str]) -> Form:
    if keep or form.context is not None:
        option = "--keep" if keep else "--also-where"
        raise InputError(f"{option} and --as-lists do not go together: a list has no place for a row's other columns")
    rows = sets.grouped(form.owners, np.arange(len(form.owners), dtype=np.int32), 0)
    name = form.item if "items" in form.basket else "items"
    grouped = baskets.as_lists(rows, form.table[form.item].combine_chunks())
    return Form("lists", form.ids().append_column(name, grouped), name, form.basket)


def without(form: Form, data: Baskets, rows: Ints, codes: Int32s) -> Form:
    """The form without any entry of the deleted (basket, item) pairs."""
    touched = np.zeros(data.size, np.bool_)
    touched[rows] = True
    near = np.flatnonzero(touched[form.owners])
    distinct, places = encoded(form.entries().take(near))
    items = spellings.codes_of(distinct, data.names)[places]
    kept = np.ones(len(form.owners), np.bool_)
    kept[near[np.isin(form.owners[near].astype(np.int64) << 32 | items, rows << 32 | codes)]] = False
    return form.only(kept)


def named(form: Form, data: Baskets, rows: Ints, codes: Int32s) -> pa.Table:
    """Those pairs by name: `basket`, or the several columns that make one, and `item`."""
    order = np.lexsort((codes, rows))
    ids = form.ids().take(rows[order])
    return (ids.rename_columns(["basket"]) if ids.num_columns == 1 else ids).append_column(
        "item", data.names.take(codes[order])
    )


def as_table(form: Form) -> pa.Table:
    """The baskets in the source's layout."""
    if form.layout is None:
        return form.table
    others = form.table.drop_columns(form.item)
    return pa.table(
        dict(zip(others.column_names, others.columns, strict=True)) | form.layout.spread(form.table[form.item])
    )


def write(form: Form, target: Target) -> None:
    if files.extension(target.path) not in LINE_FORMATS.get(form.kind, ()):
        target.write(as_table(form))
        return
    column = form.table[form.item].cast(pa.large_list(pa.large_string()))
    if form.kind == "fimi" and not pc.any(pc.match_substring(pc.list_flatten(column), " ")).as_py():
        text = lists.as_words(column)
    elif form.kind == "fimi":
        text = dialects.joined(column.to_pylist(), " ", quoted=True)
    else:
        text = dialects.joined(
            lists.with_items(pc.list_value_length(column), escaped(pc.list_flatten(column))).to_pylist()
        )
    with outputs.aside(target.path, replace=True) as draft, pa.output_stream(draft) as stream:
        stream.write(text.encode())
