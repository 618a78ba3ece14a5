"""A nightly job on SQLite, which holds the data, the ledger, the answer and the result."""

import csv
import sqlite3
from contextlib import closing
from pathlib import Path

import dbaudit

with closing(sqlite3.connect("shop.sqlite")) as con, Path("fixtures/sales.csv").open(encoding="utf-8") as sales:
    with con:  # the load and the job stand or fall together
        con.execute("CREATE TABLE sales (basket INTEGER, item TEXT, quantity INTEGER)")
        con.executemany("INSERT INTO sales VALUES (:basket, :item, :quantity)", csv.DictReader(sales))
        dbaudit.itemsets.outsource("sales", min_support=0.03, job="tonight", con=con)
    dbaudit.jobs.export("tonight", "outbox", con=con)

    dbaudit.save(dbaudit.answer("outbox"), con, "answer")  # the provider's step

    report = dbaudit.verify("tonight", "answer", min_confidence=0.5, con=con)  # raises AnswerRejected
    dbaudit.save(report.result, con, "flagged")
