"""Timing, public data and Markdown tables, for every benchmark."""

import json
import os
import sys
import time
from pathlib import Path


def data_folder():
    if "DBAUDIT_DATA" not in os.environ:
        sys.exit("Set DBAUDIT_DATA to the folder of public data; see docs/performance.md.")
    return Path(os.environ["DBAUDIT_DATA"])


def reference(task):
    return json.loads((data_folder() / "reference.json").read_text())[task]


def wanted(name):
    """Arguments on the command line pick jobs by a part of their name."""
    return len(sys.argv) == 1 or any(word in name for word in sys.argv[1:])


def best_time(work, runs=7, budget=4.0):
    """The least time of up to `runs` calls, stopping once `budget` seconds are spent, and the last result."""
    times = []
    while len(times) < runs and sum(times) < budget:
        result = None
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
