"""Text with one basket a line, and telling it from the tables that look like it."""

import re
from collections import Counter
from itertools import chain, groupby, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.errors import InputError
from dbaudit.io import dialects, files, lists
from dbaudit.itemsets import layouts

Rows = list[list[str]]

_LOOKED_AT = 2000  # lines
_MARKED = re.compile(r"^[@#%].*\n?", re.MULTILINE)
_PLAINLY_MARKED = re.compile(r"^([#%]+(?=\s|$)|@ITEM=|@CONVERTED_FROM).*\n?", re.MULTILINE)
_NUMBERS = re.compile(r"[\d\s,;|.+-]*")
_BIT = re.compile(r"(?i)[01](\.0*)?(e\+0+)?|true|false")


def read(path: Path, sheet: str | None, asked: str | None, blank_lines: str | None) -> tuple[pa.Table, str]:
    """The baskets, and whether they were `fimi`, with spaces between the items, or `baskets`, with another mark."""
    parts, kind = [], asked or "fimi"
    for part in files.parts(path):
        content = _without_remarks(files.lines(part, sheet), blank_lines)
        if content.strip():
            with files.reading(part):
                separator = _separator(content, asked)
                kind = "fimi" if separator == " " else "baskets"
                _require_no_table(_first_rows(content, separator), separator)
                is_bare = separator == " " and not _is_quoted(content)
                parts.append(
                    lists.split_words(lists.lines_of(content)) if is_bare else lists.split_fields(content, separator)
                )
    if not parts:
        raise InputError(f"{path} has no baskets")
    rows = pa.concat_arrays([part.cast(pa.large_list(pa.large_string())) for part in parts])
    filled = pc.greater(pc.list_value_length(rows), 0)
    is_in_doubt = blank_lines is None and (asked or files.extension(part)) not in ("fimi", ".dat")
    if is_in_doubt and (line := pc.index(filled, False).as_py()) >= 0:
        raise InputError(
            f"{path}: line {line + 1} is blank, and an empty basket would lower every support; "
            "give --blank-lines skip or --blank-lines count"
        )
    return pa.table({"items": lists.typed(rows.filter(filled) if blank_lines == "skip" else rows)}), kind


def are_plainly_baskets(content: str, no_header: bool | None) -> bool:
    """For text with no column of items. False if it is a table, and an error that gives advice if that is in doubt."""
    content = _without_remarks(content, None)
    separator = dialects.commonest_separator(content) or " "
    first, *others = rows = _first_rows(content, separator) or [[]]
    later = {cell for row in others for cell in row}
    recurring = [cell in later or cell.isdigit() for cell in first if cell]
    if no_header is False or not (no_header or (others and 2 * sum(recurring) >= len(recurring))):
        return False
    if _has_header(rows) or (no_header and (_is_long(rows) or _is_flags(rows))):
        return False
    if no_header is None and separator != " " and _is_even(rows) and first == list(map(str, range(len(first)))):
        raise InputError(
            f"the first line ({', '.join(first[:4])}) could be a basket, or the numbers that pandas gives to columns; "
            "give --header if it names the columns, or --no-header if it is data"
        )
    if advice := _advice(rows) or _doubt(rows):
        raise InputError(advice)
    if separator == " " and not (_is_quoted(content) or all(_NUMBERS.fullmatch(" ".join(row)) for row in rows)):
        raise InputError(
            "the file has no header and no commas; if spaces separate a basket's items, give --format fimi"
        )
    return True


def _without_remarks(content: str, blank_lines: str | None) -> str:
    """Without comments and titles. Among words, a line that starts with # or @ may just as well be hashtags."""
    if content.startswith(tuple("@#%")) or any(f"\n{mark}" in content for mark in "@#%"):
        others = _MARKED.sub("", content)
        has_marked_items = bool(re.search(r"[\s,;|][@#%]\w", others)) or not others.strip()
        is_numbered = not has_marked_items and _NUMBERS.fullmatch(others)
        remarks = re.match(r"([@#%].*\n)+\s*\n", content)
        content = others if is_numbered else _PLAINLY_MARKED.sub("", content)
        content = content.lstrip("\n") if remarks else content
    # The groups are atomic, since a line could match in many ways, and each would be tried with all those of the next.
    over_numbers = re.match(r"(?>.*[^\W\d].*\n\s*){1,5}(?=\d)", content)
    if over_numbers and _NUMBERS.fullmatch(content, over_numbers.end()):
        words = set(re.findall(r"[^\s,;|]+", over_numbers[0]))
        if sum(not word.isdigit() for word in words) * 2 > len(words) and "," not in over_numbers[0]:
            return content[over_numbers.end() :]
    over_a_gap = re.match(r'(((?>"?[^,;\t|\n]+ [^,;\t|\n]+))[,;\t|]*\n){1,3}[,;\t| ]*\n\s*', content)
    is_title = over_a_gap and blank_lines != "count" and dialects.commonest_separator(content[over_a_gap.end() :])
    return content[over_a_gap.end() :] if over_a_gap and is_title and content.count(over_a_gap[2]) == 1 else content


def _is_quoted(content: str) -> bool:
    """As arules writes baskets, with each name in quotes."""
    return bool(re.match(r'\s*(("[^"\n]*"|[^"\s]+) +)*"[^"\n]*"(\s|$)', content))


