"""The one way kernels are compiled: cached on disk, and free of the GIL so that plain threads run them."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic as _intrinsic

from dbaudit import interrupts

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: the proofs rely on IEEE arithmetic in the order it is written.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why the first run is slow."""

    said = False

    def on_start(self, compiling: Any) -> None:
        if not self.said and compiling.data["dispatcher"].py_func.__module__.startswith("dbaudit."):
            self.said = True
            logging.getLogger("dbaudit").info("compiling kernels for this machine; later runs will not wait for it")

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba sets up its whole compiler before it loads a cached function, which is a quarter of a short run.

    Loading needs only the runtime. This reaches into Numba, which is why pyproject.toml bounds its version.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. The cache is beside the code or, if that is read-only, the user's."""
    compiled = numba.njit(**_OPTIONS)(function)
    # Interrupted while it loads or compiles, Numba may keep a lock that other threads then wait for without end.
    compiled.compile = interrupts.deferred()(compiled.compile)
    with suppress(RuntimeError):  # neither can be written
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It may not allocate, and in return pays no reference counting."""
    return cast(Function, numba.njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A step for the body of a hot loop, which LLVM would find too large to inline."""
    return cast(Function, numba.njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation by the LLVM instructions it stands for."""
    return cast(Callable[..., Any], _intrinsic(function))
