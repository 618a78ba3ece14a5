"""How a text file separates and quotes its cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from dbaudit.errors import InputError

SEPARATORS = "\t;|,"  # A comma comes last, since it also occurs inside numbers and names.
NUMBER = re.compile(r"[+-]?[\d.,]*\d\.?([eE][+-]?\d+)?")
COMMENT = re.compile(r"[#%](\s|$)|##")

_LOOKED_AT, _LONGEST_HEAD = 200, 1 << 20  # The lines and characters from which a file's shape is judged.
_ESCAPED_CELL = re.compile(r'(?<![^\n,;|\t ])"((?:[^"\\]|\\.)*)"(?![^\n,;|\t ])', re.DOTALL)
_QUOTED_OR_SPACES = re.compile(r'((?<![^\s])"(?:[^"]|"")*")|^[ \t]+|[ \t]+$|([ \t]+)', re.MULTILINE)


class Row(NamedTuple):
    """A line that holds something, with its place in the text."""

    start: int
    end: int
    cells: list[str]
    is_comment: bool
    is_quoted: bool  # whether its first cell is


def first_rows(content: str, separator: str) -> list[Row]:
    head = content[:_LONGEST_HEAD]
    stream, rows, start = io.StringIO(head), [], 0
    try:
        for cells in islice(csv.reader(stream, delimiter=separator, skipinitialspace=True), _LOOKED_AT):
            cells = [cell.strip() for cell in cells]
            while separator == " " and cells and not cells[-1]:
                cells.pop()
            if any(cells):
                rows.append(Row(start, stream.tell(), cells, bool(COMMENT.match(head, start)), head[start] == '"'))
            start = stream.tell()
    except csv.Error:
        pass  # A field is beyond the csv module's limit, and the rows before it are enough.
    return rows[:-1] if len(rows) > 1 and rows[-1].end == _LONGEST_HEAD else rows


def usual_width(rows: Iterable[Row]) -> tuple[int, int]:
    """How many rows have the commonest width, and that width."""
    widths = Counter(len(row.cells) for row in rows if not row.is_comment)
    return max(((times, width) for width, times in widths.items()), default=(0, 0))


def separator_of(content: str) -> str:
    """The separator that gives most rows one width. Spaces count only where nothing else does, and beside numbers."""
    widths = {separator: usual_width(first_rows(content, separator)) for separator in SEPARATORS}
    best = max(SEPARATORS, key=lambda each: widths[each][0] if widths[each][1] > 1 else each == ",")
    if widths[best][1] > 1:
        return best
    rows = [row for row in first_rows(content, " ") if not row.is_comment]
    times, width = usual_width(rows)
    has_numbers = bool(rows) and any(map(NUMBER.fullmatch, rows[-1].cells))
    return " " if width > 1 and has_numbers and times >= len(rows) - 3 and 2 * times > len(rows) else best


def commonest_separator(content: str) -> str | None:
    """For lines of any length: the separator that is used most outside quotes, if any is."""
    bare = re.sub(r'"[^"]*"', "", content[:_LONGEST_HEAD])
    best = max(",;\t|", key=bare.count)
    return best if best in bare else None


def without_backslashes(content: str) -> str:
    r"""Spark and R's write.table put \" inside a quoted cell, where other tools double the quote."""
    for found in islice(re.finditer(r'^.*\\".*$', content, re.MULTILINE), _LOOKED_AT) if '\\"' in content else ():
        line = found[0]
        fits_doubling = '"' not in re.sub(r'(?<![^,;|\t ])"(?:[^"]|"")*"(?![^,;|\t ])', "", line)
        if fits_doubling != ('"' not in _ESCAPED_CELL.sub("", line)):
            return content if fits_doubling else _ESCAPED_CELL.sub(_doubled, content)
    return content


def _doubled(cell: re.Match[str]) -> str:
    return '"' + re.sub(r'\\(["\\])', r"\1", cell[1]).replace('"', '""') + '"'


def spaces_as_tabs(body: str) -> str:
    """Each run of spaces between cells as one tab."""
    return _QUOTED_OR_SPACES.sub(lambda found: found[1] or "\t" * bool(found[2]), body)


def without_padded_quotes(body: str, separator: str) -> str:
    """Arrow takes a quote for one only at the very start of a cell."""
    padded = re.compile(rf'("(?:[^"]|"")*")|(?<={re.escape(separator)}) +(?=")')  # a quoted cell, or spaces before one
    head = body[: 1 << 16]
    is_padded = separator != "\t" and f'{separator} "' in head and padded.sub(r"\1", head) != head
    return padded.sub(r"\1", body) if is_padded else body


def split(content: str, separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    """Each line's cells, however many it has."""
    try:
        yield from csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=strict, strict=strict)
    except csv.Error as error:
        raise InputError(f"a line is not valid CSV ({error}); look for an unbalanced quote") from error


def joined(rows: Iterable[Iterable[object]], separator: str = ",", *, quoted: bool = False) -> str:
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
    )
    writer.writerows(rows)
    return text.getvalue()
