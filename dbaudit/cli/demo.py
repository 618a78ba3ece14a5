"""`dbaudit demo`: real round trips on generated data, in a temporary folder."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import dbaudit
from dbaudit.ledger import job_folder
from dbaudit.outliers import answering
from dbaudit.outliers.plans import OutlierRequest
from dbaudit.report.terminal import say


def _readings() -> pa.Table:
    rng = np.random.default_rng(7)
    values = np.round(rng.standard_t(6, (3, 20_000)) * [[2], [3], [2]] + [[21], [55], [1013]])
    return pa.table(dict(zip(["id", "celsius", "humidity", "hpa"], [np.arange(1, 20_001), *values], strict=True)))


def _outlier_providers(folder: Path, real_outlier: str) -> Iterator[tuple[str, pa.Table]]:
    request = job_folder.as_request(job_folder.request_in(folder), OutlierRequest)
    sent = pq.read_table(folder / "data.parquet")
    assert request.d and request.min_far
    honest = dbaudit.answer(folder).select(["tag"])
    yield "An honest provider", honest
    yield "One who knows the decoys and hides one real outlier", honest.filter(pc.field("tag") != real_outlier)
    ordinary = sent.filter(~pc.field("tag").isin(honest["tag"])).select(["tag"])
    yield "One who adds an ordinary row", pa.concat_tables([honest, ordinary[:1]])
    half = request.but(min_far=request.min_far // 2, rows=len(sent) // 2)
    yield "One who mines half the table", answering.answer(half, sent[: len(sent) // 2]).select(["tag"])
    careless = answering.answer(request.but(d=request.d - 1e-6), sent).select(["tag"])
    if careless != honest:  # it depends on the decoys whether a tie decides any row
        yield "One who counts ties as far", careless
    values = sent.filter(pc.field("tag").isin(honest["tag"]))
    changed = values["celsius"].to_numpy() + (np.arange(len(values)) == 0)
    yield "One who changes a value", values.set_column(1, "celsius", [changed])


def _rows(table: pa.Table) -> list[str]:
    return sorted(map(str, table.to_pylist()))


def _try(job: str, ledger: Path, providers: Iterator[tuple[str, pa.Table]], expected: pa.Table) -> None:
    for number, (who, answer) in enumerate(providers):
        try:
            report = dbaudit.verify(job, answer, db=ledger)
        except dbaudit.AnswerRejected as rejection:
            report = rejection.report
        say(f"{who}: {report.verdict}", 2, "green" if report.accepted else "red")
        for finding in report.findings:
            say(f"{finding.code}: {finding.count:,}", 4)
        say(report.proved if report.accepted else report.findings[0].cause or report.findings[0].message + ".", 4)
        if report.accepted != (number == 0) or (report.accepted and _rows(report.result) != _rows(expected)):
            raise dbaudit.UnfinishedError("the demo got a wrong verdict or result; this installation is faulty")


def _outliers(place: Path) -> None:
    readings, folder, ledger = _readings(), place / "readings", place / "audits.duckdb"
    expected = dbaudit.outliers.mine(readings, p=0.9, d=9)
    job = dbaudit.outliers.outsource(readings, p=0.9, d=9, all_columns=True, job="readings", output=folder, db=ledger)
    decoys = job["far_decoys"] + job["near_decoys"]
    say(
        f"Outliers: {job['rows']:,} readings, of which {len(expected)} stand out, go out with {decoys} decoys.",
        0,
        "bold",
    )
    real = pq.read_table(folder / "data.parquet").join(expected[:1], job["columns"], join_type="left semi")
    _try("readings", ledger, _outlier_providers(folder, real["tag"][0].as_py()), expected)


def _sales() -> pa.Table:
    rng = np.random.default_rng(7)
    liking = rng.dirichlet(np.full(60, 0.1), 12)  # twelve kinds of customer
    chosen = [rng.choice(60, rng.integers(1, 7), p=liking[rng.integers(12)]) for _ in range(5000)]
    return pa.table({"items": [[f"product {item}" for item in basket] for basket in chosen]})


def _itemset_providers(folder: Path) -> Iterator[tuple[str, pa.Table]]:
    honest = dbaudit.answer(folder)
    yield "An honest provider", honest
    yield "One who drops an itemset", honest[1:]
    yield "One who stops at pairs", honest.filter(pc.less_equal(pc.list_value_length(honest["items"]), 2))
    counts = honest["count"].to_numpy() + (np.arange(len(honest)) == 0)
    yield "One who miscounts by one", honest.set_column(1, "count", [counts])


def _itemsets(place: Path) -> None:
    sales, folder, ledger = _sales(), place / "sales", place / "audits.duckdb"
    expected = dbaudit.itemsets.mine(sales, min_support=0.01)
    job = dbaudit.itemsets.outsource(sales, min_support=0.01, job="sales", output=folder, db=ledger)
    sizes = f"{job['baskets']:,} baskets with {len(expected)} frequent itemsets"
    say(f"Itemsets: {sizes} go out masked, among {job['fake_baskets']:,} fake ones.", 0, "bold")
    _try("sales", ledger, _itemset_providers(folder), expected)


def play() -> None:
    with tempfile.TemporaryDirectory() as place:
        _outliers(Path(place))
        _itemsets(Path(place))
