"""Reading rules that are to be hidden or protected. An unknown name is an error: a typo must not expose a secret."""

import csv
import difflib
import os
import re
import unicodedata
from collections.abc import Iterable, Set

import pyarrow as pa

from dbaudit.errors import InputError
from dbaudit.io import dialects, files, lookalikes, sources, texts, untrusted
from dbaudit.itemsets import peer_formats
from dbaudit.rules.hiding.secrets import Pattern, Secret

_ARROW = re.compile(r'=>(?=(?:[^"]*"[^"]*")*[^"]*$)')  # outside quotes
_HEADER = re.compile(r"(?im)^[^=\n]*\bantecedents?\b[^=\n]*\bconsequents?\b")
_ITEMSETS_HEADER = re.compile(r"(?i)(?=.*\b(support|count|freq)\b)[^=\n]*\b(?P<name>items|itemsets?)\b")
Sides = tuple[list[str], list[str]]


def _from_line(line: str) -> Sides:
    sides = [next(csv.reader([side.strip()], skipinitialspace=True), []) for side in _ARROW.split(line)]
    sides = [[name for name in side if name.strip()] for side in sides]
    if len(sides) > 2 or not all(sides):
        raise InputError(f"{line.strip()!r} is neither a rule like `a, b => c` nor an itemset like `a, b`")
    return (sides[0], sides[1]) if len(sides) == 2 else ([], sides[0])


def _from_lines(lines: Iterable[str], known: set[str]) -> list[Sides]:
    marked = tuple(filter(dialects.COMMENT.match, known))  # A secret may start with an item such as "% fat".
    lines = (line for line in lines if not dialects.COMMENT.match(line) or line.startswith(marked))
    # A spreadsheet saves a rule that has a comma as one quoted cell.
    bare = (re.sub(r'^"([^"]*=>[^"]*)"[,;]*$', r"\1", line.strip()) for line in lines)
    return [_from_line(line) for line in bare if line.strip(",; \t")]


def _given(sensitive: sources.Source, con: sources.Connection | None, known: set[str]) -> list[Sides]:
    if isinstance(sensitive, list | tuple | set | frozenset) and all(isinstance(line, str | int) for line in sensitive):
        return _from_lines(
            "\n".join(map(str, sorted(sensitive, key=str) if isinstance(sensitive, Set) else sensitive)).splitlines(),
            known,
        )
    if isinstance(sensitive, str) and "=>" in sensitive and not os.path.exists(sensitive):  # noqa: PTH110
        return _from_lines(sensitive.split("\n"), known)
    if (path := sources.path_of(sensitive, con)) and not path.is_dir() and files.is_text(files.parts(path)[0]):
        with files.reading(path):
            itemsets = _ITEMSETS_HEADER.match(content := files.text(path))
            if not (_HEADER.search(content) or (itemsets and itemsets["name"] not in known and content[0] != "#")):
                return _from_lines(content.split("\n"), known)
    sides = peer_formats.read(sensitive, None, con, None, lambda: known, untrusted.memory).sides
    if len(sides) == 1:
        return [([], items) for items in texts.of(sides[0]).to_pylist()]
    return [
        (left, right) if right else ([], left)
        for left, right in zip(*(texts.of(side).to_pylist() for side in sides), strict=True)
    ]


def read(sensitive: sources.Source, names: pa.Array, con: sources.Connection | None, option: str) -> list[Pattern]:
    """From a file of lines, a list of such lines, or a table of rules or of itemsets."""
    spelt = lookalikes.composed(texts.of(names)).to_pylist()
    exact = {name: code for code, name in enumerate(spelt)}
    trimmed: dict[str, list[int]] = {}
    for code, name in enumerate(spelt):
        trimmed.setdefault(name.strip(), []).append(code)

    def code_of(name: str | None) -> int:
        name = name and unicodedata.normalize("NFC", name)
        if name in exact:
            return exact[name]
        if name is not None and len(alike := trimmed.get(name.strip(), [])) == 1:
            return alike[0]
        folded = {spelling.strip().casefold(): spelling for spelling in spelt}
        close = difflib.get_close_matches(str(name).strip().casefold(), folded, 1, cutoff=0)
        hint = f"; the nearest is {folded[close[0]]!r}" if close else ""
        raise InputError(f"{option} names the item {name!r}, which is in no basket{hint}")

    patterns = []
    for left, right in _given(sensitive, con, set(trimmed)):
        wild = [bool(left) and any(str(name).strip() == "*" for name in side) for side in (left, right)]
        sides = (
            [name for name in side if not star or str(name).strip() != "*"]
            for side, star in zip((left, right), wild, strict=True)
        )
        rule = Secret(*(tuple(sorted({*map(code_of, side)})) for side in sides))
        if not rule.items or len(set(rule.items)) < len(rule.items):
            raise InputError(f"{left} => {right} in {option} names no item, or has one on both sides")
        patterns.append(Pattern(rule, *wild))
    if not patterns:
        raise InputError(f"{option} names no rule")
    return list(dict.fromkeys(patterns))
