"""Calibration by cohort, the worst cohorts level by level, and the subgroups that were found."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from betterworld.core.cohorts import EVERYONE
from betterworld.report.charts import DotChart, Mark, Panel, Row, Scale, Series
from betterworld.report.wording import LEAST_ROWS_SHOWN, number, signed

_MOST_COHORTS = 16
_MOST_MORE = 200
_MOST_PANELS = 6


def section(
    manifest: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]
) -> dict[str, Any] | None:
    cohorts, cells = (
        tables[name].filter(pl.col("rows") >= LEAST_ROWS_SHOWN) for name in ("cohorts", "cells")
    )
    if cohorts.is_empty():
        return None
    summaries = {row["world"]: row for row in tables["summary"].to_dicts()}
    alpha = summaries["better"]["alpha"]
    ranked = _worst_first(cohorts.filter(world="better"))
    listed = ranked.head(_MOST_COHORTS + _MOST_MORE).to_dicts()
    worst = [cohort for cohort in listed if cohort["cohort"] != EVERYONE][:_MOST_PANELS]
    return {
        "summaries": summaries,
        "overall": [
            _reliability(cells.filter(world=world, cohort=EVERYONE), title, "everyone", world)
            for world, title in (("better", "In the better world"), ("real", "In the real world"))
        ],
        "biases": _biases(listed[:_MOST_COHORTS], "cohort", alpha),
        "more": _biases(listed[_MOST_COHORTS:], "cohort", alpha),
        "worst": [
            _reliability(
                cells.filter(world="better", cohort=cohort["cohort"]),
                cohort["cohort"],
                f"{cohort['rows']:,} rows; error from {number(cohort['alpha_refuted'], 2)} to "
                f"{number(cohort['alpha_certified'], 2)}",
                "better",
            )
            for cohort in worst
        ],
        "discovered": _biases(tables["discovered"].to_dicts(), "rule", alpha),
        "least_rows": LEAST_ROWS_SHOWN,
    }


def _worst_first(cohorts: pl.DataFrame) -> pl.DataFrame:
    """By what is shown and not by estimates, which would put the smallest cohorts first."""
    strength = pl.col("bias").abs() / (pl.col("upper") - pl.col("lower"))
    order = ["flagged", "judged", "alpha_refuted", strength]
    return cohorts.sort(order, descending=True, maintain_order=True)


def _biases(sets: list[dict[str, Any]], name: str, alpha: float) -> DotChart:
    rows = []
    for one in sets:
        flagged, judged = one.get("flagged", True), one.get("judged", True)
        kind = ("flagged" if flagged else "better") + ("" if judged else " ring")
        mark = Mark(one["bias"], kind, one["lower"], one["upper"])
        figure = ("flagged " if one.get("flagged") else "") + signed(one["bias"])
        rows.append(Row(one[name], [mark], figure, number(one["rows"], 0)))
    ends = [abs(one[end]) for one in sets for end in ("lower", "upper")]
    reach = max([1.5 * alpha, *ends])
    scale = Scale.around([-reach, reach])
    return DotChart(rows, scale, "← score too low · score too high →", 0, (-alpha, alpha))


def _reliability(cells: pl.DataFrame, title: str, note: str, world: str) -> Panel:
    points = [
        (score, Mark(label, "flagged" if flagged else world, score - upper, score - lower))
        for score, label, lower, upper, flagged in cells.select(
            "mean_score", "mean_label", "lower", "upper", "flagged"
        ).iter_rows()
    ]
    rate = "better-world rate" if world == "better" else "recorded rate"
    highest = max((max(score, mark.value) for score, mark in points), default=1)
    scale = Scale(step=0.5) if highest > 0.2 else Scale.around([1.25 * highest])
    return Panel(title, [Series(points, dots=True)], "score", rate, note, scale, scale)
