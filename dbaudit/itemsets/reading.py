"""Reading a source of baskets in any layout: selected, typed and checked."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.errors import InputError, Misshapen, NoRows
from dbaudit.io import columns, delimited, encodings, files, gaps, lists, marks, sources
from dbaudit.io.selection import Rows, Selection
from dbaudit.itemsets import layouts, lines
from dbaudit.itemsets.forms import BasketChoices, Form

_NAME_THEM = "; name the columns with --basket and --item"
_LINES = ("baskets", "fimi")
_LOOKED_AT = 2000  # rows


def read(
    source: sources.Source,
    choices: BasketChoices,
    con: sources.Connection | None = None,
    keep: Sequence[str] = (),
    conditions: Sequence[str] = (),
) -> Form:
    """The form has the columns `keep` too, and can tell which rows meet the `conditions`."""
    chosen = selection_of(choices, con)
    table, kind = _load(source, choices, chosen, keep, conditions)
    rows = select(table, choices)
    form = Form(kind, rows.table, "items") if kind and not chosen.query else of_rows(rows, choices, keep)
    if not form.basket and len(empty := gaps.places(table)) and choices.blank_lines != "skip":
        if choices.blank_lines is None:
            raise InputError(
                f"row {empty[0] + 1} is empty, and an empty basket would lower every support; "
                "give --blank-lines skip or --blank-lines count"
            )
        if form.layout and form.layout.format in layouts.FORMATS:  # It was guessed already, and announced.
            choices = msgspec.structs.replace(choices, format=form.layout.format)
        form = of_rows(rows := select(gaps.restored(table), choices), choices, keep)
    form = replace(
        form, composes=not choices.as_in_format_1, ignored=choices.ignore_items, untyped=columns.untyped(rows.table)
    )
    if not conditions:
        return form
    context = chosen.typed(rows.table, conditions).append_column("dbaudit row", [pa.nulls(len(rows.table))])
    return replace(form, context=context if form.source_rows is None else context.take(form.source_rows))


def selection_of(choices: BasketChoices, con: sources.Connection | None = None) -> Selection:
    return Selection.of(choices, [*_basket_names(choices), choices.item or "item"], con)


def _basket_names(choices: BasketChoices) -> list[str]:
    return choices.basket or ["basket"]


def needed_by(choices: BasketChoices) -> list[str] | None:
    """The columns to read, unless any of them may hold items."""
    return None if choices.format else [*selection_of(choices).labels, *columns.listed(choices.label)]


def _load(
    source: sources.Source, choices: BasketChoices, chosen: Selection, keep: Sequence[str], conditions: Sequence[str]
) -> tuple[pa.Table, str | None]:
    """The source's table and, if it has one basket a line, which kind of lines."""
    path, asked, item = sources.path_of(source, chosen.con), choices.format, choices.item
    text = path if path and files.has_lines(files.parts(path)[0]) else None
    if asked in _LINES and text is None:
        raise InputError(f"--format {asked} is for text files")
    if text and (asked in _LINES or (not asked and files.extension(files.parts(text)[0]) == ".dat")):
        return _of_lines(text, choices, chosen, asked)
    if text and asked == "wide":
        return chosen.queried(_padded(text, chosen, _basket_names(choices))), None

    needed, is_open = needed_by(choices), text and not (asked or item or chosen.query)
    expect = _basket_names(choices) if asked else [item or "item", item or "items", *_basket_names(choices)]
    try:
        table = chosen.load(source, expect, needed and [*needed, *keep], conditions)
    except Misshapen as error:
        if not is_open:
            raise
        table, misfit = None, error
    if not (text and is_open) or (table is not None and columns.find(table, "item", "items")):
        return table, None
    content = files.lines(files.parts(text)[0], chosen.table)
    with files.reading(text):
        are_baskets = not choices.basket and lines.are_plainly_baskets(content, chosen.no_header)
    if are_baskets:
        return _of_lines(text, choices, chosen, "baskets")
    if table is None:
        table = _padded(text, chosen, ["item", "items"])
        if columns.find(table, "item", "items"):
            raise misfit
        if len(layouts.numbered_columns(table.column_names)) < 2 or marks.get(table, marks.NO_HEADER):
            advice = "If every line is a basket, give --format baskets; a title above them must start with '# '"
            raise InputError(f"{misfit}. {advice}")
    return table, None


def _of_lines(path: Path, choices: BasketChoices, chosen: Selection, asked: str | None) -> tuple[pa.Table, str]:
    if choices.label:
        raise InputError("--label needs a table with a row for each item")
    table, kind = lines.read(path, chosen.table, asked, choices.blank_lines)
    return chosen.queried(table), kind


