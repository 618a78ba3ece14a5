"""CSV and its relatives as people save them. Every cell stays text until its column's role is known."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dbaudit.errors import InputError

SEPARATOR = b"dbaudit.separator"  # in the schema's metadata; marks a table whose types are still to be read
MOST_COLUMNS = 10_000

# A spreadsheet runs a cell that starts like this. We write it behind an apostrophe, and take that off on reading.
_FORMULA = r"'*(?:[=@\t\r]|[+-].*[^0-9.eE+-])"

_SEPARATORS = "\t;|,"  # a comma last, since it also occurs inside numbers and names
_LOOKED_AT = 200
_TOTAL = re.compile(r"\s*((grand )?totals?|sum)[:\s]*", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")


def escaped(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.replace_substring_regex(cells, f"(?s)^({_FORMULA})", r"'\1")


def unescaped(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"(?s)^'({_FORMULA})", r"\1")


def _rows(head: str, separator: str) -> list[tuple[int, list[str]]]:
    """The first rows that hold anything, each with the offset at which it ends."""
    stream = io.StringIO(head)
    rows = []
    try:
        for cells in islice(csv.reader(stream, delimiter=separator, skipinitialspace=True), _LOOKED_AT):
            if any(cell.strip() for cell in cells):
                rows.append((stream.tell(), [cell.strip() for cell in cells]))
    except csv.Error:
        pass  # a field beyond the csv module's limit; the rows before it are enough
    return rows


def _usual_width(rows: list[tuple[int, list[str]]]) -> tuple[int, int]:
    """How many rows have the commonest width, and that width."""
    return max(((times, width) for width, times in Counter(len(cells) for _, cells in rows).items()), default=(0, 0))


def separator_of(content: str) -> str:
    """The separator that gives most rows one width."""
    widths = {separator: _usual_width(_rows(content[: 1 << 20], separator)) for separator in _SEPARATORS}
    return max(
        _SEPARATORS, key=lambda separator: widths[separator][0] if widths[separator][1] > 1 else separator == ","
    )


def _header(content: str, expect: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, the offset at which the data starts, and the column names. Titles above them are passed over."""
    head, wanted = content[: 1 << 20], {name.strip().lower() for name in expect}
    likeliest = separator_of(head)
    for separator in dict.fromkeys(likeliest + _SEPARATORS):
        rows = _rows(head, separator)
        named = [(end, cells) for end, cells in rows[:30] if wanted & {cell.lower() for cell in cells}]
        if named:
            end, cells = next((row for row in named if len(row[1]) == _usual_width(rows)[1]), named[0])
            return separator if len(cells) > 1 else "\x1f", end, cells
    rows = _rows(head, likeliest)
    if not rows:
        raise InputError("the file is empty; even a table with no rows needs its header")
    full = [row for row in rows if len(row[1]) == _usual_width(rows)[1]]
    used = {at for _, cells in full for at, cell in enumerate(cells) if cell}
    used = used - {0} or used  # pandas leaves its index unnamed
    end, cells = next((row for row in full if all(row[1][at] for at in used)), full[0])
    if all(_NUMBER.fullmatch(cells[at]) for at in used):
        raise InputError(
            f"found numbers ({', '.join(cells[:3])}) where the header should be; add a row of column names"
        )
    return likeliest, end, cells


def _completed(body: str, separator: str, width: int) -> str:
    """A last line that was cut off gets empty cells in place of those it lost."""
    last = body[body.rfind("\n") + 1 :]
    if not last or len(last) > 1 << 16 or body.count('"', 0, -len(last)) % 2:
        return body
    missing = width - len(next(csv.reader([last], delimiter=separator)))
    return body + '"' * (last.count('"') % 2) + separator * missing if missing > 0 else body


def parse(content: str, expect: Sequence[str] = ()) -> pa.Table:
    separator, start, names = _header(content, expect)
    if len(names) > MOST_COLUMNS:
        raise InputError(f"there are {len(names):,} columns, and the limit is {MOST_COLUMNS:,}")
    body = _completed(content[start:], separator, len(names))
    spaced = re.compile(rf'("(?:[^"]|"")*")|(?<={re.escape(separator)}) +(?=")')  # a quoted cell, or spaces before one
    if separator != "\t" and f'{separator} "' in (head := body[: 1 << 16]) and spaced.sub(r"\1", head) != head:
        body = spaced.sub(r"\1", body)
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f' "{separator}'):
            ragged.append(row)
        return "skip"

    keys = [str(at) for at in range(len(names))]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body.encode() + b"\n"),
        pyarrow.csv.ReadOptions(column_names=keys, block_size=1 << 24, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(keys, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    if ragged:
        row = ragged[0]
        raise InputError(f"the row {row.text[:60]!r} has {row.actual_columns} fields, and the header {len(names)}")
    return _tidy(table, names).replace_schema_metadata({SEPARATOR: separator})


def _tidy(table: pa.Table, names: list[str]) -> pa.Table:
    """Drop empty rows, empty unnamed columns and a pandas or R index, and name the rest."""
    empty = pc.is_null(table[0])
    for column in table.columns[1:]:
        if not pc.any(empty).as_py():
            break
        empty = pc.and_(empty, pc.is_null(column))
    if pc.any(empty).as_py():
        table = table.filter(pc.invert(empty))
    if table.num_rows and _TOTAL.fullmatch(label := table[0][-1].as_py() or ""):
        raise InputError(f"the last row, {label!r}, looks like a total and not like data; remove it")
    kept, columns = [], []
    for at, (name, column) in enumerate(zip(names, table.columns, strict=True)):
        if name in ("", "Unnamed: 0") and (at == 0 or name or column.null_count == len(column)):
            continue
        kept.append(name or f"column {at + 1}")
        columns.append(unescaped(column))
    return pa.table(columns, names=unescaped(pa.array(kept, pa.string())).to_pylist())
