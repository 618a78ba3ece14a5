"""Itemset and rule mining beside their peers, from an Arrow list column, with encoding included."""

import math
import multiprocessing
import statistics
import warnings

import dbaudit
from bench import itemset_peers as peers
from bench.basket_jobs import baskets, short
from bench.harness import best_time, header, reference, row, wanted

PATIENCE = 15  # seconds


def fastest(methods, *args):
    """The best time of any of a peer's algorithms. Each runs in a child process, which is stopped if it takes long."""
    times = [math.inf]
    for method in methods:
        receiver, sender = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(
            target=lambda method=method, sender=sender: sender.send(best_time(lambda: method(*args), budget=1.5)[0])
        )
        child.start()
        if receiver.poll(min(PATIENCE, 3 + 2 * min(times))):
            times.append(receiver.recv())
        child.kill()
        child.join()
    return min(times)


def itemsets(job):
    table, min_count = baskets(job["file"]), job["min_count"]
    ours, found = best_time(lambda: dbaudit.itemsets.mine(table, min_count=min_count))
    assert len(found) == job["itemsets"]
    checking, _ = best_time(lambda: dbaudit.itemsets.check(table, found, min_count=min_count))
    times = [fastest(methods, table, min_count) for methods in (peers.PYFIM, peers.RUSKET)]
    row(short(job["file"]), min_count, f"{len(found):,}", ours, *times, f"{min(times) / ours:.1f}x", checking / ours)
    return min(times) / ours


def rules(job):
    table, min_count, confidence = baskets(job["file"]), job["min_count"], job["min_confidence"]
    ours, found = best_time(lambda: dbaudit.rules.mine(table, min_count=min_count, min_confidence=confidence))
    assert len(found) == job["rules"]
    times = [fastest(methods, table, min_count, confidence) for methods in ([peers.mlxtend_rules], peers.RUSKET_RULES)]
    row(
        short(job["file"]),
        f"{min_count}, {confidence}",
        f"{len(found):,}",
        ours,
        *(f"{t:.3g} ({t / ours:.1f}x)" for t in times),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header("Baskets", "min_count", "Itemsets", "dbaudit (s)", "pyfim", "rusket", "Ratio", "check / mine")
    ratios = [itemsets(job) for job in reference("itemsets") if wanted(job["file"])]
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}x")
    header("Baskets", "min_count, confidence", "Rules", "dbaudit (s)", "mlxtend", "rusket")
    for job in reference("rules"):
        if wanted(job["file"]):
            rules(job)
