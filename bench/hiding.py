"""Side effects of hiding, against WSDA and a lower bound; and its time, against pyfim mining the same rules."""

import math
import tracemalloc
from fractions import Fraction

import fim
import numpy as np
import pyarrow as pa

import dbaudit
from bench.basket_jobs import baskets, short
from bench.harness import best_time, header, row, wanted
from bench.itemset_peers import python_lists

JOBS = [
    ("groceries.csv", 0.005, 0.3),
    ("retail.dat", 0.003, 0.5),
    ("mushroom.dat", 0.4, 0.7),
    ("chess.dat", 0.9, 0.95),
    ("T10I4D100K.dat", 0.004, 0.6),
]
SEEDS = range(5)


def secrets_of(rules, size, seed):
    return rules.take(np.random.default_rng(seed).choice(len(rules), size, replace=False))


def lower_bound(rules, secrets, baskets, support, confidence, margin):
    """Rules that any deletions must lose. Each has all of a secret's items, and either no more of them on its left,
    so that it is no stronger, or the secret cannot lose its confidence before those items turn infrequent."""
    min_count, lowered = (
        math.ceil(Fraction(str(support)) * baskets),
        Fraction(str(confidence)) * (1 - Fraction(str(margin))),
    )
    sides = [(set(rule["antecedent"]), {*rule["antecedent"], *rule["consequent"]}) for rule in rules.to_pylist()]
    doomed = set()
    for secret in secrets.to_pylist():
        left, whole = set(secret["antecedent"]), {*secret["antecedent"], *secret["consequent"]}
        infrequent = math.ceil(lowered * round(secret["count"] / secret["confidence"])) - 1 < min_count
        doomed |= {at for at, (a, w) in enumerate(sides) if w >= whole and (infrequent or a <= left)}
    return len(doomed) - len(secrets)


def side_effects(name, support, confidence, margin):
    table, thresholds = baskets(name), {"min_support": support, "min_confidence": confidence}
    rules, cells, totals = dbaudit.rules.mine(table, **thresholds), [], np.zeros(3)
    for size in (5, 20):
        pooled = np.zeros(3, np.int64)
        for seed in SEEDS:
            secrets = secrets_of(rules, size, seed)
            reports = [
                dbaudit.rules.hide(table, secrets, method=m, margin=margin, **thresholds).report
                for m in ("wsda", "anneal")
            ]
            harm = [report["lost_rules"] + report["ghost_rules"] for report in reports]
            bound = lower_bound(rules, secrets, len(table), support, confidence, margin)
            assert bound <= harm[1] <= harm[0]
            pooled += [*harm, bound]
        cells.append(f"{pooled[1]} / {pooled[0]} = {pooled[1] / pooled[0]:.2f}")
        totals += pooled
    row(
        f"{short(name)} {support}, {confidence}",
        margin,
        *cells,
        f"{totals[1] / totals[0]:.2f}",
        f"{totals[2] / totals[0]:.2f}",
    )


def speed(name, support, confidence):
    thresholds, one = {"min_support": support, "min_confidence": confidence}, baskets(name)
    secrets, lists = secrets_of(dbaudit.rules.mine(one, **thresholds), 20, 0), python_lists(one)
    mining, _ = best_time(lambda: fim.arules(lists, supp=100 * support, conf=100 * confidence, mode="o"))
    for method in ("wsda", "anneal"):
        cells = []
        for table in (one, pa.concat_tables([one] * 10)):

            def run(table=table, method=method):
                return dbaudit.rules.hide(table, secrets, method=method, **thresholds)

            run()  # compiles, if need be
            seconds, _ = best_time(run)
            tracemalloc.start()
            run()
            cells += [seconds, tracemalloc.get_traced_memory()[1] / 1e6]
            tracemalloc.stop()
        row(method, mining, cells[0], f"{cells[0] / mining:.1f}x", *cells[1:])


if __name__ == "__main__":
    header("Baskets, support, confidence", "Margin", "5 secrets", "20 secrets", "Pooled", "Lower bound")
    for margin in (0, 0.05):
        for job in JOBS:
            if wanted(f"{job[0]} margin={margin}."):
                side_effects(*job, margin)
    if wanted("speed"):
        header("Method", "pyfim (s)", "hide (s)", "Ratio", "Arrays (MB)", "10x baskets (s)", "10x baskets (MB)")
        speed(*JOBS[1])
