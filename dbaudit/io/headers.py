"""Finding the header of a text table among its titles and comments, or finding that it has none."""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile
from typing import NamedTuple

from dbaudit.errors import InputError, Misshapen
from dbaudit.io import dialects, marks
from dbaudit.io.dialects import NUMBER, Row

GAPS = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "<NA>", "\\N")  # NULL from R, Excel, SQL and pandas

_HIGHEST = 30  # A header is looked for in so many rows.
_SPECIAL = {"nan", "inf", "-inf", "?"}
_MADE_UP = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")  # what pandas calls an index that has no name


class Header(NamedTuple):
    separator: str
    start: int  # where the data begins in the text
    names: list[str]  # An empty name stands for a column of row names, or one that the header left blank.
    is_given: bool = True


def find(content: str, expect: Sequence[str], no_header: bool | None) -> Header:
    """`expect` has names that the header may hold. With `no_header` None, the rows' look decides."""
    wanted, likeliest = {name.strip().lower() for name in expect}, dialects.separator_of(content)
    rows = dialects.first_rows(content, likeliest)
    if not no_header and (header := _of_two_levels(rows, likeliest)):
        return header
    for separator in dict.fromkeys(likeliest + dialects.SEPARATORS + " ") if wanted and not no_header else ():
        if header := _by_name(dialects.first_rows(content, separator), separator, wanted):
            return header
    if not no_header and likeliest == "," and (header := _over_decimal_commas(_data(rows), no_header)):
        return header
    return _by_look(rows, likeliest, no_header)


def row_name_places(names: Sequence[str]) -> list[int]:
    """Where a table has the row names of pandas or R. An index of several levels fills the first few columns."""
    leading = len(list(takewhile(re.compile(r"(Unnamed: \d+)?").fullmatch, names)))
    return [at for at, name in enumerate(names) if at < leading < len(names) or _MADE_UP.fullmatch(name)]


def _of_two_levels(rows: list[Row], separator: str) -> Header | None:
    """For a pivot table, pandas writes two rows of column names, and then one with just the name of the index."""
    if len(rows) < 3 or len({len(row.cells) for row in rows[:3]}) > 1:
        return None
    (corner, *upper), (level, *lower), (index, *blanks) = (row.cells for row in rows[:3])
    if corner or any(blanks) or not (upper and all(upper) and all(lower) and _is_text(index)):
        return None
    if level and len(set(upper)) == len(upper):  # Then the second row may be data.
        return None
    names = lower if len(set(upper)) == 1 else list(map(" ".join, zip(upper, lower, strict=True)))
    return Header(separator, rows[2].end, [index, *names])


def _over_decimal_commas(rows: list[Row], no_header: bool | None) -> Header | None:
    """One name over numbers such as 1,5 looks just like a title over two columns."""
    if len(rows) < 2 or len(rows[0].cells) > 1 or not _is_text(rows[0].cells[0]) or rows[0].end != rows[1].start:
        return None
    lines = [",".join(row.cells) for row in rows[1:]]
    if dialects.usual_width(rows)[1] != 2 or not all(re.fullmatch(r"-?[\d.]+(,\d+)?", line) for line in lines):
        return None
    if no_header is None:
        raise Misshapen(
            f"the first line ({rows[0].cells[0][:40]}) could name one column with decimal commas, or be a title over "
            "two columns; give --header if it is a name, or --no-header if it is a title"
        )
    return _named(rows[0], [], ",")


def _by_name(rows: list[Row], separator: str, wanted: set[str]) -> Header | None:
    width, candidates = dialects.usual_width(rows)[1], []
    for at, row in enumerate(rows[:_HIGHEST]):
        if row.is_comment and row.cells[0].lower() not in wanted:  # NumPy writes its header as a comment.
            bare = row.cells[0].lstrip("#% ")
            row = row._replace(cells=[bare, *row.cells[1:]] if bare else row.cells[1:])
        if not wanted & {cell.lower() for cell in row.cells}:
            continue
        below = _data(rows[at + 1 :])
        others = [other for other in _data(rows[:at]) if len(other.cells) == width] + below
        fits = all(len(other.cells) - len(row.cells) in (0, 1) for other in below[:-1])
        is_a_record = _has_numbers_like(row, others) and _repeats_text(row, others)
        if (fits or not (separator == " " or row.is_comment)) and not is_a_record:
            candidates.append((row, below))
    if not candidates:
        return None
    row, below = min(candidates, key=lambda each: (each[0].is_comment, len(each[0].cells) != width))
    return _named(row, below, separator)


