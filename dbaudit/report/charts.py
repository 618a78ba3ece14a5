"""Where the parts of each chart go, in the units of its SVG. templates/charts.svg draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dbaudit.report.audit import Scene

Pair = Sequence[float]


@dataclass(frozen=True)
class Chart:
    width: ClassVar[int] = 720
    height: int
    left: int  # the room for labels


@dataclass(frozen=True)
class Scatter(Chart):
    bottom: int  # where the horizontal axis is
    axes: Sequence[str]
    ticks: list[tuple[Pair, Pair]]  # a place, and the two columns' values there
    layers: dict[str, list[Pair]]


@dataclass(frozen=True)
class PairedBars(Chart):
    scale: float  # the length of a bar for a share of 1
    line: float  # where the threshold is
    rows: list[tuple[int, str, float, float]]  # the top edge, the name, and the shares before and after


@dataclass(frozen=True)
class Strips(Chart):
    step: float  # from one item's box to the next
    ranking: Sequence[str]
    ticks: range
    rows: list[tuple[int, str, set[str]]]  # the top edge, the attack, and the items that it re-identified


def scatter(scene: Scene) -> Scatter:
    """The scene's points, scaled to fill the space between the axes."""
    left, bottom, pad = 80, 356, 14
    points = np.concatenate(list(scene.layers.values()))
    low, span = points.min(axis=0), np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    origin, size = np.array([left + pad, bottom - pad]), np.array([Chart.width - left - 4 * pad, 2 * pad - bottom])
    ticks = [((origin + share * size).tolist(), (low + share * span).tolist()) for share in np.linspace(0, 1, 5)]
    layers = {kind: (origin + (rows - low) / span * size).tolist() for kind, rows in scene.layers.items() if len(rows)}
    return Scatter(bottom + 74, left, bottom, scene.axes, ticks, layers)


def paired_bars(rows: Sequence[tuple[str, float, float]], threshold: float) -> PairedBars:
    """Each row's share before and after, and a line at the threshold."""
    left, top, pitch = 290, 26, 34
    scale = (Chart.width - left - 70) / max(threshold, *(before for _, before, _ in rows))
    placed = [(top + pitch * at, *row) for at, row in enumerate(rows)]
    return PairedBars(top + pitch * len(rows), left, scale, left + threshold * scale, placed)


def strips(ranking: Sequence[str], found: dict[str, set[str]]) -> Strips:
    """For each attack, which items it re-identified, commonest first."""
    left, pitch = 170, 30
    step = (Chart.width - left - 10) / max(len(ranking), 1)
    ticks = range(0, len(ranking), len(ranking) // 10 + 1)
    placed = [(2 + pitch * at, attack, items) for at, (attack, items) in enumerate(found.items())]
    return Strips(pitch * len(found) + 40, left, step, ranking, ticks, placed)
