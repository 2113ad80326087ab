"""Small charts and tables as HTML, which need no script and load nothing."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from hdtcore.arrays import Floats

COLOURS = ("#2563eb", "#d97706", "#059669", "#dc2626", "#7c3aed", "#475569")
_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _PAD = 440, 260, 52, 40, 12


def table(rows: Sequence[Mapping[str, str]]) -> str:
    """Return a table whose headings are the first row's keys."""
    head = "".join(f"<th>{escape(heading)}</th>" for heading in rows[0])
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row.values()) + "</tr>"
        for row in rows
    )
    return f"<table><tr>{head}</tr>{body}</table>"


def lines(series: Mapping[str, Floats], x_label: str, y_label: str) -> str:
    """Return a chart with a line and a key for each (n, 2) series."""
    points = np.concatenate(list(series.values()))
    low = points.min(0)
    span = np.maximum(np.ptp(points, axis=0), 1e-6)
    size = np.array([_WIDTH - _LEFT - _PAD, -(_HEIGHT - _BOTTOM - _PAD)])
    origin, marks = np.array([_LEFT, _HEIGHT - _BOTTOM]), []
    for share in np.linspace(0, 1, 5):
        (x, y), (across, up) = origin + share * size, low + share * span
        marks.append(
            f'<path d="M{_LEFT} {y:.0f}H{_WIDTH - _PAD}" stroke="#e2e8f0"/>'
            f'<text x="{_LEFT - 6}" y="{y + 4:.0f}" text-anchor="end">{up:.3g}</text>'
            f'<text x="{x:.0f}" y="{origin[1] + 16}" text-anchor="middle">{across:.2g}</text>'
        )
    keys = []
    for index, (name, values) in enumerate(series.items()):
        colour, places = COLOURS[index % len(COLOURS)], origin + (values - low) / span * size
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in places[:: 1 + len(places) // 300])
        marks.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        keys.append(f'<span style="color:{colour}">&#9632; {escape(name)}</span>')
    marks.append(
        f'<text x="{_WIDTH / 2}" y="{_HEIGHT - 4}" text-anchor="middle">{escape(x_label)}</text>'
        f'<text transform="translate(12 {_HEIGHT / 2}) rotate(-90)" text-anchor="middle">'
        f"{escape(y_label)}</text>"
    )
    chart = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" font-size="11">{"".join(marks)}</svg>'
    return f"<figure>{chart}<figcaption>{' '.join(keys)}</figcaption></figure>"


def bars(values: Mapping[str, float], caption: str) -> str:
    """Return a bar for each value, as long as its size and coloured by its sign."""
    longest = max(map(abs, values.values())) or 1
    rows = "".join(
        f'<text x="112" y="{20 * row + 14}" text-anchor="end">{escape(name)}</text>'
        f'<rect x="118" y="{20 * row + 3}" width="{140 * abs(value) / longest:.0f}" height="14" '
        f'fill="{COLOURS[int(value < 0)]}"/>'
        f'<text x="{122 + 140 * abs(value) / longest:.0f}" y="{20 * row + 14}">{value:.2f}</text>'
        for row, (name, value) in enumerate(values.items())
    )
    chart = f'<svg viewBox="0 0 300 {20 * len(values)}" font-size="11">{rows}</svg>'
    return f'<figure class="narrow">{chart}<figcaption>{escape(caption)}</figcaption></figure>'
