"""Checking the arguments of a public function against its annotations, once, at the edge."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from dbaudit.errors import ArgumentError, require_choice

_WORDS = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    Sequence: "a list",
    Mapping: "a dict",
}


def kinds_of(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def checked(name: str, value: Any, annotation: Any) -> Any:
    """The value, with NumPy's scalars as Python's own. A switch may be 0 or 1, and a number may be text."""
    is_scalar = isinstance(value, np.integer | np.bool_) or (isinstance(value, np.ndarray) and not value.ndim)
    value, kinds = value.item() if is_scalar else value, kinds_of(annotation)
    if bool in kinds and type(value) is int and value in (0, 1):
        return bool(value)
    if float in kinds and str not in kinds and isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    if any(_fits(value, kind) for kind in kinds):
        return value
    option = f"--{name.replace('_', '-')}"
    for kind in kinds:
        if get_origin(kind) is Literal:
            require_choice(option, value, get_args(kind))
    bare = (get_origin(kind) or kind for kind in kinds if kind is not NoneType)
    wanted = " or ".join(dict.fromkeys(_WORDS.get(kind) or f"a {kind.__name__}" for kind in bare))
    raise ArgumentError(f"{option} must be {wanted}, not {type(value).__name__}")


def _fits(value: Any, kind: Any) -> bool:
    if kind is Any:
        return True
    if get_origin(kind) is Literal:
        return isinstance(value, str) and value in get_args(kind)
    if get_origin(kind) is Sequence:
        return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    if kind in (int, float):
        return isinstance(value, Integral if kind is int else Real | Decimal) and not isinstance(value, bool)
    return isinstance(value, get_origin(kind) or kind)
