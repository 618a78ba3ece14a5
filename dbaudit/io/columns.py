"""Finding a table's columns by name, and giving those read from text their types."""

import difflib
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.errors import InputError
from dbaudit.io import headers, marks
from dbaudit.io.databases import MIXED
from dbaudit.io.encodings import plain as plain
from dbaudit.io.headers import GAPS

_WHOLE = r"(0|-?[1-9]\d{0,17})"
_SPECIAL = r"(?i:nan|[+-]?inf(inity)?)"
_INTEGER = r"^-?\d{1,18}$"
_GROUPING = " '\u00a0\u202f"


class NotNumbers(InputError):
    """A column holds no number at all."""

    def __init__(self, message: str, column: str = "") -> None:
        super().__init__(message)
        self.column = column


def find(table: pa.Table, *names: str) -> str | None:
    """The first of `names` that the table has, in the table's spelling. Case and outer spaces do not matter."""
    for name in names:
        if table.schema.get_field_index(name) >= 0:
            return name
        matches = [own for own in table.column_names if own.strip().lower() == name.strip().lower()]
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are called {name!r}; rename all but one")
        if matches:
            return str(matches[0])
    return None


def listed(names: Sequence[str] | str | None) -> list[str]:
    """An option that takes one name or several."""
    if names is None:
        return []
    return list(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else [str(names)]


def require(table: pa.Table, name: str, advice: str = "", *, used: bool = True) -> str:
    if (found := find(table, name)) is not None:
        if used and (kinds := (table.schema.field(found).metadata or {}).get(MIXED)):
            raise InputError(f"column {found!r} mixes {kinds.decode()}; CAST it to one type")
        return found
    close = difflib.get_close_matches(name, table.column_names, 1)
    hint = f"did you mean {close[0]!r}?" if close else f"the columns are {', '.join(table.column_names[:20])}"
    if marks.get(table, marks.NO_HEADER):
        hint = f"the table has no header, so its columns are {', '.join(table.column_names[:20])}"
    raise InputError(f"there is no column {name!r}{advice}; {hint}")


def index_names(table: pa.Table) -> list[str]:
    """The columns that were the index of a pandas frame. They name its rows, and are not part of its data."""
    names = [*(table.schema.pandas_metadata or {}).get("index_columns", ()), *marks.index(table), *row_names(table)]
    return [name for name in table.column_names if name in names]


def row_names(table: pa.Table) -> list[str]:
    """Those of the `index_names` that pandas made up, since the index had none."""
    marked = [name for name in marks.index(table) if re.fullmatch(r"index|level_\d+", name)]
    return [*marked, *(table.column_names[at] for at in headers.row_name_places(table.column_names))]


def with_order_of(table: pa.Table, index: pa.Table) -> pa.Table:
    """The table, marked if the row names in `index` do not ascend. Those that are whole numbers count as such."""
    is_tied = pa.scalar(True)
    for column in map(plain, index.columns):
        if is_text(column.type):
            with suppress(pa.ArrowInvalid):
                column = column.cast(pa.int64())
        if pa.types.is_nested(column.type) or column.null_count == len(column):
            continue
        if pc.any(pc.and_(is_tied, pc.greater(column[:-1], column[1:]))).as_py():
            return marks.put(table, marks.UNORDERED, "")
        is_tied = pc.and_(is_tied, pc.equal(column[:-1], column[1:]))
    return table


def are_distinct(ids: pa.Table) -> bool:
    parts = [
        pa.array(map(repr, part.to_pylist()), pa.string()) if pa.types.is_nested(part.type) else plain(part)
        for part in ids.columns
    ]
    if len(parts) == 1:
        return len(pc.unique(parts[0])) == len(ids)
    keys = pa.table(parts, names=ids.column_names)
    return len(keys.group_by(ids.column_names, use_threads=False).aggregate([])) == len(ids)


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null)
    return any(test(kind) for test in tests)


def holds_numbers(table: pa.Table, name: str) -> bool:
    kind = table.schema.field(name).type
    return is_number(kind) or (untyped(table) and is_text(kind) and looks_numeric(table[name]))


def untyped(table: pa.Table) -> bool:
    return marks.get(table, marks.SEPARATOR) is not None


def replaced(table: pa.Table, name: str, column: pa.Array | pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, column)


def _all_match(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(column, pattern), min_count=0).as_py())


def as_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text as integers only if that keeps every spelling, so that 007 and 7 stay apart. pandas writes 7 as 7.0."""
    distinct = pc.unique(column)
    if _all_match(distinct, f"^{_WHOLE}$"):
        return column.cast(pa.int64())
    if _all_match(distinct, rf"^{_WHOLE}\.0$"):
        return pc.utf8_slice_codeunits(column, 0, -2).cast(pa.int64())
    return column


def carried(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text that is only passed on: numbers if all of it is plainly that, and otherwise as it is."""
    column = as_labels(column)
    plainly = is_text(column.type) and _all_match(pc.unique(column), r"^-?(0|[1-9]\d{0,8})(\.\d{1,6})?$")
    return column.cast(pa.float64()) if plainly else column


