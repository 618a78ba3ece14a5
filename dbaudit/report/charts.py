"""Small SVG charts, with nothing fetched and no script."""

from collections.abc import Sequence
from html import escape

import numpy as np

from dbaudit.report.audit import Scene
from dbaudit.report.wording import printable

_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _PAD = 720, 400, 80, 44, 14
_LEGEND = {
    "row": "a sample of rows",
    "outlier": "outlier",
    "missed": "missed by the answer",
    "false": "falsely returned",
}


def _svg(height: float, label: str, parts: Sequence[str]) -> str:
    return f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{escape(label)}">{"".join(parts)}</svg>'


def _text(x: float, y: float, text: str, anchor: str = "middle", more: str = "") -> str:
    short = text if len(text) <= 42 else text[:41] + "…"
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{escape(printable(short))}</text>'


def _mark(kind: str, x: float, y: float) -> str:
    """Shape as well as colour tells the marks apart."""
    if kind == "false":
        return f'<path class="false" d="M{x - 5:.1f} {y - 5:.1f}l10 10m0-10l-10 10"/>'
    return f'<circle class="{kind}" cx="{x:.1f}" cy="{y:.1f}" r="{ {"row": 1.6, "outlier": 2.6}.get(kind, 6) }"/>'


def scatter(scene: Scene) -> str:
    points = np.concatenate(list(scene.layers.values()))
    low, span = points.min(axis=0), np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    origin = np.array([_LEFT + _PAD, _HEIGHT - _BOTTOM - _PAD])
    size = np.array([_WIDTH - _LEFT - 4 * _PAD, _BOTTOM + 2 * _PAD - _HEIGHT])
    parts = [f'<path class="axis" d="M{_LEFT} 0V{_HEIGHT - _BOTTOM}H{_WIDTH}"/>']
    for share in np.linspace(0, 1, 5):
        (x, y), value = origin + share * size, low + share * span
        parts += [
            _text(x, _HEIGHT - _BOTTOM + 16, f"{value[0]:.5g}"),
            _text(_LEFT - 6, y + 4, f"{value[1]:.5g}", "end"),
        ]
    parts.append(_text((_LEFT + _WIDTH) / 2, _HEIGHT - 6, scene.axes[0]))
    parts.append(_text(-(_HEIGHT - _BOTTOM) / 2, 12, scene.axes[1], more='transform="rotate(-90)"'))
    for at, (kind, layer) in enumerate((kind, layer) for kind, layer in scene.layers.items() if len(layer)):
        parts += [_mark(kind, x, y) for x, y in origin + (layer - low) / span * size]
        parts += [
            _mark(kind, _LEFT + 8 + 160 * at, _HEIGHT + 16),
            _text(_LEFT + 20 + 160 * at, _HEIGHT + 20, _LEGEND[kind], "start"),
        ]
    return _svg(_HEIGHT + 30, "The table in its two widest columns", parts)


def paired_bars(rows: Sequence[tuple[str, float, float]], threshold: float) -> str:
    """Each row's share before and after, and a line at the threshold."""
    left, top = 290, max(threshold, *(before for _, before, _ in rows))
    scale, parts = (_WIDTH - left - 70) / top, []
    for at, (name, *shares) in enumerate(rows):
        parts.append(_text(left - 8, 42 + 34 * at, name, "end"))
        for kind, share, y in zip(("before", "after"), shares, (26 + 34 * at, 39 + 34 * at), strict=True):
            parts.append(f'<rect class="{kind}" x="{left}" y="{y}" width="{share * scale:.1f}" height="12"/>')
            parts.append(_text(left + share * scale + 4, y + 10, f"{share:.2%}", "start"))
    x, height = left + threshold * scale, 26 + 34 * len(rows)
    parts += [f'<path class="axis" stroke-dasharray="4 3" d="M{x:.1f} 18V{height}"/>', _text(x, 12, "least support")]
    return _svg(height, "Support before and after hiding", parts)


def strips(ranking: Sequence[str], found: dict[str, set[str]]) -> str:
    """For each attack, which items it re-identified, commonest first."""
    left, parts = 170, []
    width = (_WIDTH - left - 10) / max(len(ranking), 1)
    for at, (attack, items) in enumerate(found.items()):
        parts.append(_text(left - 8, 18 + 30 * at, attack, "end"))
        for rank, item in enumerate(ranking):
            box = f'x="{left + rank * width:.1f}" y="{2 + 30 * at}" width="{width * 0.86:.1f}" height="24"'
            kind = "found" if item in items else "before"
            parts.append(f'<rect class="{kind}" {box}><title>{escape(printable(item))}</title></rect>')
    y = 30 * len(found) + 14
    parts += [
        _text(left + (rank + 0.43) * width, y, str(rank + 1)) for rank in range(0, len(ranking), len(ranking) // 10 + 1)
    ]
    parts.append(_text((left + _WIDTH) / 2, y + 18, "item rank; red is re-identified"))
    return _svg(y + 26, "Re-identification by item rank", parts)
