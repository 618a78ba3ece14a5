"""What masking costs the provider and the owner, and how much of it a knowing provider can undo."""

import itertools
import tempfile

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import dbaudit
from bench.basket_jobs import baskets, short
from bench.harness import best_time, header, row, wanted

JOBS = [("groceries.csv", 10), ("retail.dat", 70), ("T10I4D100K.dat", 250)]
SCHEMES = ["one-to-one", "one-to-n", "padded"]
KEYS = 3  # jobs for each row, each with a key of its own


def measure(table, min_count, scheme):
    with tempfile.TemporaryDirectory() as place:
        con = duckdb.connect()
        summary = dbaudit.itemsets.outsource(
            table, min_count=min_count, scheme=scheme, job="job", output=place, con=con
        )
        growth = len(dbaudit.answer(place)) / len(dbaudit.itemsets.mine(table, min_count=min_count))
        sent = len(pc.list_flatten(pq.read_table(f"{place}/data.parquet")["items"]))
    shares = []
    for noise in (0, 0.1):
        *by_items, by_pairs = (
            attack["top"] for attack in dbaudit.itemsets.exposure("job", noise=noise, con=con)["attacks"]
        )
        shares += [max(by_items), max(*by_items, by_pairs)]
    return sent / len(pc.list_flatten(table["items"])), 1 + summary["fake_baskets"] / len(table), growth, *shares


def owner(scheme):
    table, names = pa.concat_tables([baskets("T10I4D100K.dat")] * 5), itertools.count()
    with tempfile.TemporaryDirectory() as place:

        def outsource():
            name = str(next(names))
            where = {"output": f"{place}/{name}", "db": f"{place}/ledger.duckdb"}
            return dbaudit.itemsets.outsource(table, min_count=1250, scheme=scheme, job=name, **where)

        masking, job = best_time(outsource)
        mining, answer = best_time(lambda: dbaudit.answer(job["folder"]))
        verifying, _ = best_time(lambda: dbaudit.verify(job["job"], answer, db=f"{place}/ledger.duckdb"))
    row(scheme, masking, verifying, mining)


if __name__ == "__main__":
    if wanted("growth"):
        header(
            "Baskets",
            "Scheme",
            "Items sent",
            "Baskets sent",
            "Answer",
            "Items known",
            "Pairs too",
            "Items, 10% noise",
            "Pairs too, 10% noise",
        )
        for (name, min_count), scheme in itertools.product(JOBS, SCHEMES):
            means = [
                sum(each) / KEYS
                for each in zip(*(measure(baskets(name), min_count, scheme) for _ in range(KEYS)), strict=True)
            ]
            row(
                f"{short(name)}, {min_count}",
                scheme,
                *(f"{x:.2f}x" for x in means[:3]),
                *(f"{x:.0%}" for x in means[3:]),
            )
    if wanted("owner"):
        header("Scheme", "outsource (s)", "verify (s)", "answer (s)")
        for scheme in SCHEMES:
            owner(scheme)
