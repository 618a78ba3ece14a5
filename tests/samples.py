"""Inputs and small conveniences that tests share."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import strategies as st

import dbaudit

ROOT = Path(__file__).parent.parent
READINGS = ROOT / "fixtures" / "readings.csv"
PAYMENTS = ROOT / "fixtures" / "payments.csv"
SALES = ROOT / "fixtures" / "sales.csv"
FILES = ROOT / "tests" / "files"


def table_of(points):
    points = np.asarray(points)
    columns = {f"x{j}": np.ascontiguousarray(points[:, j]) for j in range(points.shape[1])}
    return pa.table({"id": np.arange(1, len(points) + 1)} | columns)


def matrix_of(table, columns):
    return np.column_stack([table[name].to_numpy() for name in columns]).astype(np.float64)


def cloud(rows=4000, columns=3, seed=0):
    """Integer points with heavy tails; at p = 0.8 and d = 25, a few per cent are outliers."""
    return np.round(np.random.default_rng(seed).standard_t(5, (rows, columns)) * 7).astype(np.int64)


@st.composite
def outlier_cases(draw, sizes=(1, 2, 3, 7, 40, 300), widths=(1, 2, 3, 9)):
    """(points, p, d), rich in duplicates, ties, constant columns, large offsets and all-or-nothing results."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.sampled_from(sizes)), draw(st.sampled_from(widths))
    unit = draw(st.sampled_from([1, 1, 0.1, 1e-7, 1e5]))
    points = {
        "grid": lambda: rng.integers(0, 6, shape),
        "normal": lambda: rng.normal(size=shape) * 2,
        "tails": lambda: np.round(rng.standard_cauchy(shape)),
        "copies": lambda: rng.integers(0, 9, (5, shape[1]))[rng.geometric(0.6, shape[0]) % 5],
        "islands": lambda: rng.integers(0, 4, shape) + rng.integers(0, 2, (shape[0], 1)) * 10**9,
    }[draw(st.sampled_from(["grid", "normal", "tails", "copies", "islands"]))]() * unit
    if draw(st.booleans()):
        points[:, 0] = points[0, 0]
    points = points + draw(st.sampled_from([0, 0, 10**9]))
    d = draw(st.sampled_from([0.5, 1, 2, 3, 3**0.5, 5, 12, 1000])) * unit
    return points, draw(st.sampled_from([0.01, 0.07, 0.3, 0.5, 0.8, 0.9, 0.99, 0.9999])), float(d)


def baskets_of(lists, kind=None):
    return pa.table({"items": pa.array(lists, pa.list_(kind or pa.int64()))})


@st.composite
def basket_cases(draw, sizes=(1, 3, 25, 70, 300)):
    """(baskets, min_count): dense or sparse, with empty and equal baskets, repeated items and ever-present ones."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size, items = draw(st.sampled_from(sizes)), draw(st.sampled_from([1, 4, 9, 60, 200]))
    weights = rng.dirichlet(np.full(items, draw(st.sampled_from([0.3, 5.0]))))
    kinds = [rng.choice(items, rng.integers(0, 8), p=weights).tolist() for _ in range(draw(st.sampled_from([3, size])))]
    always = [items] * draw(st.integers(0, 1))
    return [kinds[rng.integers(len(kinds))] + always for _ in range(size)], draw(st.integers(1, max(min(size, 6), 1)))


def as_dict(itemsets):
    """A result as {items: count}; no itemset may be repeated."""
    found = {tuple(row["items"]): row["count"] for row in itemsets.select(["items", "count"]).to_pylist()}
    assert len(found) == len(itemsets)
    return found


def rule_set(rules):
    found = {(tuple(row["antecedent"]), tuple(row["consequent"])) for row in rules.to_pylist()}
    assert len(found) == len(rules)
    return found


def public(data, name):
    """The arguments that read a public file of baskets."""
    options = {
        "groceries.csv": {"format": "baskets"},
        "online_retail.csv.gz": {"basket": "InvoiceNo", "item": "StockCode"},
    }
    return {"source": data / name} | options.get(name, {})


def opened(folder):
    """The request and the data of a job folder."""
    return json.loads((Path(folder) / "request.json").read_text()), pq.read_table(Path(folder) / "data.parquet")


def report_of(audit, *args, **options):
    try:
        return audit(*args, **options)
    except dbaudit.AnswerRejected as rejection:
        return rejection.report


def totals(report):
    return {finding.code: finding.count for finding in report.findings}


def leftovers():
    return sorted(path.name for path in Path().iterdir())
