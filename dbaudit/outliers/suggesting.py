"""`outliers suggest`: pairs of p and d that give about as many outliers as someone can look at.

For each p, a small sample gives a first d that is a little too low. The outliers at that d are the only rows that can
be outliers at a higher one, so the search that follows counts few rows. Tables past a million rows are sampled.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit import thresholds
from dbaudit.calls.public import public
from dbaudit.choices import DecimalMark, Engine, Metric, Nulls, Scale
from dbaudit.errors import InputError
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.outliers import metrics, points
from dbaudit.outliers.definitions import LARGEST, Top
from dbaudit.outliers.kernels.index import Index
from dbaudit.outliers.layout import Features, PointChoices
from dbaudit.outliers.sides import Reference
from dbaudit.runtime import engines
from dbaudit.runtime.arrays import Floats, Ints

_SHARES = ("0.9", "0.99", "0.999", "0.9999", "0.99999")
_PAIRS = 3
_NEIGHBOURS = (5, 10, 50)
_CELLS, _FEWEST_SAMPLED = 1 << 23, 60  # values to search in; outliers that a sample must still hold
_PROBES, _OTHERS = 600, 3000
_CLOSE, _TOLERABLE = 1.12, 1.5  # ratios to the target: the search ends within one, and a pair is shown within the other
_STEPS = 40

SCHEMA = pa.schema({"p": pa.float64(), "neighbours": pa.int64(), "d": pa.float64(), "outliers": pa.int64()})


@public("outliers suggest")
def suggest(
    source: Source,
    *,
    target: int,
    id: Names | None = None,
    row_numbers: bool = False,
    columns: Names | None = None,
    exclude: Names | None = None,
    features: Features | None = None,
    keep: Names | None = None,
    scale: Scale = "none",
    nulls: Nulls = "error",
    metric: Metric = "euclidean",
    categories: Names | None = None,
    by: Names | None = None,
    reference: Source = None,
    reference_table: str | None = None,
    reference_where: str | None = None,
    con: Connection | None = None,
    table: str | None = None,
    query: str | None = None,
    where: str | None = None,
    decimal: DecimalMark | None = None,
    no_header: bool | None = None,
    threads: int | None = None,
    engine: Engine | None = None,
    master: str | None = None,
    config: PathLike | None = None,
) -> pa.Table:
    """Rows of `p`, the same threshold as `neighbours`, `d`, and the `outliers` to expect; nearest the target first."""
    choices, others = PointChoices.of(locals()), Reference.of(locals())
    engines.require_embedded(source, "suggest")
    wanted = thresholds.positive(target, "--target")
    if metric == "euclidean" and not choices.by and not others:
        return pairs(points.read(source, choices, con).values, wanted)
    return _by_ranking(points.read(source, choices, con, others), wanted)


def _by_ranking(data: points.Points, target: int) -> pa.Table:
    """For a few numbers of neighbours, a d between the last score that is wanted and the next."""
    _require_under(target, data.size)
    found: list[dict[str, Any]] = []
    for neighbours in _NEIGHBOURS:
        scores = metrics.distances(data.metric, data.space.top(Top(neighbours, target + 1)).squares)
        scores = np.sort(scores[np.isfinite(scores)])[::-1]  # The rest are in groups too small to judge.
        if len(scores) > target and scores[0] > 0:
            low = scores[target]
            high = scores[scores > low][-1] if scores[0] > low else low * 1.1
            d = _short((low + high) / 2, low, high)
            found.append({"neighbours": neighbours, "d": d, "outliers": np.count_nonzero(scores > d)})
    return pa.Table.from_pylist(sorted(found, key=lambda pair: _miss(pair["outliers"], target)), SCHEMA)


def _require_under(target: int, rows: int) -> None:
    if target >= rows:
        raise InputError(f"--target must be under the number of rows, {rows:,}")


def pairs(values: Floats, target: int) -> pa.Table:
    rows, rng = len(values), np.random.default_rng(0)
    _require_under(target, rows)
    size = min(max(_CELLS // values.shape[1], rows * _FEWEST_SAMPLED // target), rows)
    sample = values if size == rows else values[np.sort(rng.choice(rows, size, replace=False))]
    probes, others = (sample[rng.choice(size, min(some, size), replace=False)] for some in (_PROBES, _OTHERS))
    distances = np.sort(_distances(probes.astype(np.float64), others.astype(np.float64)), axis=1)

    found: list[dict[str, Any]] = []
    usable = [share for share in map(Fraction, _SHARES) if (1 - share) * size >= 20] or [
        Fraction("0.5"),
        Fraction("0.9"),
    ]
    for share in reversed(usable):  # a low p is the slowest to count
        reach = distances[:, min(math.ceil((1 - share) * len(others)), len(others) - 1)]
        start = np.quantile(reach, max(1 - max(2 * target / rows, 0.01), 0)) or distances.max() / 100 or 1.0
        d, count = _search(sample, thresholds.at_least(share, size), float(start), target * size / rows)
        row = (float(share), rows - thresholds.at_least(share, rows) or None, d, round(count * rows / size))
        found.append(dict(zip(SCHEMA.names, row, strict=True)))
        if sum(_miss(pair["outliers"], target) <= _TOLERABLE for pair in found) == _PAIRS:
            break
    found.sort(key=lambda pair: _miss(pair["outliers"], target))
    return pa.Table.from_pylist([x for x in found if _miss(x["outliers"], target) <= _TOLERABLE] or found, SCHEMA)


def _distances(probes: Floats, others: Floats) -> Floats:
    """Rounded by the dot-product form, which is good enough for a start."""
    centre = np.median(others, axis=0)
    left, right = probes - centre, others - centre
    squared = (left**2).sum(1)[:, None] - 2 * left @ right.T + (right**2).sum(1)
    return np.asarray(np.sqrt(np.maximum(squared, 0)))


def _miss(count: float, target: float) -> float:
    return max(count / target, target / max(count, 0.1))


def _short(value: float, low: float, high: float) -> float:
    """The value with the fewest digits that leave it well inside the range."""
    room = min(value - low, high - value, value / 20) / 3
    return next((d for digits in range(1, 17) if abs((d := float(f"{value:.{digits}g}")) - value) <= room), value)


def _search(values: Floats, min_far: int, start: float, target: float) -> tuple[float, int]:
    """A d with about `target` outliers, and their exact number. That falls as d grows, much like a power of d."""
    counts: dict[float, int] = {}
    low, high, d = 0.0, math.inf, _short(start, 0, math.inf)
    suspects: Ints | None = None  # the outliers at `low`
    for step in range(_STEPS):
        outliers = Index(values, d, min_far).outliers(suspects)
        counts[d] = len(outliers)
        if len(outliers) >= target:
            low, suspects = d, outliers
        else:
            high = d
        clump = low and high < 1.2 * low and list(counts.values()).count(len(outliers)) > 2  # it leaves all at once
        if clump or _miss(len(outliers), target) <= _CLOSE or high < low * 1.0005 or (not low and step > 8):
            break
        if not low or high == math.inf:
            factor = max(_miss(len(outliers), target) ** (0.12 * 2**step), 1.03)
            guess = d * min(factor, 1e4) if low else d / min(factor, 8)
        else:
            place = math.log(counts[low] / target) / math.log(counts[low] / max(counts[high], 0.3 * min(target, 1)))
            guess = low * (high / low) ** min(max(place, 0.15), 0.85)
        d = min(max(_short(guess, low, high), 1 / LARGEST), LARGEST)
    return min(counts.items(), key=lambda tried: _miss(tried[1], target))
