"""Itemsets and rules as other miners save them: mlxtend, Spark, arules, SPMF, Borgelt's and other FIMI programs."""

import csv
import io
import re
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.errors import InputError
from dbaudit.io import columns, delimited, files, lists, sources, untrusted

_ITEMS = ("items", "itemsets", "itemset")
_ANTECEDENT = ("antecedent", "antecedents", "lhs")
_CONSEQUENT = ("consequent", "consequents", "rhs")
_FIGURE = ("count", "freq", "support")
_HEADER = re.compile(rf"""(?im)(^|[,;\t|" ])({"|".join((*_ITEMS, *_ANTECEDENT, "rules"))})([,;\t|" ]|$)""")

_FIGURES = (
    r"(?:#SUP: *(?P<count>\d+)(?: *#CONF: *(?P<confidence>\S+))?(?: *#LIFT: *(?P<lift>\S+))?|\((?P<support>[^(),]+)\))"
)
_ITEMSET_LINE = rf"^(?P<items>.*?) *{_FIGURES}$"
_SPMF_RULE_LINE = rf"^(?P<antecedent>.*?) *==> *(?P<consequent>.*?) *{_FIGURES}$"


@dataclass(frozen=True)
class Answer:
    """`sides` is the items, or the antecedents and consequents. `unit` is known where the column's name tells it."""

    sides: list[pa.Array | pa.ChunkedArray]
    figures: dict[str, pa.ChunkedArray]  # any of figure, confidence and lift
    unit: str | None
    words: bool = False  # items were told apart by spaces alone

    @property
    def size(self) -> int:
        return len(self.sides[0])

    def renamed(self, old: pa.Array, new: pa.Array) -> "Answer":
        """With each item that is in `old` replaced by its partner in `new`, all as text."""
        sides = []
        for side in self.sides:
            items = pc.list_flatten(side).cast(pa.string())
            names = new.cast(pa.string()).take(pc.index_in(items, old.cast(pa.string())))
            sides.append(lists.with_items(pc.list_value_length(side), pc.coalesce(names, items)))
        return replace(self, sides=sides, words=False)


def _from_lines(content: str, rules: bool) -> pa.Table:
    """A result a line, with the figures behind the items."""
    lines = pc.utf8_trim_whitespace(lists.lines_of(content))
    lines = lines.filter(pc.not_equal(lines, ""))
    fields = pc.extract_regex(lines, _SPMF_RULE_LINE if rules else _ITEMSET_LINE)
    if fields.null_count:
        line = lines[pc.index(pc.is_null(fields), True).as_py()].as_py()
        shape = "1 2 ==> 3 #SUP: 9 #CONF: 0.5" if rules else "1 2 (9), or 1 2 #SUP: 9"
        raise InputError(f"there is no header that names the items, and the line {line[:60]!r} is not like {shape}")
    found = {}
    for field, values in zip(fields.type, fields.flatten(), strict=True):
        if field.name in ("items", "antecedent", "consequent"):
            found[field.name] = lists.split_words(values)
        elif pc.any(given := pc.not_equal(values, "")).as_py():
            found[field.name] = pc.if_else(given, values, None).cast(pa.float64())
    return pa.table(found, metadata={"words": ""})


def _from_r_table(content: str) -> pa.Table:
    """R's write.table: spaces between fields, and row names that have no header."""
    names, *rows = (row for row in csv.reader(io.StringIO(content), delimiter=" ", escapechar="\\") if row)
    if any(len(row) - len(names) not in (0, 1) for row in rows):
        raise InputError("the rows do not all have as many fields as the header")
    cells = {name: pa.array([row[at - len(names)] for row in rows], pa.string()) for at, name in enumerate(names)}
    return pa.table(cells, metadata={delimited.SEPARATOR: ","})


def _from_text(path: Path, rules: bool) -> pa.Table:
    tables = []
    for part in files.parts(path):
        with files.reading(part):
            content = files.text(part)
            if re.match(r'"\w+"( "\w+")+\n', content):
                tables.append(_from_r_table(content))
            elif _HEADER.search(content[:2000]) and not re.match(r".*(#SUP:|\([\d.]+\)$)", content, re.MULTILINE):
                tables.append(delimited.parse(content, [*_ITEMS, *_ANTECEDENT, "rules"]))
            else:
                tables.append(_from_lines(content, rules))
    with files.reading(path):
        return pa.concat_tables(
            [table for table in tables if table.num_rows] or tables[:1], promote_options="permissive"
        )


def read(
    source: sources.Source,
    table: str | None,
    con: sources.Connection | None,
    rules: bool,
    known: Callable[[], Container[str]],
    room: untrusted.Room,
) -> Answer:
    """`known` gives the items that the data has, which settle how an unquoted list is split."""
    path = sources.path_of(source, con)
    if path and not table and files.is_text(untrusted.parts(path)[0]):
        given = untrusted.confined(_from_text, path, (rules,), room)
    else:
        given = untrusted.read(source, table, con, ["antecedent", "consequent"] if rules else ["items"], room)

    if rules and not columns.find(given, *_ANTECEDENT) and (joined := columns.find(given, "rules")):
        halves = pc.extract_regex(columns.plain(given[joined]), r"(?s)^(?P<lhs>\{.*\}) => (?P<rhs>\{.*\})$")
        cells = [pc.struct_field(halves, side) for side in ("lhs", "rhs")]
    else:
        wanted = [_ANTECEDENT, _CONSEQUENT] if rules else [_ITEMS]
        cells = [
            given[columns.require(given, columns.find(given, *names) or names[0], " in the answer")] for names in wanted
        ]
    sides = [_as_lists(columns.plain(column), known) for column in cells]

    names = {"figure": columns.find(given, *_FIGURE)}
    names |= {name: columns.find(given, name) for name in ("confidence", "lift") if rules}
    present = {role: name for role, name in names.items() if name}
    try:
        numbers = [column.cast(pa.float64(), safe=False) for column in columns.numbers(given, list(present.values()))]
    except pa.ArrowException as error:
        raise InputError(f"the answer's {', '.join(present.values())} must be numbers") from error
    unit = "count" if (names["figure"] or "").strip().lower() in ("count", "freq") else None
    return Answer(sides, dict(zip(present, numbers, strict=True)), unit, b"words" in (given.schema.metadata or {}))


def _as_lists(column: pa.ChunkedArray, known: Callable[[], Container[str]]) -> pa.Array | pa.ChunkedArray:
    if columns.is_text(column.type):
        return lists.parse_cells(column, known())
    if not len(column):
        return pa.array([], pa.list_(pa.string()))
    if not lists.is_list(column.type) or column.null_count or pa.types.is_nested(column.type.value_type):
        raise InputError(f"the answer's items must be a plain list in every row, and they are {column.type} or NULL")
    return column
