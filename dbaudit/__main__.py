"""The `dbaudit` process."""

import errno
import gc
import io
import logging
import sys
from typing import Any, TextIO


class _Unneeded:
    """Arrow and Numba import pandas and SciPy just to see whether they are there, which would double a short run."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("pandas", "scipy") and "pyspark" not in sys.modules:  # which does need pandas
            raise ModuleNotFoundError(f"the dbaudit command does not load {name}", name=name)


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


def main() -> None:
    sys.meta_path.insert(0, _Unneeded())
    gc.set_threshold(1_000_000)  # or the collector would scan the modules again and again as they load
    sys.stdout, sys.stderr = _forgiving(sys.stdout), _forgiving(sys.stderr)
    logging.basicConfig(format="dbaudit: %(message)s")
    logging.getLogger("dbaudit").setLevel(logging.INFO)
    from dbaudit.cli.main import run

    try:
        run()
    finally:
        gc.freeze()  # nor need it scan them on the way out


if __name__ == "__main__":
    main()
