"""What every public function does around its own work."""

import csv
import inspect
import textwrap
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, get_origin

import duckdb
import pyarrow as pa

from dbaudit import thresholds
from dbaudit.calls import arguments, recipes, wording
from dbaudit.calls.keywords import COMMAND_LINE_ONLY, MEANINGS
from dbaudit.database import failures
from dbaudit.errors import ArgumentError, InputError, UnfinishedError
from dbaudit.io.connections import interruptible
from dbaudit.runtime import engines, threads

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_OPTIONS = {*MEANINGS, *COMMAND_LINE_ONLY, "feature"}
_STEPS = dict.fromkeys(
    ("suggest", "profile", "mine", "check", "outsource", "exposure", "hide", "show", "export", "prune", "drop"),
    recipes.Command(_OPTIONS, {}),
)
_COMMANDS = recipes.Command(
    _OPTIONS,
    dict.fromkeys(("outliers", "itemsets", "rules", "jobs", "answer", "verify"), recipes.Command(_OPTIONS, _STEPS)),
)
_COMMA_SEPARATED = ("id", "columns", "exclude", "keep", "categories", "by", "basket", "ignore_items")


def public(
    command: str = "", **own_meanings: str
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Make a function public. It gets a docstring that explains every keyword, and its calls are looked after:

    A recipe's table for `command` fills in what they leave out, their arguments are checked, `threads`, `engine` and
    `master` take effect, and whatever goes wrong becomes a dbaudit.Error in the caller's words.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        signature = inspect.signature(function)
        required = {name for name, parameter in signature.parameters.items() if parameter.default is parameter.empty}

        @wraps(function)
        def call(*args: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            with _errors_for_caller(signature.parameters):
                given = _bound(function.__name__, signature.bind_partial, args, keywords)
                if given.get("config") is not None:
                    given = recipes.overridden(_from_recipe(given["config"], command, signature), given)
                _bound(function.__name__, signature.bind, (), given)
                given = {name: value for name, value in given.items() if value is not None or name in required}
                checked: Any = {
                    name: arguments.checked(name, given[name], signature.parameters[name].annotation) for name in given
                }
                with _running(checked):
                    return function(**checked)  # type: ignore[call-arg]

        call.__doc__ = _docstring(function, signature, MEANINGS | own_meanings)
        return call

    return decorate


def _bound(name: str, bind: Callable[..., inspect.BoundArguments], args: Any, keywords: Any) -> dict[str, Any]:
    try:
        return bind(*args, **keywords).arguments
    except TypeError as error:
        raise ArgumentError(f"{name}() {error}") from None


def _from_recipe(recipe: Any, command: str, signature: inspect.Signature) -> dict[str, Any]:
    found = {}
    for key, value in recipes.settings(
        Path(arguments.checked("config", recipe, str | Path)), _COMMANDS, command.split()
    ).items():
        if (name := "features" if key == "feature" else key) in signature.parameters:
            kinds = arguments.kinds_of(signature.parameters[name].annotation)
            is_several = (
                name in _COMMA_SEPARATED
                and isinstance(value, str)
                and any(get_origin(kind) is Sequence for kind in kinds)
            )
            found[name] = next(csv.reader([value], skipinitialspace=True), []) if is_several else value
    return found


@contextmanager
def _running(given: dict[str, Any]) -> Iterator[None]:
    most, con = given.get("threads"), given.get("con")
    if most is None and isinstance(con, duckdb.DuckDBPyConnection):
        with failures.translated():
            ((most,),) = con.execute("SELECT current_setting('threads')").fetchall()
    limit = threads.limit(None if most is None else thresholds.positive(most, "--threads"))
    with engines.chosen(given.get("engine"), given.get("master")), limit, interruptible(con):
        yield


@contextmanager
def _errors_for_caller(keywords: Collection[str]) -> Iterator[None]:
    try:
        yield
    except (InputError, UnfinishedError) as error:
        error.args = (wording.for_caller(str(error), keywords),)
        raise
    except (MemoryError, OSError) as error:
        raise UnfinishedError(str(error) or "out of memory") from error
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise InputError(
            f"the input holds something that cannot be used: {str(error).partition(chr(10))[0]}"
        ) from error


def _docstring(function: Callable[..., Any], signature: inspect.Signature, meanings: dict[str, str]) -> str:
    lines = [inspect.cleandoc(function.__doc__ or ""), "", "Args:"]
    for name in signature.parameters:
        lines += textwrap.wrap(f"{name}: {meanings[name]}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8)
    return "\n".join(lines)
