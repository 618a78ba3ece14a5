"""CSV and its relatives as people save them. Every cell stays text until its column's role is known."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dbaudit.errors import InputError, Misshapen
from dbaudit.io import columns, dialects, gaps, headers, marks
from dbaudit.runtime.arrays import Ints

MOST_COLUMNS = 10_000

# A spreadsheet runs a cell that starts like this. We write it behind an apostrophe, and take that off on reading.
_FORMULA = r"'*(?:[=@\t\r]|[+-].*[^0-9.eE+-])"
_TOTAL = re.compile(r"\s*((grand )?totals?|sum)[:\s]*", re.IGNORECASE)


def escaped(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.replace_substring_regex(cells, f"(?s)^({_FORMULA})", r"'\1")


def unescaped(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"(?s)^'({_FORMULA})", r"\1")


def parse(content: str, expect: Sequence[str] = (), no_header: bool | None = None) -> pa.Table:
    """`expect` has names that help to find the header. With `no_header` None, the file's look decides."""
    content = dialects.without_backslashes(content)
    separator, start, names, has_header = headers.find(content, expect, no_header)
    if len(names) > MOST_COLUMNS:
        raise InputError(f"there are {len(names):,} columns, and the limit is {MOST_COLUMNS:,}")
    body = content[start:]
    if separator == " ":
        body, separator = dialects.spaces_as_tabs(body), "\t"
    body = dialects.without_padded_quotes(_completed(body, separator, len(names)), separator)
    if (table := _cells(body, separator, len(names))) is None:
        table = _cells(dialects.joined(_squared(body, separator, names), separator), separator, len(names))
    if table is None:
        raise InputError("the file is not valid CSV; look for an unbalanced quote")
    table, empty_rows = _without_other_rows(table, body)
    _require_no_total(table, body)
    table = gaps.marked(_named(table, names), empty_rows)
    table = marks.put(marks.put(table, marks.SEPARATOR, separator), marks.NO_HEADER, None if has_header else "file")
    edge = f"[\n{re.escape(separator)}]"
    has_quoted_spaces = '"' in body and re.search(rf'(^|{edge})"\s|\s"({edge}|$)', body[: 1 << 20])
    return marks.put(table, marks.QUOTED_SPACES, "" if has_quoted_spaces else None)


def padded(content: str) -> str:
    """Text whose lines have any number of cells, with empty ones added to the short lines."""
    content = dialects.without_backslashes(content)
    separator = dialects.commonest_separator(content) or ","
    rows = list(dialects.split(content, separator, strict=True))
    width = max(map(len, rows), default=0)
    return dialects.joined((row + [""] * (width - len(row)) for row in rows if row), separator)


def _completed(body: str, separator: str, width: int) -> str:
    """A last line that was cut off gets empty cells in place of those it lost."""
    last = body[body.rfind("\n") + 1 :]
    if not last or len(last) > 1 << 16 or body.count('"', 0, -len(last)) % 2:
        return body
    missing = width - len(next(dialects.split(last, separator)))
    return body + '"' * (last.count('"') % 2) + separator * missing if missing > 0 else body


def _cells(body: str, separator: str, width: int) -> pa.Table | None:
    """None if a row has more or fewer cells."""
    is_ragged = False

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal is_ragged
        is_ragged |= bool(row.text.strip(f' "{separator}')) and not dialects.COMMENT.match(row.text)
        return "skip"

    keys = [str(at) for at in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body.encode() + b"\n"),
        pyarrow.csv.ReadOptions(column_names=keys, block_size=1 << 24, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(keys, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    return None if is_ragged else table


def _squared(body: str, separator: str, names: list[str]) -> Iterator[list[str]]:
    """The rows at the header's width. A row or the header may end in empty cells that the other lacks."""
    width, fewest = len(names), max((at + 1 for at, name in enumerate(names) if name), default=0)
    for cells in dialects.split(body, separator):
        if not "".join(cells).strip():
            yield [""] * width if len(cells) >= max(fewest, 2) else []
            continue
        if len(cells) != width and dialects.COMMENT.match(cells[0]):
            continue
        if len(cells) < fewest or "".join(cells[width:]).strip():
            line = dialects.joined([cells], separator)[:-1]
            raise Misshapen(f"the row {line[:60]!r} has {len(cells)} fields, and the header {width}")
        yield cells[:width] + [""] * (width - len(cells))


def _without_other_rows(table: pa.Table, body: str) -> tuple[pa.Table, Ints]:
    """Drop empty rows, and comments that happen to have as many cells as a row. Also say where the empty rows were."""
    unwanted = pc.is_null(table[0])
    for column in table.columns[1:]:
        if not pc.any(unwanted).as_py():
            break
        unwanted = pc.and_(unwanted, pc.is_null(column))
    empty = unwanted
    if body.startswith("# ") or "\n# " in body:
        comments = pc.starts_with(table[0], "# ").fill_null(False)
        unquoted = len(re.findall(r"(?m)^# ", body))
        if pc.sum(comments).as_py() <= min(unquoted, len(table) // 2):  # Otherwise they are ids, such as "# 17".
            unwanted = pc.or_(unwanted, comments)
    if not pc.any(unwanted).as_py():
        return table, np.empty(0, np.int64)
    kept = ~np.asarray(unwanted)
    return table.filter(kept), np.cumsum(kept)[np.asarray(empty)]


def _require_no_total(table: pa.Table, body: str) -> None:
    label = (table[0][-1].as_py() or "") if table.num_rows else ""
    if _TOTAL.fullmatch(label):
        is_quoted = f'\n"{label}"' in "\n" + body[-(1 << 16) :]  # as dbaudit writes a row whose id is that word
        is_total = not is_quoted or any(map(_ends_in_its_sum, table.columns[1:]))
    else:  # pandas calls its totals All, which may just as well be a name.
        is_total = label == "All" and table.num_columns > 1 and all(map(_ends_in_its_sum, table.columns[1:]))
    if is_total:
        raise InputError(f"the last row, {label!r}, looks like a total and not like data; remove it")


def _ends_in_its_sum(column: pa.ChunkedArray) -> bool:
    try:
        numbers = column.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    last = numbers[-1].as_py()
    return len(numbers) > 2 and bool(last) and math.isclose(pc.sum(numbers[:-1]).as_py() or 0, last, rel_tol=1e-3)


def _named(table: pa.Table, names: list[str]) -> pa.Table:
    """Drop empty unnamed columns and a pandas or R index, and name the rest."""
    kept, cells, row_names = [], [], headers.row_name_places(names)
    for at, (name, column) in enumerate(zip(names, table.columns, strict=True)):
        is_empty = column.null_count == len(column)
        if at in row_names or (not name and (at == 0 or is_empty)):
            continue
        if is_empty and len(column) and name == f"column{len(names)}":  # Every line ends in a separator.
            continue
        kept.append(name or f"column {at + 1}")
        cells.append(unescaped(column))
    named = pa.table(cells, names=unescaped(pa.array(kept, pa.string())).to_pylist())
    return columns.with_order_of(named, table.select(row_names))