def _named(row: Row, below: list[Row], separator: str) -> Header:
    """R writes row names, and gives them no cell in the header."""
    longer = bool(below) and all(len(other.cells) == len(row.cells) + 1 for other in below)
    if longer and any(other.cells[-1] for other in below):
        firsts = {other.cells[0] for other in below if other.is_quoted or separator in " \t"}
        if len(firsts) == len(below):
            return Header(separator, row.end, ["", *row.cells])
    return Header(separator if len(row.cells) > 1 else "\x1f", row.end, row.cells)


def _by_look(every: list[Row], separator: str, no_header: bool | None) -> Header:
    rows = _data(every)
    if not rows:
        raise InputError("the file is empty; even a table with no rows needs its header")
    width = dialects.usual_width(rows)[1]
    full = [row for row in rows if len(row.cells) == width]
    used = {at for row in full for at, cell in enumerate(row.cells) if cell}
    used = used - {0} or used  # pandas leaves its index unnamed.
    top = next((row for row in full if all(row.cells[at] for at in used)), full[0])
    for row in [row for row in full if row.start < top.start][-1:]:  # So it does each level of an index of several.
        names = list(dropwhile("".__eq__, row.cells))
        if len(names) > 1 and all(map(_is_text, names)) and _has_numbers_like(top, full[full.index(top) :]):
            top = row
    below = [row for row in full if row.start > top.start]
    if no_header is None:
        no_header = _is_data(top, below)
    elif no_header:
        first = next((row for row in full if not _is_title(row, full[-len(below) - 1 :])), top)
        return Header(separator, first.start, marks.numbered_names(width), is_given=False)
    if not no_header:
        return _named(top, below, separator)

    first = next(row for row in full if row is top or _is_data(row, [top, *below], doubting=False))
    above = [row for row in every if row.start < first.start][-1:]
    for row in above:  # A header may be a cell short of the rows, or look like a comment.
        is_near = len(row.cells) == width - (not row.is_comment) > 1 and not (row.is_comment and separator == " ")
        if is_near and all(row.cells) and not _is_data(row, [top, *below], doubting=False):
            return _named(row, [top, *below], separator)
    return Header(separator, first.start, marks.numbered_names(width), is_given=False)


def _data(rows: list[Row]) -> list[Row]:
    return [row for row in rows if not row.is_comment]


def _is_text(cell: str) -> bool:
    return not (cell in GAPS or cell.lower() in _SPECIAL or NUMBER.fullmatch(cell))


def _over_numbers(row: Row, below: list[Row]) -> list[str]:
    """The row's cells in the columns that hold only numbers."""
    columns = [[other.cells[at] for other in below if at < len(other.cells)] for at in range(len(row.cells))]
    return [
        cell
        for cell, column in zip(row.cells, columns, strict=True)
        if cell and any(map(NUMBER.fullmatch, column)) and not any(map(_is_text, column))
    ]


def _has_numbers_like(row: Row, below: list[Row]) -> bool:
    cells = _over_numbers(row, below)
    return bool(cells) and not any(map(_is_text, cells))


def _repeats_text(row: Row, below: list[Row]) -> bool:
    """Whether at least half of its words come again, as a column's name seldom does."""
    later = {cell for other in below for cell in other.cells}
    again = [cell in later for cell in row.cells if _is_text(cell)]
    return any(again) and 2 * sum(again) >= len(again)


def _is_title(row: Row, below: list[Row]) -> bool:
    alone = sum(map(bool, row.cells)) == 1 < len(row.cells)
    return alone and any(map(_is_text, _over_numbers(row, below)))


def _is_data(row: Row, below: list[Row], *, doubting: bool = True) -> bool:
    if any(map(_is_text, _over_numbers(row, below))):
        return False
    if _repeats_text(row, below):
        is_ticked = all(
            cell in ("", name) for other in below for cell, name in zip(other.cells, row.cells, strict=False)
        )
        return not (is_ticked and any("" in other.cells[: sum(map(bool, other.cells))] for other in below))
    numbers = [cell for cell in row.cells if NUMBER.fullmatch(cell)]
    if not numbers or (any(map(_is_text, row.cells)) and not _has_numbers_like(row, below)):
        return False
    if doubting and below and all(map(str.isdigit, numbers)):
        first = int(numbers[0])
        counts_up = numbers == [str(first + at) for at in range(len(numbers))]
        if counts_up and first == 0 and not row.cells[0]:  # pandas numbers the columns of a matrix.
            return False
        if counts_up and len(numbers) > 1 + (first == 1) and (first in (0, 1) or 1900 <= first <= 2100):
            raise Misshapen(
                f"the first row ({', '.join(row.cells[:4])}) could be column names or data; "
                "give --header if it is names, or --no-header if it is data"
            )
    return True
