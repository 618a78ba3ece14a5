"""The `dbaudit` process."""

import gc
import io
import logging
import sys


class _Unneeded:
    """Arrow and Numba import pandas and SciPy just to see whether they are there, which would double a short run."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("pandas", "scipy") and "pyspark" not in sys.modules:  # which does need pandas
            raise ModuleNotFoundError(f"the dbaudit command does not load {name}", name=name)


def main() -> None:
    sys.meta_path.insert(0, _Unneeded())
    gc.set_threshold(1_000_000)  # or the collector would scan the modules again and again as they load
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="dbaudit: %(message)s")
    logging.getLogger("dbaudit").setLevel(logging.INFO)
    from dbaudit.cli.main import run

    try:
        run()
    finally:
        gc.freeze()  # nor need it scan them on the way out


if __name__ == "__main__":
    main()
