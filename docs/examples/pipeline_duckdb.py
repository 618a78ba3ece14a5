"""A nightly job on DuckDB: load, outsource, and keep the result only if the answer is proved right."""

import duckdb

import dbaudit

with duckdb.connect("warehouse.duckdb") as con:
    con.begin()  # the load and the job stand or fall together
    con.execute("CREATE TABLE readings AS FROM 'fixtures/readings.csv'")
    dbaudit.outliers.outsource("readings", p=0.9, d=5, columns=["x", "y"], job="tonight", con=con)
    con.commit()
    dbaudit.jobs.export("tonight", "outbox", con=con)

    dbaudit.save(dbaudit.answer("outbox"), "inbox.parquet")  # the provider's step

    report = dbaudit.verify("tonight", "inbox.parquet", con=con)  # raises AnswerRejected, which stops the job
    dbaudit.save(report.result, con, "flagged")
