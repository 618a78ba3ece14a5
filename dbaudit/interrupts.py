"""Carries Ctrl-C to work on other threads.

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

_stops: dict[object, Callable[[], None]] = {}


@dataclass
class _Relay:
    """The program's own handler still decides: work stops only if that raises."""

    handler: Callable[[int, FrameType | None], Any]
    raised: BaseException | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            self.handler(number, frame)
        except BaseException as error:
            self.raised = error
            for stop in list(_stops.values()):
                stop()
            raise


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
    before = signal.getsignal(signal.SIGINT)
    with _listed(stop):
        if not callable(before) or threading.current_thread() is not threading.main_thread():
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
