"""The comparison as one SVG: a panel for each measure, and a dot for each method and world."""

from math import ceil, floor, log10

import polars as pl

COLOURS = {
    "betterworld": "#0b6e5f",
    "LightGBM": "#3b6fd4",
    "CatBoost": "#8a4fbf",
    "MCGrad": "#c2571a",
    "Pair dummies": "#8a8f98",
}
MEASURES = {
    "error": "RMSE",
    "cohort": "Worst cohort's error",
    "seconds": "Processor seconds to fit",
}
LEFT, PANEL, GAP, TOP, LINE = 230, 200, 36, 74, 24


def draw(results):
    """Each dot is a mean over the draws."""
    shown = results.filter(pl.col("method").is_in(list(COLOURS)))
    means = shown.group_by("start", "name", "method", maintain_order=True).agg(pl.mean(*MEASURES))
    results = means.sort("start", maintain_order=True).to_dicts()
    cases = list(dict.fromkeys((r["start"], r["name"]) for r in results))
    width, bottom = LEFT + 3 * (PANEL + GAP), TOP + LINE * len(cases)
    marks, x = [], 12
    for method, colour in COLOURS.items():
        marks += [_dot(x + 5, 18, colour), _text(x + 15, 22, method)]
        x += 40 + 6.8 * len(method)
    for row, (start, world) in enumerate(cases):
        y = TOP + LINE * row
        if row % 2 == 0:
            marks.append(f'<rect y="{y}" width="{width}" height="{LINE}" fill="#f4f5f7"/>')
        marks.append(_text(12, y + 16, f"From {start}: {world}"))
    for panel, (measure, title) in enumerate(MEASURES.items()):
        left, logs = LEFT + panel * (PANEL + GAP), [log10(r[measure]) for r in results]
        low, high = floor(min(logs)), ceil(max(logs))
        marks.append(_text(left, TOP - 14, title, 'font-weight="600"'))
        for power in range(low, high + 1):
            x = left + PANEL * (power - low) / (high - low)
            marks.append(f'<path d="M{x:.1f} {TOP}V{bottom}" stroke="#d5d8dd"/>')
            marks.append(_text(x, bottom + 16, f"{10.0**power:g}", 'text-anchor="middle"'))
        # Ours come first in each case, so drawing backwards leaves them on top.
        for result, value in reversed(list(zip(results, logs, strict=True))):
            row = cases.index((result["start"], result["name"]))
            x = left + PANEL * (value - low) / (high - low)
            marks.append(_dot(x, TOP + LINE * (row + 0.5), COLOURS[result["method"]]))
    marks.append(_text(12, bottom + 16, "Log scales. Left is better.", 'fill="#666"'))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 28}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(marks)
        + "\n</svg>\n"
    )


def _dot(x, y, colour):
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5" fill="{colour}" stroke="#fff"/>'


def _text(x, y, words, more=""):
    return f'<text x="{x:.1f}" y="{y}" {more}>{words}</text>'
