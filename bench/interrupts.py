"""How long a busy command takes to end after Ctrl-C."""

import contextlib
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import dbaudit
from bench import shapes
from bench.harness import header, row
from bench.interfaces import BIN
from bench.outlier_jobs import mixture

COLUMNS = [f"x{j}" for j in range(32)]
SQL = f"CREATE VIEW t AS FROM 'p.parquet'; FROM dbaudit_outliers('t', 'id', {COLUMNS}, 0.5, 25)"
HIDE = "--sensitive s.txt --min-support 0.004 --min-confidence 0.1 --steps 99000000000 -o out.parquet"
COMMANDS = {
    "outliers mine": ["outliers", "mine", "p.parquet", "--p", "0.5", "--d", "25", "-o", "out.parquet"],
    "itemsets mine": ["itemsets", "mine", "b.parquet", "--min-count", "3", "--kind", "maximal", "-o", "out.parquet"],
    "rules hide": f"rules hide b.parquet {HIDE}".split(),
    "shell": ["shell", "-c", SQL],
}


def wait_after(words, seconds):
    with subprocess.Popen([BIN / "dbaudit", *words], stdout=subprocess.DEVNULL) as process:
        time.sleep(seconds)
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
        return f"{time.perf_counter() - start:.2f} (status {process.wait()})"


def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or a background run would pass on its deafness
    header("Command", "Ctrl-C at 3 s", "at 5 s")
    with tempfile.TemporaryDirectory() as place, contextlib.chdir(place):
        dbaudit.save(mixture(1_000_000, 32), "p.parquet")
        dbaudit.save(shapes.sales(1_000_000), "b.parquet")
        Path("s.txt").write_text("* => 0\n* => 1")
        for name, words in COMMANDS.items():
            row(name, wait_after(words, 3), wait_after(words, 5))


if __name__ == "__main__":
    main()