def _separator(content: str, asked: str | None) -> str:
    """What plainly separates the items, or else what was asked for."""
    head, mark = content[: 1 << 18], dialects.commonest_separator(content)
    has_spaces = bool(re.search(r"[^\s,;|] +[^\s,;|]", head))
    if mark is None:
        if asked == "baskets" and has_spaces and not (_is_quoted(head) or _NUMBERS.fullmatch(head)):
            whole = {line.strip() for line in head.split("\n")}
            if any(" " in line and set(line.split()) <= whole for line in whole):
                raise InputError("no line has a comma, and spaces seem to separate the items; give --format fimi")
            return ","
        return " " if has_spaces or asked != "baskets" else ","
    if asked == "baskets" or (not has_spaces and mark != "\t"):
        return mark
    if asked is None and mark != "\t":
        raise InputError(
            f"the lines have both spaces and {mark!r}; give --format baskets if {mark!r} separates the items, "
            "or --format fimi if spaces do"
        )
    return " "


def _first_rows(content: str, separator: str) -> Rows:
    lines = islice(dialects.split(content[: 1 << 20].rpartition("\n")[0] or content, separator), _LOOKED_AT)
    rows = ([cell.strip() for cell in row if cell or separator != " "] for row in lines)
    return [row for row in rows if any(row)]


def _require_no_table(rows: Rows, separator: str) -> None:
    """Read as baskets, a table would give its header as one, and its ids or its flags as items."""
    if _has_header(rows):
        raise InputError(f"the first line ({', '.join(rows[0][:4])}) is a header, not a basket; leave out --format")
    if (separator != " " or is_matrix(rows)) and (advice := _advice(rows)):
        raise InputError(advice)


def _has_header(rows: Rows) -> bool:
    first, later = rows[0], {cell for row in rows[1:] for cell in row}
    is_counting = len(first) > 2 and [cell for cell in first if cell] == [
        str(at) for at in range(sum(map(bool, first)))
    ]
    if is_counting and (not first[0] or not any(map(str.isdigit, later))):  # as pandas names columns
        return True
    if len(rows) < 3 or len(first) < 2 or later & set(first) - {""}:
        return False
    is_named = {"basket", "item"} <= {cell.lower() for cell in first} or len(layouts.numbered_columns(first)) > 1
    return is_named or _is_flags([row[1:] for row in rows[1:]])


def _is_flags(rows: Rows) -> bool:
    cells = {cell.lower() for row in rows for cell in row}
    return _is_even(rows) and cells <= {*layouts.PRESENT, *layouts.ABSENT} and not cells.isdisjoint(layouts.ABSENT)


def _is_even(rows: Rows) -> bool:
    return len({len(row) for row in rows}) == 1


def is_matrix(rows: Rows) -> bool:
    """Rows of zeros and ones. As baskets of the items 0 and 1, some would name an item twice."""
    are_bits = _is_even(rows) and all(_BIT.fullmatch(cell) for row in rows for cell in row)
    return are_bits and len(set(chain(*rows))) > 1 and any(len(set(row)) < len(row) for row in rows)


def _is_long(rows: Rows) -> bool:
    """Two cells a line, of which the first comes again and again, and is never the second."""
    if any(len(row) != 2 or not all(row) for row in rows):
        return False
    firsts, seconds = zip(*rows, strict=True)
    is_in_runs = len(list(groupby(firsts))) == len(set(firsts))
    are_apart = set(firsts).isdisjoint(seconds)
    return 1 < len(set(firsts)) < len(firsts) and (is_in_runs or are_apart) and any(map(str.isdigit, "".join(firsts)))


def _advice(rows: Rows) -> str | None:
    """For lines with no header that can hardly be baskets."""
    uses, firsts = Counter(cell for row in rows for cell in row), [row[0] for row in rows]
    counts_up = len(rows) > 4 and firsts == [str(at + (firsts[0] == "1")) for at in range(len(rows))]
    is_led_by_ids = counts_up or (len(rows) >= 10 and all(uses[first] == 1 for first in firsts))
    if _is_long(rows) and all(map(str.isdigit, firsts)) and not any(row[1].isdigit() for row in rows):
        return "the file has no header, and a line for each item; give --no-header --basket column1 --item column2"
    if is_matrix(rows) or (len(rows) > 2 and len(rows[0]) > 2 and _is_flags(rows)):
        return "the file has no header, and a column of flags for each item; give --format one-hot --no-header"
    if is_led_by_ids and max(uses[cell] for cell in uses if cell) > 1 and min(map(len, rows)) > 1:
        return "each line seems to start with its basket's id; give --format wide --no-header --basket column1"
    if _is_even(rows) and any(cell.isdigit() and f"{cell}.0" in uses for cell in uses):
        return "some columns have 2.0 for the item 2, as pandas writes those with gaps; give --format wide --no-header"
    if _is_even(rows) and any(row[-2:] == ["NA", "NA"] for row in rows):
        return "the short baskets are filled up with NA; give --format wide --no-header"
    return None


def _doubt(rows: Rows) -> str | None:
    """For lines with no header that could be baskets or a table."""
    if not _is_even(rows) or not all(map(all, rows)):
        return None
    as_long = "--no-header --basket column1 --item column2"
    return (
        f"the file has no header, and {len(rows[0])} cells in every line; if each line is one item of a basket, give "
        f"{as_long} (or the columns that fit); if each line is a whole basket, give --format "
        f"{'wide --no-header' if _is_long(rows) else 'baskets'}; "
        "if each column is an attribute, give --format categories --no-header"
    )
