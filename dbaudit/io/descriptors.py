"""Reading a file without taking a database's locks away.

Under POSIX, closing any descriptor of a file drops every lock that the process has on that file. If the caller has it
open as a database, other processes could then write to it too. So a descriptor is parked, and not closed, for as long
as anything else in the process has the same file open.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from io import BufferedReader
from pathlib import Path

from dbaudit.runtime import threads

Identity = tuple[int, int]  # a file's device and inode

_reading: set[int] = set()
_parked: dict[int, Identity] = {}
_inherited: dict[int, Identity] = {}


def _identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def _others() -> dict[int, Identity]:
    """The plain files that the rest of the process has open. Windows has no such list, and no such rule about locks."""
    found = {}
    with suppress(OSError):
        for descriptor in {int(entry.name) for entry in Path("/dev/fd").iterdir()} - _reading - _parked.keys():
            with suppress(OSError):  # it was closed after it was listed
                if stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
                    found[descriptor] = _identity(status)
    return found


@threads.after_fork
def _leave_parents() -> None:
    """A forked child shares each descriptor's position with its parent, and has no locks yet to lose."""
    while _parked:
        os.close(_parked.popitem()[0])
    _inherited.update(_others())


def steady() -> AbstractContextManager[object]:
    """No descriptor is closed here during this block, so a database that is opened in it keeps its locks."""
    return threads.lock("descriptors")


def _holders(path: Path) -> dict[int, Identity]:
    try:
        wanted = _identity(path.stat())
    except OSError:
        return {}
    with steady():
        return {descriptor: identity for descriptor, identity in _others().items() if identity == wanted}


def is_held(path: Path) -> bool:
    """Whether this process has the file open, other than through `opened`."""
    return bool(_holders(path))


def is_inherited(path: Path) -> bool:
    """Whether the file has been open since before this process was forked. Its locks then belong to the parent."""
    return bool(_holders(path).items() & _inherited.items())


def lock_again(path: Path) -> None:
    """Lock a held file as DuckDB does: the whole of it, and exclusively if it is open for writing."""
    if holders := _holders(path):
        import fcntl

        writers = [each for each in holders if fcntl.fcntl(each, fcntl.F_GETFL) & os.O_RDWR]
        fcntl.lockf((writers or list(holders))[0], (fcntl.LOCK_EX if writers else fcntl.LOCK_SH) | fcntl.LOCK_NB)


def _take(path: Path) -> int:
    """A parked descriptor is used again, or a long-lived connection would make them pile up."""
    wanted = _identity(path.stat())
    with steady():
        if (descriptor := next((each for each in _parked if _parked[each] == wanted), None)) is not None:
            del _parked[descriptor]
            _reading.add(descriptor)
            os.lseek(descriptor, 0, os.SEEK_SET)
            return descriptor
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))  # a pipe may wait here for its writer
    _reading.add(descriptor)
    return descriptor


def _give_back(descriptor: int) -> None:
    with steady():
        _parked[descriptor] = _identity(os.fstat(descriptor))
        _reading.discard(descriptor)
        held = set(_others().values())
        for each in [each for each, identity in _parked.items() if identity not in held]:
            del _parked[each]
            os.close(each)


@contextmanager
def opened(path: Path) -> Iterator[BufferedReader]:
    """The file, for reading bytes from its start."""
    descriptor = _take(path)
    try:
        with open(descriptor, "rb", closefd=False) as file:
            yield file
    finally:
        _give_back(descriptor)
