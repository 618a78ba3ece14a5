"""How near `outliers suggest` comes to its target, by mining each pair that it gives."""

import dbaudit
from bench.harness import best_time, header, row
from bench.outlier_jobs import jobs

header("Table", "Seconds", "Outliers at each pair, for a target of 200")
for name, table, *_ in jobs(()):
    seconds, pairs = best_time(lambda table=table: dbaudit.outliers.suggest(table, target=200), 3)
    found = (len(dbaudit.outliers.mine(table, p=pair["p"], d=pair["d"])) for pair in pairs.to_pylist())
    row(name, seconds, ", ".join(map(str, found)))
