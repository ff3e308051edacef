"""The comparison as one SVG: a panel for each measure, and a dot for each method and world."""

from math import ceil, floor, log10

COLOURS = {
    "betterworld": "#0b6e5f",
    "MCGrad": "#c2571a",
    "Textbook patching": "#8a8f98",
    "LightGBM": "#3b6fd4",
}
MEASURES = {
    "worst_cohort": "Worst cohort calibration error",
    "rmse": "RMSE",
    "seconds": "Seconds to fit",
}
LEFT, PANEL, GAP, TOP, LINE = 230, 200, 36, 74, 24


def draw(results):
    cases = list(dict.fromkeys((r["start"], r["world"], r["rows"]) for r in results))
    width, bottom = LEFT + 3 * (PANEL + GAP), TOP + LINE * len(cases)
    marks, x = [], 12
    for method, colour in COLOURS.items():
        marks += [_dot(x + 5, 18, colour), _text(x + 15, 22, method)]
        x += 40 + 6.8 * len(method)
    for row, (start, world, rows) in enumerate(cases):
        y = TOP + LINE * row
        if row % 2 == 0:
            marks.append(f'<rect y="{y}" width="{width}" height="{LINE}" fill="#f4f5f7"/>')
        marks.append(_text(12, y + 16, f"From {start}: {world}, {round(rows / 1000)}k rows"))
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
            row = cases.index((result["start"], result["world"], result["rows"]))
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
