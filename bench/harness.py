"""Timing, public data and Markdown tables, for every benchmark."""

import gc
import json
import os
import re
import subprocess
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


def spawn(*words):
    """Run a command to its end, and return its peak memory in MB. A small process starts it, since a child's peak
    begins at its parent's."""
    code = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run([sys.executable, "-Sc", code, *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.partition("Traceback")[0] or done.stderr)
    return Peak(int(done.stdout) * 1.024e-3)


class Peak(float):
    """The memory of another process."""


def measured(work):
    """The seconds that one call takes, and the peak resident MB of the process that does the work. Linux only."""
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    own = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1.024e-3
    return seconds, float(result) if isinstance(result, Peak) else own


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
