"""Each metric as a Euclidean distance between other coordinates, so that one set of kernels serves them all.

Under cosine, rows are scaled to length 1. Under haversine, they are points on a sphere the size of the Earth. Either
way the straight line between two rows, their *chord*, grows with their distance in the metric.
"""

import re
from collections.abc import Callable

import numpy as np

from dbaudit.choices import Metric
from dbaudit.errors import InputError
from dbaudit.outliers.kernels.distances import Points
from dbaudit.runtime import threads
from dbaudit.runtime.arrays import Floats

EARTH_RADIUS = 6371.0  # kilometres

_GREATEST = {"cosine": 2.0, "haversine": np.pi * EARTH_RADIUS}


def chord(metric: Metric, d: float) -> float:
    """It is longer by a hair, so that rounding the coordinates cannot make a row at exactly `d` far."""
    if metric == "euclidean":
        return d
    if not 0 < d <= _GREATEST[metric]:
        raise InputError(f"--d must be above 0 and at most {_GREATEST[metric]:,.0f} for the metric {metric}, not {d!r}")
    length = np.sqrt(2 * d) if metric == "cosine" else 2 * EARTH_RADIUS * np.sin(d / (2 * EARTH_RADIUS))
    return float(length * (1 + 1e-12))


def distances(metric: Metric, squared_chords: Floats) -> Floats:
    if metric == "cosine":
        return squared_chords / 2
    chords = np.sqrt(squared_chords)
    return chords if metric == "euclidean" else 2 * EARTH_RADIUS * np.arcsin(np.minimum(chords / (2 * EARTH_RADIUS), 1))


def least_rounding(metric: Metric, is_float32: bool, chords: Floats) -> Floats:
    """How far off, relatively, another program may be by working in the metric's own terms.

    Programs take the Earth's radius as 6371 or 6371.009 km, and angles in float32 are good to about 4 metres.
    """
    if metric != "haversine":
        return np.zeros(len(chords))
    return np.minimum(2e-6 + 0.004 * is_float32 / np.maximum(chords, 1e-9), 1e-2)


def sums_in_float32(metric: Metric, is_float32: bool) -> bool:
    """Whether another program may sum the products of the coordinates in float32. Points on the Earth are float64."""
    return is_float32 and metric != "haversine"


def placed(metric: Metric, values: Points, names: list[str], row_name: Callable[[int], str]) -> Points:
    """The coordinates of some rows, whose `values` may be used up."""
    if metric == "haversine":
        return _on_the_earth(values, names, row_name)
    if metric == "cosine":
        spans = threads.spans(len(values), (1 << 17) // values.shape[1] + 1)
        zeros = np.concatenate([[], *threads.run(lambda span: span[0] + _to_length_one(values[slice(*span)]), spans)])
        if len(zeros):
            raise InputError(f"{row_name(int(zeros[0]))} is all zeros, so it has no direction and no cosine distance")
    return values


def _to_length_one(rows: Points) -> Points:
    """Scale the rows in place, and return the places of those that are all zeros."""
    wide = rows.astype(np.float64)
    if rows.dtype == np.float64:  # The squares of tiny values would vanish.
        wide /= np.maximum(np.abs(wide).max(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    lengths = np.sqrt(np.einsum("ij,ij->i", wide, wide))
    np.divide(wide, np.where(lengths > 0, lengths, 1)[:, None], out=rows, casting="same_kind")
    return np.flatnonzero(lengths == 0)


def _on_the_earth(degrees: Points, names: list[str], row_name: Callable[[int], str]) -> Points:
    if re.search(r"(?i)(^|[^a-z])(lon|lng)", names[0]) and re.search(r"(?i)(^|[^a-z])lat", names[1]):
        raise InputError(
            f"haversine takes the latitude first, so name {names[1]!r} and then {names[0]!r} with --columns"
        )
    for at, (word, most) in enumerate([("latitude", 90), ("longitude", 360)]):
        if len(bad := np.flatnonzero(np.abs(degrees[:, at]) > most)):
            raise InputError(
                f"column {names[at]!r} is {degrees[bad[0], at]:g} in {row_name(int(bad[0]))}, and a {word} lies within "
                f"{most} degrees of 0; haversine takes the latitude first, and then the longitude"
            )
    latitude, longitude = np.radians(degrees.astype(np.float64)).T
    across = np.cos(latitude)
    on_unit_sphere = np.column_stack([across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)])
    return np.asarray(EARTH_RADIUS * on_unit_sphere)