def labels(table: pa.Table, name: str) -> pa.ChunkedArray:
    """A column of ids or items."""
    return as_labels(pc.utf8_trim_whitespace(table[name])) if untyped(table) else plain(table[name])


def has_missing_numbers(column: pa.ChunkedArray) -> bool:
    """Whether text is whole numbers but for cells such as NA. Among words, NA may be one more word."""
    head = with_missing_labels(column[:2000]).drop_null()
    return bool(len(head)) and _all_match(head, f"^{_WHOLE}$")


def with_missing_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Basket ids or items from text, with NULL for NA and its kin. Among codes of two letters, NA is Namibia."""
    gaps = pc.is_in(pc.utf8_trim_whitespace(column), pa.array([*GAPS, "nan", "NaN"]))
    if not pc.any(gaps).as_py() or _all_match(column, "^[A-Z]{2}$"):
        return column
    return pc.if_else(gaps, None, column)


def _pattern(point: str) -> str:
    group = f"[{',' if point == '.' else '.'}{_GROUPING}]"
    digits = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    return rf"^([+-]?({digits}([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d+)?|{_SPECIAL})$"


def _decimal_mark(texts: dict[str, pa.ChunkedArray], separator: str, given: str | None) -> str:
    """The one decimal mark that all the columns can be read with."""
    misfits = {}
    for point in given or ".,":
        for name, column in texts.items():
            row = pc.index(pc.match_substring_regex(column, _pattern(point)), False).as_py()
            if row >= 0:
                misfits[point] = (row, list(texts).index(name), name, column[row].as_py())
                break
        if point == "." and not misfits and separator == "," and not _first_with(texts, ","):
            return "."
    if len(misfits) == len(given or ".,"):
        row, _, name, value = max(misfits.values(), key=lambda misfit: (misfit[1], misfit[0]))
        if not pc.any(pc.match_substring_regex(texts[name], r"^\W*\d")).as_py():
            raise NotNumbers(f"column {name!r} is text, such as {value[:40]!r} in row {row + 1}", name)
        raise InputError(
            f"column {name!r} has {value[:40]!r} in row {row + 1}, which is not a number written like the others"
        )
    if given:
        return given
    if misfits:
        return "," if "." in misfits else "."
    # Every mark is followed by three digits. That settles nothing, unless it is the separator's usual companion.
    usual, unusual = ",." if separator == ";" else ".,"
    if doubt := _first_with(texts, unusual):
        raise InputError(
            f"column {doubt[0]!r} has {doubt[1]!r}, where {unusual!r} could mark decimals or thousands; "
            "name the decimal mark with --decimal, or save the file with no thousands separators"
        )
    return usual


def _first_with(texts: dict[str, pa.ChunkedArray], mark: str) -> tuple[str, str] | None:
    for name, column in texts.items():
        if (row := pc.index(pc.match_substring(column, mark), True).as_py()) >= 0:
            return name, column[row].as_py()
    return None


def with_gaps(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text that stands for numbers or times, trimmed, and NULL where it says that one is missing."""
    column = pc.utf8_trim_whitespace(column)
    gaps = pc.is_in(column, pa.array(GAPS))
    return pc.if_else(gaps, None, column) if pc.any(gaps).as_py() else column


def looks_numeric(column: pa.ChunkedArray) -> bool:
    """Whether text is all numbers or all truth values. Codes such as 007, +4412 or twenty digits are neither."""
    distinct = with_gaps(pc.unique(column))
    if pc.any(pc.match_substring_regex(distinct, r"^(0\d|\+\d+$|\d{19,}$)")).as_py():
        return False
    distinct = pc.replace_substring(distinct, "\u2212", "-")
    return any(_all_match(distinct, pattern) for pattern in (_pattern("."), _pattern(","), "(?i)^(true|false)$"))


def numbers(
    table: pa.Table, names: Sequence[str], decimal: str | None = None, *, as_written: bool = False
) -> list[pa.ChunkedArray]:
    """Columns that are meant to be numbers. Those from text become int64, float64 or boolean.

    With `as_written`, fractions stay text with a decimal point, so that their digits can be counted.
    """
    if not untyped(table):
        return [plain(table[name]) for name in names]
    done, texts = {}, {}
    for name in names:
        column = with_gaps(table[name])
        if _all_match(column, _INTEGER):
            done[name] = column.cast(pa.int64())
        elif _all_match(column, "(?i)^(true|false)$"):
            done[name] = column.cast(pa.bool_())
        else:
            texts[name] = pc.replace_substring(column, "\u2212", "-")
    point = _decimal_mark(texts, str(marks.get(table, marks.SEPARATOR)), decimal)
    for name, column in texts.items():
        bare = pc.replace_substring_regex(column, f"[{',' if point == '.' else '.'}{_GROUPING}]", "")
        done[name] = pc.replace_substring(bare, ",", ".").cast(pa.string() if as_written else pa.float64())
    return [done[name] for name in names]


def stacked(tables: Iterable[pa.Table]) -> pa.Table:
    """Tables with the same columns as one, in the types of the first."""
    first, *others = tables
    return pa.concat_tables([first, *(table.cast(first.schema) for table in others)])
