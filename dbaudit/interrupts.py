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
    fired: bool = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            self.handler(number, frame)
        except BaseException:
            self.fired = True
            for stop in list(_stops.values()):
                stop()
            raise


@contextmanager
def calling(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` on Ctrl-C, if the main thread is in such a block too."""
    handler, key = signal.getsignal(signal.SIGINT), object()
    first = threading.current_thread() is threading.main_thread() and not isinstance(handler, _Relay)
    try:
        _stops[key] = stop
        if first and callable(handler):
            signal.signal(signal.SIGINT, _Relay(handler))
        yield
    finally:
        _stops.pop(key, None)
        if first and callable(handler):
            signal.signal(signal.SIGINT, handler)


def check() -> None:
    """Start nothing new while the main thread is still waiting to leave its block after Ctrl-C."""
    if isinstance(relay := signal.getsignal(signal.SIGINT), _Relay) and relay.fired:
        raise KeyboardInterrupt
