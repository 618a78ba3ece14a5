"""The one way kernels are compiled: cached on disk, and free of the GIL so that plain threads run them."""

import hashlib
import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import intrinsic as _intrinsic

from dbaudit.runtime import interrupts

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


class _Shield(event.Listener):  # type: ignore[misc]
    """Holds Ctrl-C back while Numba loads or compiles. Interrupted there, it may keep a lock without end."""

    def __init__(self) -> None:
        self.local = threading.local()

    def on_start(self, locking: Any) -> None:
        blocks, block = vars(self.local).setdefault("blocks", []), ExitStack()
        if not blocks:  # Numba takes its lock again for each function that a kernel calls
            block.enter_context(interrupts.deferred())
        blocks.append(block)

    def on_end(self, locking: Any) -> None:
        if blocks := getattr(self.local, "blocks", None):
            blocks.pop().close()


event.register("numba:compile", _Announcer())
event.register("numba:compiler_lock", _Shield())


@cache
def _source_digest() -> str:
    """A digest of all the source that can end up inside a kernel."""
    runtime = Path(__file__).parent
    paths = [runtime / "jit.py", runtime / "arrays.py", *sorted(runtime.parent.glob("**/kernels/**/*.py"))]
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths if path.is_file())).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. The cache is beside the code or, if that is read-only, the user's.

    Numba notices a change only in the function's own file, though steps and constants of other files are compiled into
    it. It names cache files after the function, so the digest in the name keeps an older kernel from being loaded.
    """
    function.__qualname__ += f"_{_source_digest()}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither place can be written
        return cast(Function, numba.njit(**_OPTIONS)(function))


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It may not allocate, and in return pays no reference counting."""
    return cast(Function, numba.njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A step for the body of a hot loop, which LLVM would find too large to inline."""
    return cast(Function, numba.njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation by the LLVM instructions it stands for."""
    return cast(Callable[..., Any], _intrinsic(function))
