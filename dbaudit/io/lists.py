"""Lists of items written as text: a basket a line, or a list in a cell as each tool prints it."""

import ast
import json
import re
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.errors import InputError
from dbaudit.io import columns, dialects, files
from dbaudit.io.delimited import unescaped

_WRAPPERS = "frozenset|set|array|WrappedArray|ArraySeq|List|c"
_WRAPPED = re.compile(rf"(?:{_WRAPPERS})\((.*?)(?:, dtype=[^()]{{0,40}})?\)", re.DOTALL)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ELEMENT = re.compile(rf"\s*(?:np\.\w+\(({_QUOTED}|[^()]*)\)|({_QUOTED})(?=[\s,]|$)|([^,]+))\s*,?", re.DOTALL)
_BRACKETS = {"[]", "{}", "()"}
_ENCLOSED = re.compile(rf"\[.*\]|\{{.*\}}|(?:{_WRAPPERS})?\(.*\)", re.DOTALL)
_HAS_ELEMENTS = re.compile(r""",|[\[{(]['"]|\d \d""")


def with_items(lengths: pa.Array | np.ndarray, items: pa.Array | pa.ChunkedArray) -> pa.LargeListArray:
    values = items.combine_chunks() if isinstance(items, pa.ChunkedArray) else items
    return pa.LargeListArray.from_arrays(np.append(0, np.cumsum(np.asarray(lengths), dtype=np.int64)), values)


def without_blanks(lists: pa.Array) -> pa.LargeListArray:
    items = pc.list_flatten(lists)
    kept = pc.not_equal(items, "")
    lengths = np.bincount(pc.list_parent_indices(lists).filter(kept).to_numpy(), minlength=len(lists))
    return with_items(lengths, items.filter(kept))


def typed(lists: pa.Array) -> pa.LargeListArray:
    """With integers for items, if that keeps every spelling."""
    return with_items(pc.list_value_length(lists), columns.as_labels(pc.list_flatten(lists)))


def split_words(lines: pa.Array) -> pa.LargeListArray:
    return without_blanks(pc.ascii_split_whitespace(lines))


def as_words(column: pa.ChunkedArray) -> str:
    """FIMI: a list a line, with spaces between its items."""
    lines = pc.binary_join(column.cast(pa.large_list(pa.large_string())), pa.scalar(" ", pa.large_string()))
    return "".join(f"{line}\n" for line in lines.to_pylist())


def lines_of(content: str) -> pa.Array:
    return pc.list_flatten(pc.split_pattern(pa.array([content.rstrip()], pa.large_string()), "\n"))


def read_fimi(path: Path) -> pa.Table:
    """A job's data.dat, in which every line is a basket, even an empty one at the end."""
    with files.reading(path):
        lines = pc.list_flatten(pc.split_pattern(pa.array([files.text(path)], pa.large_string()), "\n"))[:-1]
    return pa.table({"items": typed(split_words(lines))})


def split_fields(content: str, separator: str) -> pa.LargeListArray:
    """One list a line, quoted as in CSV."""
    rows = list(dialects.split(re.sub(r"\n\s*\Z", "", content), separator, strict=True))
    items = unescaped(pa.array([item for row in rows for item in row], pa.string()))
    return without_blanks(with_items(np.array([len(row) for row in rows], np.int64), items))


def split_cells(cells: pa.ChunkedArray, separator: str) -> pa.LargeListArray:
    """The items between the separators of each cell, without the spaces around them."""
    pieces = pc.split_pattern(cells.cast(pa.large_string()).fill_null("").combine_chunks(), separator)
    return without_blanks(with_items(pc.list_value_length(pieces), pc.utf8_trim_whitespace(pc.list_flatten(pieces))))


def _unquoted(text: str) -> str:
    if "\\" not in text:
        return text[1:-1]
    try:
        return str(json.loads(text))
    except ValueError:
        try:
            return str(ast.literal_eval(text))
        except (SyntaxError, ValueError):
            return text[1:-1]


def _rejoined(pieces: list[str], known: Container[str]) -> list[str]:
    """Unquoted lists split a name at its own commas; the longest known names win."""
    items, at = [], 0
    while at < len(pieces):
        stop = next(
            (
                stop
                for stop in range(min(len(pieces), at + 6), at + 1, -1)
                if ",".join(pieces[at:stop]).strip() in known
            ),
            at + 1,
        )
        items.append(",".join(pieces[at:stop]).lstrip())
        at = stop
    return items


def _cell(text: str, known: Container[str]) -> list[str]:
    body = text.strip()
    if body.startswith("["):
        with suppress(ValueError, RecursionError):
            if all(isinstance(item, str) for item in json.loads(body)):
                return list(json.loads(body))
    if body in known:
        return [body]
    if body == "character(0)":
        return []
    if wrapped := _WRAPPED.fullmatch(body):
        body = wrapped[1]
    if body[:1] + body[-1:] in _BRACKETS:
        body = body[1:-1]
    for mark in ";|":
        if mark in body and body not in known and all(piece.strip() in known for piece in body.split(mark)):
            return [piece.strip() for piece in body.split(mark)]
    if body.strip() not in known and re.search(r"""(^|,)\s*(['"]|np\.)""", body):
        elements = [next(filter(None, groups), "") for groups in _ELEMENT.findall(body)]
        return [_unquoted(e) if len(e) > 1 and e[0] == e[-1] and e[0] in "'\"" else e.strip() for e in elements]
    if "," in body or body.strip() in known:
        return [item for item in _rejoined(body.split(","), known) if item]
    words = body.split()
    return words if all(word in known or word.lstrip("-").isdigit() for word in words) else [body]


def are_written(cells: list[str]) -> bool:
    """Whether cells are lists as a program prints them, and not names in brackets. R prints a single item bare."""
    cells = [cell.strip() for cell in cells]
    enclosed = list(filter(_ENCLOSED.fullmatch, cells))
    are_all = len(enclosed) == len(cells) or any(cell.startswith("c(") for cell in enclosed)
    return are_all and any(map(_HAS_ELEMENTS.search, enclosed))


def parse_cells(cells: pa.ChunkedArray, known: Container[str] = ()) -> pa.LargeListArray:
    """Cells such as ["a","b"], frozenset({'a', 'b'}), ['a' 'b'], {a,b} and 1 2. `known` items settle doubts."""
    if cells.null_count:
        raise InputError(f"row {pc.index(pc.is_null(cells), True).as_py() + 1} has no list of items; write [] for none")
    bare = pc.replace_substring_regex(cells, r"frozenset|np\.int\d+", "")
    if pc.all(pc.match_substring_regex(bare, r"^[\[{(][\[\]{}(),\s\d-]*$"), min_count=0).as_py():
        return split_words(pc.replace_substring_regex(bare, r"[\[\]{}(),]", " ").combine_chunks())
    if pc.any(pc.starts_with(cells, "c(")).as_py() and pc.any(pc.match_substring_regex(cells, r"^\d+:\d+$")).as_py():
        raise InputError('R wrote some lists as ranges, such as 1:3; join the items with paste(collapse = ",") first')
    return pa.array([_cell(text, known) for text in cells.to_pylist()], pa.large_list(pa.string()))
