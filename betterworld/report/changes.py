"""Each group's rates and scores in both worlds, and whom a threshold would select."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from betterworld.core.cohorts import EVERYONE
from betterworld.report.charts import DotChart, Mark, Panel, Row, Scale, Series
from betterworld.report.wording import LEAST_ROWS_SHOWN, number, percent

_MOST_GROUPS = 24
_MOST_PANELS = 8
_FOUR_FIFTHS = 0.8

Record = dict[str, Any]


def section(manifest: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]) -> Record | None:
    table = tables["groups"]
    if table.is_empty():
        return None
    each = table.filter(score="audited").unique("group", keep="first", maintain_order=True)
    small = each.filter(pl.col("rows") < LEAST_ROWS_SHOWN)
    large = each.filter(pl.col("rows") >= LEAST_ROWS_SHOWN)
    largest = large.sort("rows", descending=True, maintain_order=True)["group"].head(_MOST_GROUPS)
    shown = table.filter(pl.col("group").is_in(largest.implode()))
    threshold = _typical_threshold(table)
    audited = shown.filter(score="audited", threshold=threshold).to_dicts()
    audited.sort(key=lambda group: group["group"] == EVERYONE)
    real = {g["group"]: g for g in shown.filter(score="real_world", threshold=threshold).to_dicts()}
    compared = [group["group"] for group in audited if group["group"] != EVERYONE]
    return {
        "groups": [(group, real.get(group["group"])) for group in audited],
        "rates": _rates(audited, real),
        "threshold": threshold,
        "impacts": [
            _impact(shown, name) for name in compared if name in largest[: _MOST_PANELS + 1]
        ]
        if len(compared) > 1
        else [],
        "blind": manifest["study"]["model"]["blind"] if real else [],
        "small": small["group"].to_list(),
        "left_out": large.height - len(largest),
        "least_rows": LEAST_ROWS_SHOWN,
    }


def _typical_threshold(table: pl.DataFrame) -> float:
    """One half, unless that selects nearly everyone or nobody; then the most even cut."""
    everyone = table.filter(score="audited", group=EVERYONE)
    if 0.1 <= everyone.filter(threshold=0.5)["selection_rate"].item() <= 0.9:
        return 0.5
    evenness = [(pl.col(column) - 0.5).abs() for column in ("selection_rate", "threshold")]
    return float(everyone.sort(evenness, maintain_order=True)["threshold"][0])


def _rates(audited: list[Record], real: dict[str, Record]) -> DotChart:
    rows = []
    for group in audited:
        before, after = group["real_rate"], group["better_rate"]
        marks = [Mark(before, "real tick"), Mark(after, "better tick")]
        if plain := real.get(group["group"]):
            marks.append(Mark(plain["mean_score"], "real"))
        marks.append(Mark(group["mean_score"], "better" if real else "plain"))
        figure = f"{percent(before)} → {percent(after)}"
        rows.append(Row(group["group"], marks, figure, number(group["rows"], 0), (before, after)))
    scale = Scale.around((mark.value for row in rows for mark in row.marks), percent=True)
    return DotChart(rows, scale, "rate of the favourable outcome")


def _impact(table: pl.DataFrame, name: str) -> Panel:
    own = table.filter(group=name).drop_nulls("impact_ratio")
    trained = "real_world" in table["score"]
    series = []
    for score, kind in ("real_world", "real"), ("audited", "better" if trained else "plain"):
        columns = own.filter(score=score).select("threshold", "^impact_.*$").fill_null(float("inf"))
        points = [(x, Mark(ratio, kind, low, high)) for x, ratio, low, high in columns.iter_rows()]
        series.append(Series(points, kind))
    return Panel(
        name,
        series,
        "threshold",
        "impact ratio",
        y_scale=Scale(step=0.2),
        diagonal=False,
        rule=_FOUR_FIFTHS,
    )
