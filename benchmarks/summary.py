"""The comparison's results as the tables of docs/benchmarks.md.

Every method meets the same draws, so each cell compares within a draw, and then gives the mean of
those comparisons with their standard deviation.
"""

import polars as pl

_KEYS = ["suite", "name", "draw", "start"]
_SCORE_PEERS = ["MCGrad, cohorts", "Pair dummies", "Patching"]


def summary(results):
    """Markdown, with a table for each suite and start."""
    tables, small, large = (results.filter(suite=s) for s in ("tables", "small", "large"))
    learned = ["LightGBM", "CatBoost", "Pair dummies"]
    lightgbm = [_ratio(m, "betterworld", "LightGBM") for m in ("error", "cohort", "slice")]
    timed = _ratio("seconds", "betterworld", "LightGBM")
    against = [_ratio(m, "betterworld", "MCGrad") for m in ("cohort", "slice")]
    faster = _ratio("seconds", "MCGrad", "betterworld")
    parts = {
        "Real tables, from features": _table(
            tables.filter(start="features"),
            [_value("error", "betterworld"), *(_gap(p) for p in learned), *lightgbm[1:], timed],
        ),
        "Small worlds, from features": _table(
            small.filter(start="features"),
            [*lightgbm, *(_ratio("error", "betterworld", p) for p in learned[1:]), timed],
        ),
        "Large worlds, from features": _table(large, [*lightgbm, timed]),
        "Real tables, refined": _table(
            tables.filter(pl.col("start") != "features"),
            [_value("error", "betterworld"), _gap("MCGrad"), *against, faster],
        ),
        "Small worlds, refined": _table(
            small.filter(start="logistic"),
            [_ratio("error", "betterworld", "MCGrad"), *against, faster],
        ),
    }
    for title, rows in ("Real tables", tables), ("Small worlds", small):
        compared = _gap if rows is tables else lambda p, ours: _ratio("error", ours, p)
        columns = [compared(peer, "Unrefined") for peer in [*_SCORE_PEERS, "MCGrad"]]
        columns += [_ratio("cohort", "Unrefined", peer) for peer in _SCORE_PEERS]
        columns.append(_ratio("seconds", "MCGrad, cohorts", "Unrefined"))
        parts[f"{title}, not refined"] = _table(rows.filter(start="logistic"), columns)
    return "\n\n".join(f"## {title}\n\n{table}" for title, table in parts.items() if table)


def _value(measure, method):
    return measure, pl.col(f"{measure}_{method}"), "{:.4f}"


def _gap(peer, ours="betterworld"):
    gap = 1_000 * (pl.col(f"error_{ours}") - pl.col(f"error_{peer}"))
    return f"1,000 × (error − {peer})", gap, "{:+.1f} ± {:.1f}"


def _ratio(measure, top, bottom):
    ratio = pl.col(f"{measure}_{top}") / pl.col(f"{measure}_{bottom}")
    form = "{:.1f}" if measure == "seconds" else "{:.2f} ± {:.2f}"
    return f"{measure}: {top} ÷ {bottom}", ratio, form


def _table(results, columns):
    """A line for each world or table and start, and one for them all."""
    if results.is_empty():
        return ""
    wide = results.pivot("method", index=_KEYS, values=["error", "cohort", "slice", "seconds"])
    cells = wide.select(*_KEYS, *(value.alias(title) for title, value, _ in columns))
    several = cells["start"].n_unique() > 1
    groups = cells.group_by("name", "start", maintain_order=True)
    lines = {f"{name}, {start}" if several else name: rows for (name, start), rows in groups}
    lines["all"] = cells.group_by("draw").agg(pl.mean(*(title for title, _, _ in columns)))
    printed = [["", *(title for title, _, _ in columns)], ["---"] * (len(columns) + 1)]
    for name, rows in lines.items():
        printed.append(
            [name, *(f.format(rows[t].mean(), rows[t].std() or 0) for t, _, f in columns)]
        )
    return "\n".join(f"| {' | '.join(line)} |" for line in printed)
