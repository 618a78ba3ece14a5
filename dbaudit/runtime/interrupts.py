"""Carries Ctrl-C to work on other threads, and keeps it out of code that it would break.

Python raises KeyboardInterrupt on the main thread alone. DuckDB then gives up the query, but first waits for its
workers without telling them to stop, and one of those may be inside a kernel. So they are told from the signal handler.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any

Handler = Callable[[int, FrameType | None], Any]

_stops: dict[object, Callable[[], None]] = {}


@dataclass
class _Relay:
    """The program's own handler still decides: work stops only if that raises."""

    handler: Handler
    raised: BaseException | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            self.handler(number, frame)
        except BaseException as error:
            self.raised = error
            for stop in list(_stops.values()):
                stop()
            raise


def _own_handler() -> Handler | None:
    """The handler of Ctrl-C, if there is one that this thread may replace."""
    handler = signal.getsignal(signal.SIGINT)
    return handler if callable(handler) and threading.current_thread() is threading.main_thread() else None


@contextmanager
def _listed(stop: Callable[[], None]) -> Iterator[None]:
    key = object()
    try:
        _stops[key] = stop
        yield
    finally:
        _stops.pop(key, None)


@contextmanager
def relayed(stop: Callable[[], None]) -> Iterator[None]:
    """Around a wait for DuckDB. If this is the main thread, Ctrl-C calls `stop`, and that of every other block."""
    with _listed(stop):
        if (before := _own_handler()) is None:
            yield
            return
        relay = _Relay(before.handler if isinstance(before, _Relay) else before)
        try:
            signal.signal(signal.SIGINT, relay)
            yield
        except Exception:
            if relay.raised:  # DuckDB words it as one of many errors, by where it was at the time
                raise relay.raised from None
            raise
        finally:
            signal.signal(signal.SIGINT, before)


@contextmanager
def heeded(stop: Callable[[], None]) -> Iterator[None]:
    """Around kernels. They do not start while the main thread has yet to leave the block in which Ctrl-C came."""
    with _listed(stop):
        if isinstance(relay := signal.getsignal(signal.SIGINT), _Relay) and relay.raised:
            raise KeyboardInterrupt
        yield


@contextmanager
def deferred() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends, unless it comes twice."""
    before, held = _own_handler(), []
    if before is None:
        yield
        return

    def hold(number: int, frame: FrameType | None) -> None:
        held.append(number)
        if len(held) > 1:
            before(number, frame)

    try:
        signal.signal(signal.SIGINT, hold)
        yield
    finally:
        signal.signal(signal.SIGINT, before)
        if len(held) == 1:
            before(signal.SIGINT, None)
