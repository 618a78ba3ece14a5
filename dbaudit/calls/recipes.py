"""Recipes: options in a TOML file. A top-level key serves every command that has it, and a table serves one."""

import difflib
import logging
import tomllib
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from dbaudit.errors import InputError

# Of two options that exclude each other, the one that is given nearer to the call takes the other's place.
EITHER = (
    ("p", "neighbours"),
    ("d", "top"),
    ("p", "top"),
    ("min_support", "min_count"),
    ("id", "row_numbers"),
    ("columns", "all_columns"),
)


class Command(NamedTuple):
    """The options that a command or any below it has, and the commands below it."""

    options: Collection[str]
    children: Mapping[str, "Command"]


def settings(recipe: Path, top: Command, path: Sequence[str]) -> dict[str, Any]:
    """The recipe's options for the command at `path`, such as ["outliers", "mine"]."""
    from dbaudit.io import files

    with files.reading(recipe):
        return _settings(tomllib.loads(files.text(recipe), parse_float=Decimal), top, list(path))


def _settings(recipe: dict[str, Any], command: Command, path: list[str] | None) -> dict[str, Any]:
    """Every key is checked, for other commands too, so that no typo passes unseen."""
    own: dict[str, Any] = {}
    inner: dict[str, Any] = {}
    for key, value in recipe.items():
        name = key.replace("-", "_")
        if key in command.children and isinstance(value, dict):
            inner |= _settings(value, command.children[key], path[1:] if path and path[0] == key else None)
        elif name in command.options:
            own[name] = value
        else:
            close = difflib.get_close_matches(name, [*command.options, *command.children], 1)
            raise InputError(f"{key!r} is not an option here" + "".join(f"; did you mean {word!r}?" for word in close))
    if path == ["rules", "hide"] and "keep" in own:  # Elsewhere it means "never leaves", and here it would publish.
        del own["keep"]
        logging.getLogger("dbaudit").info(
            "the recipe's top-level keep is not published; put it under [rules.hide] for that"
        )
    return {} if path is None else overridden(own, inner)


def overridden(defaults: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    named = {name for name, value in given.items() if value is not None}
    displaced = {name for pair in EITHER if named.intersection(pair) for name in pair}
    return {name: value for name, value in defaults.items() if name not in displaced} | given