def _padded(path: Path, chosen: Selection, expect: Sequence[str]) -> pa.Table:
    """A text table whose rows may end early."""
    contents = [files.lines(part, chosen.table) for part in files.parts(path)]
    with files.reading(path):
        return files.joined([delimited.parse(delimited.padded(each), expect, chosen.no_header) for each in contents])


def select(table: pa.Table, choices: BasketChoices) -> Rows:
    """The rows that count."""
    for name in filter(None, (columns.find(table, name) for name in _basket_names(choices))):
        if columns.untyped(table):
            table = columns.replaced(table, name, columns.with_missing_labels(table[name]))
    return selection_of(choices).filtered(table)


def of_rows(rows: Rows, choices: BasketChoices, keep: Sequence[str] = (), *, guessing: bool = True) -> Form:
    """Without `guessing`, as for one block of a larger table, a layout that was not named is only ever advised."""
    data, asked, item = rows.table, choices.format, choices.item
    if not data.num_rows:
        raise NoRows("the source has no baskets")
    ids = [columns.require(data, name) for name in choices.basket]
    ids = ids or list(filter(None, [columns.find(data, "basket")]))
    if marks.get(data, marks.NO_HEADER) and not (asked or item or ids):
        if data.num_columns == 1:
            _require_no_matrix(data[0])
            rows = replace(rows, table=(data := data.rename_columns(["items"])))
        elif data.num_columns == 2 and choices.no_header:
            ids, item = data.column_names[:1], data.column_names[1]
    found = columns.require(data, item, _NAME_THEM) if item else columns.find(data, "item", "items")
    if found and asked not in layouts.FORMATS and (form := _of_column(rows, choices, found, ids, guessing)):
        return form

    row_names = columns.row_names(data)
    ids = ids or [name for name in columns.index_names(data) if name not in row_names]
    ids = ids or list(filter(None, [columns.find(data, "id", "tid")]))
    if ids and "All" in data.column_names and data[ids[0]][-1].as_py() == "All":
        raise InputError("the last row, 'All', has the totals that pandas adds with margins=True; remove it")
    others = [
        *ids,
        *row_names,
        *(columns.require(data, name, used=False) for name in (*choices.exclude, *keep)),
    ]
    layout = layouts.of(data, asked, others) if asked in layouts.FORMATS else layouts.plain_to_see(data, others)
    if layout is None:
        whole = "--format wide if its cells are items, or --format categories if its columns are attributes"
        columns.require(data, "basket" if found else "item", f"{_NAME_THEM}, or if each row is a basket, give {whole}")
        raise InputError(f"the source has no column of items{_NAME_THEM}")
    if not asked and not guessing:
        raise InputError(f"the table's layout seems to be {layout.format}; give --format {layout.format}")
    if not asked:
        logging.getLogger("dbaudit").info("reading the source as --format %s", layout.format)
    return _gathered(rows, choices, layout, ids, merging=not guessing and bool(choices.basket))


def _require_no_matrix(column: pa.ChunkedArray) -> None:
    head = column[:_LOOKED_AT].drop_null()
    if not encodings.is_list(head.type) or len(pc.unique(pc.list_value_length(head))) > 1:
        return
    if lines.is_matrix([list(map(str, row)) for row in head.to_pylist()]):
        raise InputError(
            "the lists have one length, and only zeros and ones; give --format one-hot if each place stands for an "
            "item, or --format wide if 0 and 1 are the items"
        )


def _has_written_lists(data: pa.Table, item: str, ids: list[str], separator: str | None) -> bool:
    """Whether a column of text has a list in each cell. Where a row may be one item, brackets may be in its name."""
    cells, is_whole = data[item][:_LOOKED_AT].drop_null().to_pylist(), not ids or item.lower() == "items"
    if is_whole and not separator and str(data[item][0].as_py()).lstrip().startswith(("[", "{", "frozenset(")):
        return True
    if separator not in (None, ",") or not lists.are_written(cells):
        return False
    if not (is_whole or separator or columns.are_distinct(data.select(ids))):
        raise InputError(
            f"the cell {cells[0][:60]!r} seems to be a list of items; give --item-separator ,, "
            f"or --item-separator {layouts.NO_SEPARATOR} if it is one item"
        )
    return True


