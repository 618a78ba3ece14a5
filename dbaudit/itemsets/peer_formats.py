"""Itemsets and rules as other miners save them: mlxtend, Spark, arules, SPMF, Borgelt's and other FIMI programs."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.errors import InputError
from dbaudit.io import columns, delimited, encodings, files, lists, marks, sources, texts, untrusted

_ITEMS = ("items", "itemsets", "itemset")
_ANTECEDENT = ("antecedent", "antecedents", "lhs")
_CONSEQUENT = ("consequent", "consequents", "rhs")
_HEADER = re.compile(rf"""(?im)(^|[,;\t|" ])({"|".join((*_ITEMS, *_ANTECEDENT, "rules"))})([,;\t|" ]|$)""")

_SPMF_FIGURES = r"#SUP: *(?P<count>\d+)(?: *#CONF: *(?P<confidence>\S+))?(?: *#LIFT: *(?P<lift>\S+))?"
_ITEMSET_LINE = rf"^(?P<items>.*?) *(?:{_SPMF_FIGURES}|\((?P<support>[^(),]+)\))$"
_SPMF_RULE_LINE = rf"^(?P<antecedent>.*?) *==> *(?P<consequent>.*?) *(?:{_SPMF_FIGURES}|\((?P<support>[^(),]+)\))$"
# The first figure is the support of the antecedent or that of the rule, by an option that the file does not show.
_BORGELT_RULE_LINE = (
    r"^(?P<consequent>.*?) *<- *(?P<antecedent>.*?) *\((?P<first_figure>[^(),]+), *(?P<confidence>[^(),]+)\)$"
)
_PERCENT_SIGN = r"[\s\p{Zs}]*%\s*$"
_ENDS_IN_FIGURES = re.compile(r".*(#SUP:|\([\d.e+-]+(, *[\d.e+-]+)?\)[ \t]*$)", re.MULTILINE)


@dataclass(frozen=True)
class Answer:
    """`sides` is the items, or the antecedents and consequents.

    `figures` has any of count, support, confidence and lift, as numbers or as the text that they were written in.
    `names` has the answer's own names for those, and `ignored` its other columns.
    """

    sides: list[pa.Array | pa.ChunkedArray]
    figures: dict[str, pa.ChunkedArray]
    names: list[str]
    ignored: list[str]
    words: bool = False  # whether items were told apart by spaces alone
    unit: str | None = None  # that of the support, if the user or a percent sign said

    @property
    def size(self) -> int:
        return len(self.sides[0])

    def renamed(self, old: pa.Array, new: pa.Array) -> "Answer":
        """With each item that is in `old` replaced by its partner in `new`, all as text."""
        sides = []
        for side in self.sides:
            items = texts.of(pc.list_flatten(side))
            names = texts.of(new).take(pc.index_in(items, texts.of(old)))
            sides.append(lists.with_items(pc.list_value_length(side), pc.coalesce(names, items)))
        return replace(self, sides=sides, words=False)


def _from_lines(content: str, rules: bool) -> pa.Table:
    """A result a line, with the figures behind the items."""
    lines = pc.utf8_trim_whitespace(lists.lines_of(content))
    lines = lines.filter(pc.invert(pc.match_substring_regex(lines, r"^($|[#%] |@ITEM=|@CONVERTED_FROM)")))
    pattern = _ITEMSET_LINE if not rules else _SPMF_RULE_LINE if "==>" in content else _BORGELT_RULE_LINE
    fields = pc.extract_regex(lines, pattern)
    if fields.null_count:
        line = lines[pc.index(pc.is_null(fields), True).as_py()].as_py()
        shape = "1 2 ==> 3 #SUP: 9 #CONF: 0.5, or 3 <- 1 2 (9, 50)" if rules else "1 2 (9), or 1 2 #SUP: 9"
        raise InputError(f"there is no header that names the items, and the line {line[:60]!r} is not like {shape}")
    found = {}
    for field, values in zip(fields.type, fields.flatten(), strict=True):
        if field.name in ("items", "antecedent", "consequent"):
            found[field.name] = lists.split_words(values)
        elif pc.any(given := pc.not_equal(values, "")).as_py():
            found[field.name] = pc.if_else(given, values, None)
    return pa.table(found, metadata={marks.WORDS: "", marks.SEPARATOR: ","})


def _from_text(path: Path, rules: bool) -> pa.Table:
    tables = []
    for part in files.parts(path):
        with files.reading(part):
            content = files.text(part)
            if _ENDS_IN_FIGURES.match(content.lstrip()):
                tables.append(_from_lines(content, rules))
            elif _HEADER.search(content[:2000]):
                tables.append(delimited.parse(content, [*_ITEMS, *_ANTECEDENT, "rules"]))
            elif re.match(r'"?\[', content):  # Spark writes no header unless it is asked to.
                tables.append(delimited.parse(content, no_header=True))
            else:
                tables.append(_from_lines(content, rules))
    with files.reading(path):
        filled = [table for table in tables if table.num_rows] or tables[:1]
        return pa.concat_tables(filled, promote_options="permissive")


def read(
    source: sources.Source,
    table: str | None,
    con: sources.Connection | None,
    rules: bool | None,
    known: Callable[[], Container[str]],
    room: untrusted.Room,
) -> Answer:
    """`known` gives the items that the data has, which settle how an unquoted list is split.

    With `rules` None, the table's columns say whether it has rules or itemsets.
    """
    path = sources.path_of(source, con)
    if path and not table and files.is_text(untrusted.parts(path)[0]):
        given = untrusted.confined(_from_text, path, (rules is not False,), room)
    else:
        given = untrusted.read(source, table, con, ["items"] if rules is False else ["antecedent", "consequent"], room)
    if rules is None:
        rules = _has_rules(given)
    if marks.get(given, marks.NO_HEADER):
        by_place = ["antecedent", "consequent"] if rules else ["items", "support"]
        renamed = given.rename_columns([*by_place, *given.column_names[2:]][: given.num_columns])
        given = renamed.replace_schema_metadata(given.schema.metadata)

    if rules and not columns.find(given, *_ANTECEDENT) and (joined := columns.find(given, "rules")):
        halves = pc.extract_regex(columns.plain(given[joined]), r"(?s)^(?P<lhs>\{.*\}) => (?P<rhs>\{.*\})$")
        listing, cells = [joined], [pc.struct_field(halves, side) for side in ("lhs", "rhs")]
    elif rules and not len(given) and not columns.find(given, *_CONSEQUENT):  # such as the JSON text []
        listing, cells = given.column_names, [pa.chunked_array([], pa.string())] * 2
    else:
        wanted = [_ANTECEDENT, _CONSEQUENT] if rules else [_ITEMS]
        listing = [columns.require(given, columns.find(given, *each) or each[0], " in the answer") for each in wanted]
        cells = [given[name] for name in listing]
    sides = [_as_lists(columns.plain(column), known) for column in cells]

    figures, in_percent = _figures(given, rules)
    names = [name for name, _ in figures.values()]
    ignored = [name for name in given.column_names if name not in (*listing, *names, *columns.index_names(given))]
    by_role = {role: column for role, (_, column) in figures.items()}
    return Answer(
        sides, by_role, names, ignored, marks.get(given, marks.WORDS) is not None, "percent" if in_percent else None
    )


def _has_rules(given: pa.Table) -> bool:
    if marks.get(given, marks.NO_HEADER):
        return bool(given.num_columns > 1)
    has_rules = columns.find(given, *_ANTECEDENT, "rules") is not None
    if not (has_rules or columns.find(given, *_ITEMS)):
        raise InputError(
            "a table of rules needs the columns antecedent and consequent, and one of itemsets the column items; "
            f"the columns are {', '.join(given.column_names[:20])}"
        )
    return has_rules


def _has_percent_signs(column: pa.ChunkedArray) -> bool:
    parts = (column[:1], column) if columns.is_text(column.type) else ()
    return bool(parts) and all(pc.all(pc.match_substring_regex(part, _PERCENT_SIGN)).as_py() for part in parts)


def _figures(given: pa.Table, rules: bool) -> tuple[dict[str, tuple[str, pa.ChunkedArray]], bool]:
    """The name and the values of each kind of figure, and whether the supports are marked as percentages.

    A column that is all NULL gives no figure.
    """
    found = {}
    roles = {"count": ("count", "freq"), "support": ("support",), "confidence": ("confidence",), "lift": ("lift",)}
    names = {role: name for role in list(roles)[: 4 if rules else 2] if (name := columns.find(given, *roles[role]))}
    signed = [role for role in ("support", "confidence") if role in names and _has_percent_signs(given[names[role]])]
    for name in map(names.__getitem__, signed):
        given = columns.replaced(given, name, pc.replace_substring_regex(given[name], _PERCENT_SIGN, ""))
    numbers = columns.numbers(given, list(names.values()), as_written=True)
    for (role, name), column in zip(names.items(), numbers, strict=True):
        if role == "confidence" and role in signed:  # An exponent makes it a fraction with the same digits.
            column = pc.binary_join_element_wise(texts.of(column), "e-2", "")
        try:
            column.cast(pa.float64(), safe=False)
        except pa.ArrowException as error:
            raise InputError(f"the answer's column {name!r} must be numbers") from error
        if column.null_count < len(column) or not len(column):
            found[role] = name, column
    return found, "support" in signed


def _as_lists(column: pa.ChunkedArray, known: Callable[[], Container[str]]) -> pa.Array | pa.ChunkedArray:
    if columns.is_text(column.type):
        return lists.parse_cells(column, known())
    if not len(column):
        return pa.array([], pa.list_(pa.string()))
    if not encodings.is_list(column.type) or column.null_count or pa.types.is_nested(column.type.value_type):
        raise InputError(f"the answer's items must be a plain list in every row, and they are {column.type} or NULL")
    return column
