"""The experiments of the AUDIO paper (Liu et al.), on Letter and the first 100,000 rows of KDD Cup 1999."""

import itertools
import tempfile

import duckdb
import numpy as np
import pyarrow.parquet as pq

import dbaudit
from bench.harness import best_time, data_folder, header, reference, row

TRIALS = 2000
SETTINGS = [(0.75, 0.25), (0.85, 0.15), (0.95, 0.05), (0.99, 0.01)]  # confidence, tolerance


def detection(con, tags, right, decoy, pool, size, rng):
    """How often level decoys rejects the right answer with `size` random rows of `pool` mislabelled.

    It rejects exactly when a decoy is among them. That is counted directly, and `verify` confirms the first trials.
    """
    caught = 0
    for trial in range(TRIALS):
        flipped = rng.choice(pool, size, replace=False)
        caught += (hit := decoy[flipped].any())
        if trial < 3:
            claimed = right.copy()
            claimed[flipped] ^= True
            try:
                rejected = not dbaudit.verify("job", tags.filter(claimed), con=con, level="decoys").accepted
            except dbaudit.AnswerRejected:
                rejected = True
            assert rejected == hit
    return f"{caught / TRIALS:.1%}"


def experiment(job, confidence, tolerance, place):
    table, con, names = pq.read_table(data_folder() / job["file"]), duckdb.connect(), itertools.count()
    task = {"p": job["p"], "d": job["d"]}
    sizes = {"all_columns": True, "confidence": confidence, "tolerance": tolerance}
    summary = dbaudit.outliers.outsource(table, job="job", output=place, con=con, **task, **sizes)
    preparing, _ = best_time(
        lambda: dbaudit.outliers.outsource(table, job=str(next(names)), con=duckdb.connect(), **task, **sizes), runs=3
    )

    answer, sent = dbaudit.answer(place), pq.read_table(f"{place}/data.parquet")
    decoys = con.sql("SELECT tag::VARCHAR FROM dbaudit_rows WHERE kind <> 'real'").to_arrow_table()[0]
    tags = sent.select(["tag"])
    right, decoy = (np.isin(sent["tag"].to_numpy(), some.to_numpy()) for some in (answer["tag"], decoys))
    outliers, others, rng = np.flatnonzero(right), np.flatnonzero(~right), np.random.default_rng(0)
    errors = [
        (outliers, round(tolerance * len(outliers))),
        (others, round(tolerance * len(others))),
        (others, round(tolerance / (1 - tolerance) * len(outliers))),
    ]
    rates = [detection(con, tags, right, decoy, pool, size, rng) for pool, size in errors]

    verifying = [
        best_time(lambda level=level: dbaudit.verify("job", answer, con=con, level=level), runs=3)[0]
        for level in ("decoys", "sampled")
    ]
    examined = np.count_nonzero(~answer["strict"].to_numpy() & ~np.isin(answer["tag"].to_numpy(), decoys.to_numpy()))
    plain, _ = best_time(lambda: dbaudit.outliers.mine(table, **task), runs=30)
    as_sent, share = sent.set_column(0, "id", [np.arange(len(sent))]), f"{summary['min_far']}/{len(sent)}"
    padded, _ = best_time(lambda: dbaudit.outliers.mine(as_sent, p=share, d=job["d"]), runs=30)
    name = job["file"].removesuffix(".parquet")
    cells = [summary["far_decoys"], *rates, preparing, *verifying, examined, f"{padded / plain - 1:+.0%}"]
    row(name, f"{confidence}, {tolerance}", *cells)


if __name__ == "__main__":
    header(
        "Table", "Confidence, tolerance", "Decoys of a kind", "Dropped", "Mislabelled", "Imprecise", "Prepare (s)",
        "Verify, decoys (s)", "Verify, sampled (s)", "Rows examined", "Provider overhead",
    )  # fmt: skip
    for job, setting in itertools.product(reference("outliers")[:2], SETTINGS):
        with tempfile.TemporaryDirectory() as place:
            experiment(job, *setting, place)
