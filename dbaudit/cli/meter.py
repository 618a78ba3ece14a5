"""A progress bar on stderr, for work that turns out to be long. Silent when stderr is not a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dbaudit import progress

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE = 0.5  # seconds before a bar appears


class _Meter:
    def __init__(self) -> None:
        self._started: float | None = None
        self._bar: Progress | None = None

    def __call__(self, label: str, done: int, total: int) -> None:
        self._started = self._started or time.monotonic()
        if done >= total:
            self.close()
        elif self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        elif time.monotonic() - self._started > _PATIENCE:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bar.add_task(label, total=total, completed=done)
            self._bar.start()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        self._started = self._bar = None


@contextmanager
def metered() -> Iterator[None]:
    meter = _Meter()
    try:
        with progress.listen(meter if sys.stderr.isatty() else lambda *_: None):
            yield
    finally:
        meter.close()
