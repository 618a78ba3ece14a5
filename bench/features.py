"""Every feature through every interface at three sizes, and on awkward shapes: seconds, and peak memory.

Words on the command line keep the rows that have them all, as in `python -m bench.features outliers CLI`.
With `everything`, each shape goes through each interface.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
from pathlib import Path

import dbaudit
from bench import shapes
from bench.harness import header, measured, row
from bench.interfaces import CONFIDENCE, INTERFACES

SIZES = (2_000, 100_000, 1_000_000)
PATIENCE = 30  # seconds for a cell
FEATURES = {
    "outliers": ("mine", "check", "outsource", "verify"),
    "itemsets": ("mine", "check", "outsource", "verify", "exposure", "hide"),
}


def prepare(task, shape, size, interface):
    table, goal = (shapes.points if task == "outliers" else shapes.baskets)(shape, size)
    tables = {"t": table, "listed": getattr(dbaudit, task).mine(table, **goal)}
    if task == "itemsets":
        rules = dbaudit.rules.mine(table, min_confidence=0, max_length=2, **goal)
        rules = rules.sort_by([("confidence", "descending"), ("count", "descending")])
        strong = max(sum(value >= CONFIDENCE for value in rules["confidence"].to_pylist()), 1)
        tables["secrets"] = rules.take(list(range(0, strong, -(-strong // 10))))
    for name, content in tables.items():
        dbaudit.save(content, f"{name}.parquet")
        if interface != "CLI":
            dbaudit.save(content, "source.sqlite" if interface == "SQLite" else "source.duckdb", name)
    return goal, len(tables["listed"])


def work(place, task, goal, interface, features, pipe):
    """In a process of its own. A small run comes first, so that the kernels are loaded."""
    os.setsid()
    if interface not in ("CLI", "stock shell"):
        os.chdir(tempfile.mkdtemp(dir=place))
        warm = INTERFACES[interface](
            task, prepare(task, "clusters" if task == "outliers" else "shop", 1000, interface)[0]
        )
        for feature in ("mine", "check", "outsource", "answered", *FEATURES[task][3:]):
            warm[feature]()
    os.chdir(place)
    calls = INTERFACES[interface](task, goal)
    for feature in features:
        if feature == "verify":
            calls["answered"]()
        pipe.send("ready")
        try:
            pipe.send("{:.3g} / {:,.0f}".format(*measured(calls[feature])) if feature in calls else "none")
        except Exception as error:
            print(f"{feature}: {error}"[:300], file=sys.stderr)
            pipe.send("refused")


def cells(task, shape, size, interface):
    context, found = multiprocessing.get_context("spawn"), {}
    with tempfile.TemporaryDirectory() as place:
        os.chdir(place)
        goal, count = prepare(task, shape, size, interface)
        while left := [feature for feature in FEATURES[task] if feature not in found]:
            ours, theirs = context.Pipe()
            worker = context.Process(target=work, args=(place, task, goal, interface, left, theirs))
            worker.start()
            theirs.close()
            for feature in left:
                ours.recv()
                found[feature] = ours.recv() if ours.poll(PATIENCE) else f"over {PATIENCE} s"
                if not found[feature][0].isdigit() and found[feature] != "none":
                    found |= dict.fromkeys(("verify", "exposure") * (feature == "outsource"), "no job")
                    break
            os.killpg(worker.pid, signal.SIGKILL)
            worker.join()
        os.chdir(Path(place).parent)
    return [f"{count:,}", *(found[feature] for feature in FEATURES[task])]


def main():
    words = set(sys.argv[1:]) - {"everything"}
    for task, known in (("outliers", shapes.POINTS), ("itemsets", shapes.BASKETS)):
        header(task.capitalize(), "Interface", "Size", "Result", *FEATURES[task])
        for at, shape in enumerate(known):
            broad = at == 0 or "everything" in sys.argv
            for interface in INTERFACES if broad else ["Python"]:
                slow = False
                for size in SIZES[not broad :]:
                    if all(word in f"{task} {shape} {interface} ={size}=" for word in words) and not slow:
                        found = cells(task, shape, size, interface)
                        row(shape, interface, f"{size:,}", *found)
                        slow = interface == "stock shell" and size > SIZES[0]


if __name__ == "__main__":
    main()
