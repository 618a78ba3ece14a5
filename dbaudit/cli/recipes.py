"""`--config`: options from a TOML file. Top-level keys serve every command that has them, and a table serves one."""

import csv
import io
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from dbaudit.calls import recipes
from dbaudit.errors import InputError


def _known(command: Any) -> recipes.Command:
    children = {name: _known(child) for name, child in getattr(command, "commands", {}).items()}
    own = {parameter.name for parameter in command.params} - {"config"}
    return recipes.Command(own.union(*(child.options for child in children.values())), children)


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


def _load(context: Context, recipe: Path | None) -> None:
    if recipe is None:
        return
    from dbaudit.io import files

    levels: list[Any] = [context]
    while levels[0].parent:
        levels.insert(0, levels[0].parent)
    settings = recipes.settings(recipe, _known(levels[0].command), [level.info_name for level in levels[1:]])
    with files.reading(recipe):
        own = {parameter.name: parameter for parameter in context.command.params}
        context.default_map = {name: _value(own[name], value) for name, value in settings.items() if name in own}


Config = Annotated[Path | None, Option(is_eager=True, callback=_load, help="Take options from this TOML recipe.")]


def overridden(context: Context, values: dict[str, Any]) -> dict[str, Any]:
    """Of two options that exclude each other, one on the command line takes the place of the other in a recipe."""
    for pair in recipes.EITHER:
        origins = [getattr(context.get_parameter_source(name), "name", None) for name in pair]
        if set(origins) == {"COMMANDLINE", "DEFAULT_MAP"}:
            name = pair[origins.index("DEFAULT_MAP")]
            values[name] = False if isinstance(values[name], bool) else None
    return values
