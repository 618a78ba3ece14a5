"""`--config`: options from a TOML file. Top-level keys serve every command that has them, and a table serves one."""

import csv
import difflib
import io
import logging
import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from dbaudit.errors import InputError

_EITHER = (("p", "neighbours"), ("min_support", "min_count"), ("id", "row_numbers"), ("columns", "all_columns"))


def _parameters(command: Any) -> dict[str, Any]:
    own = {parameter.name: parameter for parameter in command.params if parameter.name != "config"}
    for child in getattr(command, "commands", {}).values():
        own = _parameters(child) | own
    return own


def _value(parameter: Any, value: Any) -> Any:
    """As it would be typed on the command line."""
    if parameter.multiple:
        pairs = [f"{name}={text}" for name, text in value.items()] if isinstance(value, dict) else value
        return [str(each) for each in pairs] if isinstance(pairs, list) else [str(pairs)]
    if isinstance(value, dict):
        raise InputError(f"{parameter.name} cannot be a table")
    if isinstance(value, list):
        csv.writer(line := io.StringIO(), lineterminator="").writerow(value)
        return line.getvalue()
    return value if isinstance(value, bool) and getattr(parameter, "is_flag", False) else str(value)


def _settings(recipe: dict[str, Any], command: Any, path: list[str] | None) -> dict[str, Any]:
    """Those for the command at `path` below this one. Every key is checked, so that no typo passes unseen."""
    children, known = getattr(command, "commands", {}), _parameters(command)
    is_for_hiding = path == ["rules", "hide"]
    own: dict[str, Any] = {}
    inner: dict[str, Any] = {}
    for key, value in recipe.items():
        name = key.replace("-", "_")
        if key in children and isinstance(value, dict):
            inner |= _settings(value, children[key], path[1:] if path and path[0] == key else None)
        elif name in known:
            own[name] = value
        else:
            close = difflib.get_close_matches(name, [*known, *children], 1)
            raise InputError(f"{key!r} is not an option here" + "".join(f"; did you mean {word!r}?" for word in close))
    if is_for_hiding and "keep" in own:  # Elsewhere it means "never leaves", and to `hide` it would mean "publish".
        del own["keep"]
        logging.getLogger("dbaudit").info(
            "the recipe's top-level keep is not published; that needs it under [rules.hide]"
        )
    for pair in _EITHER:
        own = {name: value for name, value in own.items() if name not in pair or not inner.keys() & pair}
    return {} if path is None else own | inner


def _load(context: Context, recipe: Path | None) -> None:
    if recipe is None:
        return
    from dbaudit.io import files

    levels: list[Any] = [context]
    while levels[0].parent:
        levels.insert(0, levels[0].parent)
    path = [level.info_name for level in levels[1:]]
    with files.reading(recipe):
        settings = _settings(tomllib.loads(files.text(recipe), parse_float=str), levels[0].command, path)
        own = {parameter.name: parameter for parameter in context.command.params}
        context.default_map = {name: _value(own[name], value) for name, value in settings.items() if name in own}


Config = Annotated[Path | None, Option(is_eager=True, callback=_load, help="Take options from this TOML recipe.")]


def overridden(context: Context, values: dict[str, Any]) -> dict[str, Any]:
    """Of two options that exclude each other, one on the command line takes the place of the other in a recipe."""
    for pair in _EITHER:
        origins = [getattr(context.get_parameter_source(name), "name", None) for name in pair]
        if set(origins) == {"COMMANDLINE", "DEFAULT_MAP"}:
            name = pair[origins.index("DEFAULT_MAP")]
            values[name] = False if isinstance(values[name], bool) else None
    return values
