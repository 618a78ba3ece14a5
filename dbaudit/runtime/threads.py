"""Runs GIL-free kernels on plain threads.

Numba's own `parallel=True` is avoided: its fallback threading layer kills the process on concurrent calls.
"""

import os
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import TypeVar
from weakref import WeakValueDictionary

from dbaudit import progress
from dbaudit.runtime import interrupts
from dbaudit.runtime.arrays import Ints

Task = TypeVar("Task")
Result = TypeVar("Result")


_most: ContextVar[int | None] = ContextVar("most", default=None)
_locks: WeakValueDictionary[Hashable, AbstractContextManager[object]] = WeakValueDictionary()
_naming = threading.Lock()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count() -> int:
    return min(_most.get() or cores(), cores())


def unlimited() -> bool:
    """Whether a library may use its own pool, which has a thread for every core."""
    return count() == cores()


@contextmanager
def limit(most: int | None) -> Iterator[None]:
    """Use at most so many threads for work started inside this block. None changes nothing."""
    token = _most.set(most or _most.get())
    try:
        yield
    finally:
        _most.reset(token)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), thread_name_prefix="dbaudit")


def lock(name: Hashable) -> AbstractContextManager[object]:
    """The process's lock of that name. A thread that holds it may take it again."""
    with _naming:
        return _locks.setdefault(name, threading.RLock())


def after_fork(renew: Callable[[], None]) -> Callable[[], None]:
    """Have a function called in every forked child."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=renew)
    return renew


@after_fork
def _start_afresh() -> None:
    """A child has none of its parent's other threads, so they would never take a task or release a lock."""
    global _naming
    _naming = threading.Lock()
    _locks.clear()
    _pool.cache_clear()


def run(
    work: Callable[[Task], Result], tasks: Sequence[Task], label: str = "", stop: Ints | None = None
) -> list[Result]:
    """`[work(task) for task in tasks]` on all the threads allowed. An error or Ctrl-C ends it after the running tasks.

    Tasks that may be long watch the flag `stop[0]`, which is then set.
    """
    results: dict[int, Result] = {}
    waiting = list(reversed(range(len(tasks))))
    halted: list[bool] = []

    def drain(report: bool) -> None:
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                results[index] = work(tasks[index])
                if report:
                    progress.advance(label, len(results), len(tasks))
        finally:
            waiting.clear()

    def halt() -> None:
        halted.append(True)
        waiting.clear()
        if stop is not None:
            stop[0] = 1

    workers = []
    try:
        with interrupts.heeded(halt):
            # The caller works too, so a small job waits for no thread to wake, unless it must stay free for Ctrl-C.
            for _ in range(min(count(), len(tasks)) - (stop is None)):
                workers.append(_pool().submit(drain, False))
            if stop is None:
                drain(bool(label))
            else:
                while wait(workers, 0.1).not_done:
                    if label:
                        progress.advance(label, min(len(results), len(tasks) - 1), len(tasks))
    except BaseException:
        halt()
        raise
    finally:
        for worker in workers:
            if not worker.cancel():
                worker.result()
    if halted:
        raise KeyboardInterrupt
    if label:
        progress.advance(label, len(tasks), len(tasks))
    return [results[index] for index in range(len(tasks))]


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Cut `range(total)` into (start, stop) pieces of at most `size`."""
    return list(pairwise([*range(0, total, max(size, 1)), total]))
