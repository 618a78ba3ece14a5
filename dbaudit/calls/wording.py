"""Messages name options as the command line spells them. A Python caller gets them as keywords."""

import csv
import json
import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from dbaudit.calls.keywords import MEANINGS

_on_command_line: ContextVar[bool] = ContextVar("on the command line", default=False)

_OTHERWISE = {
    "--header": "no_header=False",
    "--no-snapshot": "snapshot=False",
    "--feature": "features",
    "--append": "job",
    "--only-new": "only_new",
    "--from-itemsets": "them to rules.from_itemsets",
}
_COMMANDS = {
    "run: dbaudit jobs drop": "call jobs.drop",
    "`dbaudit jobs`": "jobs.overview",
    "`dbaudit itemsets profile`": "itemsets.profile",
}
_SWITCHES = ("no_header", "row_numbers", "all_columns", "as_lists", "dry_run", "force", "single_consequent", "explain")
_VALUE = (
    r"column\d+|one-hot|categories|wide|baskets|fimi|count|skip|drop|median|standard|robust|none|reuse|closed|anneal|embedded"
    r"|'[^']*'|(?<=--exclude )\S+$|(?<=--item-separator ),(?=,)"
)
_OPTION = re.compile(rf"(?<![\w'\"/-])(--[a-z][a-z-]*)(?: ({_VALUE})(?![\w-]))?( (?=--))?")


@contextmanager
def on_command_line() -> Iterator[None]:
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def for_caller(message: str, keywords: Collection[str]) -> str:
    """`keywords` are those of the function that was called."""
    if _on_command_line.get():
        return message
    tables = [f"--{name.replace('_', '-')}" for name in ("table", "answer_table") if name in keywords]
    message = message.replace("--table or --answer-table", " or ".join(tables or ["--table"]))
    for command, function in _COMMANDS.items():
        message = message.replace(command, function)
    return _OPTION.sub(_as_keyword, message)


def _as_keyword(found: re.Match[str]) -> str:
    option, value, keyword = found[1], found[2], found[1][2:].replace("-", "_")
    if option not in _OTHERWISE and keyword not in MEANINGS:
        return found[0]
    spelt = _OTHERWISE.get(option, keyword + "=True" * (keyword in _SWITCHES and found.start() > 0))
    if value and "=" in spelt:
        spelt += f" {value}"
    elif value:
        text = shlex.split(value)[0]
        spelt += "=" + json.dumps(next(csv.reader([text])) if keyword == "exclude" else text, ensure_ascii=False)
    elif spelt.isidentifier() and found.start():  # Within a sentence, a bare keyword would pass for a word.
        spelt += "="
    return spelt + ", " * bool(found[3])
