"""What auditing and outsourcing cost, beside mining and beside a plain signed copy."""

import tempfile
from pathlib import Path

import duckdb

import dbaudit
from bench.harness import best_time, header, row, wanted
from bench.outlier_jobs import jobs, mixture, radius

MIXTURES = (("1M x 8", 1_000_000, 8, 0.999), ("100k x 64", 100_000, 64, 0.99), ("1M x 8, p = 0.8", 1_000_000, 8, 0.8))


def audit(name, table, p, d):
    mining, found = best_time(lambda: dbaudit.outliers.mine(table, p=p, d=d), runs=15)
    checking, _ = best_time(lambda: dbaudit.outliers.check(table, found, p=p, d=d), runs=15)
    row(name, mining, checking, f"{mining / checking:.2f}x")


def outsourcing(table, p):
    d = radius(table, p)
    columns = table.column_names[1:]
    texts = f"concat_ws(',', {', '.join(columns)})"
    bits = " || ".join(f"{name}::BIT::BLOB" for name in columns)

    def copy(message):
        with tempfile.TemporaryDirectory() as place:
            signed = duckdb.from_arrow(table).select(f"sha256({message}) AS tag, {', '.join(columns)}")
            signed.to_parquet(f"{place}/copy.parquet")

    def outsource():
        with tempfile.TemporaryDirectory() as place:
            where = {"output": Path(place) / "job", "db": Path(place) / "ledger.duckdb"}
            dbaudit.outliers.outsource(table, p=p, d=d, all_columns=True, job="job", **where)

    copies = [best_time(lambda message=message: copy(message), budget=8)[0] for message in (texts, bits)]
    ours, _ = best_time(outsource, budget=15)
    row(f"1M x 8, p = {p}", ours, *(f"{seconds:.3g} ({ours / seconds:.1f}x)" for seconds in copies))


if __name__ == "__main__":
    header("Table", "mine (s)", "check, sampled (s)", "mine / check")
    for job in jobs(MIXTURES):
        audit(*job)
    if wanted("outsource"):
        header("Table", "outsource (s)", "Copy, sha256 of the text", "Copy, sha256 of the bits")
        outsourcing(mixture(1_000_000, 8), 0.999)
