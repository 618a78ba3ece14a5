"""The `dbaudit` process."""

import atexit
import errno
import gc
import io
import logging
import os
import sys
from contextlib import suppress
from typing import Any, TextIO


class _Outlet(io.FileIO):
    """Drops what is written after the reader has gone, as `head` does. The command still ends with its own status."""

    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except OSError as error:
            if error.errno != errno.EPIPE and (sys.platform, error.errno) != ("win32", errno.EINVAL):
                raise
            return memoryview(content).nbytes


def _forgiving(stream: TextIO) -> TextIO:
    """The same stream, which fails neither on a character that it cannot encode nor on a closed pipe."""
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    if stream.isatty():
        stream.reconfigure(errors="backslashreplace")
        return stream
    outlet = io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False))
    prompt = stream.line_buffering or stream.write_through
    return io.TextIOWrapper(outlet, stream.encoding, "backslashreplace", line_buffering=prompt)


def _leave(statuses: list[int]) -> None:
    """End the process without taking the libraries apart, which takes time and saves nothing.

    Python calls this after its threads have ended and after every exit handler that was registered later. If the output
    cannot be written, Python is left to say so.
    """
    with suppress(OSError, ValueError):
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        if statuses:
            os._exit(statuses[0])


def main() -> None:
    statuses: list[int] = []  # the command's exit status, once it has one
    atexit.register(_leave, statuses)
    # NumPy and SciPy each start threads for OpenBLAS, which by default spin for a while on cores that have work to do.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    gc.set_threshold(1_000_000)  # or the collector would scan the modules again and again as they load
    sys.stdout, sys.stderr = _forgiving(sys.stdout), _forgiving(sys.stderr)
    logging.basicConfig(format="dbaudit: %(message)s")
    logging.getLogger("dbaudit").setLevel(logging.INFO)
    from dbaudit.cli.main import run

    try:
        run()
    except SystemExit as end:
        if isinstance(end.code, int):
            statuses.append(end.code)
        raise


if __name__ == "__main__":
    main()
