"""Lets a command take several options as one parameter, so that each option is declared once."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, get_args, get_origin

from typer import Context, Typer

from dbaudit.cli import recipes

Command = Callable[..., None]

_KEYWORD = inspect.Parameter.KEYWORD_ONLY


def _group(parameter: inspect.Parameter) -> Callable[..., Any] | None:
    """In `Annotated[dict, function]`, the function's parameters are options, and its result is the command's value."""
    marks = get_args(parameter.annotation)[1:] if get_origin(parameter.annotation) is Annotated else ()
    return next(filter(inspect.isfunction, marks), None)


def _options(function: Callable[..., Any]) -> list[inspect.Parameter]:
    options = []
    for parameter in inspect.signature(function).parameters.values():
        options += _options(group) if (group := _group(parameter)) else [parameter.replace(kind=_KEYWORD)]
    return options


def _call(function: Callable[..., Any], values: dict[str, Any]) -> Any:
    parameters = inspect.signature(function).parameters
    return function(**{name: _call(g, values) if (g := _group(p)) else values[name] for name, p in parameters.items()})


def command(app: Typer) -> Callable[[Command], Command]:
    """Like `app.command()`, with groups spread out and with --config."""

    def register(function: Command) -> Command:
        @wraps(function)
        def spread(context: Context, **values: Any) -> None:
            _call(function, recipes.overridden(context, values))

        parameters = [
            inspect.Parameter("context", _KEYWORD, annotation=Context),
            *_options(function),
            inspect.Parameter("config", _KEYWORD, annotation=recipes.Config, default=None),
        ]
        vars(spread)["__signature__"] = inspect.Signature(parameters)
        spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command()(spread)
        return function

    return register