def _of_column(rows: Rows, choices: BasketChoices, item: str, ids: list[str], guessing: bool) -> Form | None:
    """The baskets of a table with a column of items. None if nothing tells which rows belong together."""
    data, separator = rows.table, choices.item_separator
    kind = encodings.plain_type(data[item].type)
    may_be_whole = bool(not ids and (item.lower() == "items" or data.num_columns == 1))
    if encodings.is_list(kind) or (columns.is_text(kind) and _has_written_lists(data, item, ids, separator)):
        return _of_lists(rows, choices, item, ids, merging=not guessing and bool(choices.basket))
    if item in ids:
        raise InputError("--basket and --item must be different columns")
    if separator is None and columns.is_text(kind) and (ids or may_be_whole):
        one_row_each = not ids or all(columns.are_distinct(some.select(ids)) for some in (data[:_LOOKED_AT], data))
        is_sure = guessing and (item.lower() == "items" or not ids)  # One item may be a name, such as "Smith, Ann".
        separator = layouts.separator_in(data[item], one_row_each=one_row_each, guessing=is_sure)
    if separator == "":
        raise InputError(f"--item-separator must be a mark such as a comma, or {layouts.NO_SEPARATOR}")
    if separator not in (None, layouts.NO_SEPARATOR):
        layout = layouts.Layout("joined", data.select([item]).schema, str(separator))
        return _gathered(rows, choices, layout, ids, merging=not guessing)
    if not ids:
        return None

    items = columns.plain(data[item])
    if columns.untyped(data):
        items = pc.utf8_ltrim_whitespace(items)
        if columns.is_text((items := columns.as_labels(items)).type) and columns.has_missing_numbers(items):
            items = columns.with_missing_labels(items)
    _require_filled(rows, items, item)
    data, label = columns.replaced(_with_ids(rows, ids), item, items), choices.label
    return Form("long", data.replace_schema_metadata(), item, ids, label and columns.require(data, label))


def _with_ids(rows: Rows, ids: list[str]) -> pa.Table:
    data = rows.table
    for name in ids:
        _require_filled(rows, column := columns.labels(data, columns.require(data, name)), name)
        data = columns.replaced(data, name, column)
    return data


def _of_lists(rows: Rows, choices: BasketChoices, item: str, ids: list[str], *, merging: bool) -> Form:
    """Lists in text are merged by id, as other cells are. In a list column each row is a basket, as it is in SQL."""
    data = rows.table
    if columns.find(data, "count") and columns.find(data, "support"):
        raise InputError("the source has items, count and support, as itemsets do; for rules, give --from-itemsets")
    if choices.label:
        raise InputError("--label needs a table with a row for each item")
    column = columns.plain(data[item])
    if is_written := not encodings.is_list(column.type):
        column = lists.typed(lists.parse_cells(column))
    form = Form("lists", columns.replaced(data, item, column).replace_schema_metadata(), item, ids)
    _require_filled(rows, form.table[item], item)
    if form.entries().null_count:
        line = rows.line(form.owners[pc.index(pc.is_null(form.entries()), True).as_py()].item())
        raise InputError(f"the list {item!r} in row {line} holds a NULL item; remove or fill it")
    if ids and is_written and (merging or not columns.are_distinct(data.select(ids))):
        return _merged(_with_ids(rows, ids).drop_columns(item).replace_schema_metadata(), column, item, ids)
    if ids and not columns.are_distinct(data.select(ids)[:_LOOKED_AT]):
        logging.getLogger("dbaudit").warning("several lists share a basket id, and each counts as a basket of its own")
    return form


def _gathered(
    rows: Rows, choices: BasketChoices, layout: layouts.Layout, ids: list[str], *, merging: bool = False
) -> Form:
    """A list for each row. Where rows share an id, or with `merging` may do so, it is the long form instead."""
    if choices.label:
        raise InputError("--label needs a table with a row for each item")
    baskets, others = layout.gather(rows.table), _with_ids(rows, ids).drop_columns(layout.schema.names)
    item, others = "items" + "_" * ("items" in others.column_names), others.replace_schema_metadata()
    if not ids or (not merging and columns.are_distinct(others.select(ids))):
        table = others.append_column(item, baskets) if others.num_columns else pa.table({item: baskets})
        return Form("lists", table, item, ids, layout=layout)
    return _merged(others, baskets, item, ids)


def _merged(others: pa.Table, baskets: pa.Array, item: str, ids: list[str]) -> Form:
    """The long form of a list for each row of `others`."""
    owners = pc.list_parent_indices(baskets)
    return Form("long", others.take(owners).append_column(item, baskets.flatten()), item, ids, source_rows=owners)


def _require_filled(rows: Rows, column: pa.ChunkedArray, name: str) -> None:
    missing = pc.is_null(column, nan_is_null=True) if column.null_count or pa.types.is_floating(column.type) else None
    if missing is not None and (at := pc.index(missing, True).as_py()) >= 0:
        raise InputError(f"column {name!r} is NULL in row {rows.line(at)}; fill it, or leave it out with --where")
