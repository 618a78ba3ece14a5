"""Timing, public data and Markdown tables, for every benchmark."""

import gc
import json
import os
import re
import select
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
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
    """Run a command to its end, and return the peak MB of it and its children together, sampled every 20 ms."""
    import psutil

    peak = 0
    with tempfile.TemporaryFile() as errors:
        process = psutil.Popen(list(map(str, words)), stdout=subprocess.DEVNULL, stderr=errors)
        ended = os.pidfd_open(process.pid)
        while not select.select([ended], [], [], 0.02)[0]:
            with suppress(psutil.Error, OSError, TypeError):
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
                # Until it starts its own program, a child shares its parent's memory.
                others = [x for x in map(psutil.Process, map(int, children)) if x.cmdline() != process.cmdline()]
                together = sum(each.memory_info().rss for each in [process, *others])
                peak = max(peak, together / 1e6, _high_water(process.pid))
        os.close(ended)
        if process.wait():
            errors.seek(0)
            raise RuntimeError(errors.read().decode())
    return Peak(peak)


def _high_water(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1.024e-3


class Peak(float):
    """The memory of another process."""


def measured(work):
    """The seconds that one call takes, and the peak resident MB of the process that does the work. Linux only."""
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    return seconds, float(result) if isinstance(result, Peak) else _high_water("self")


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
