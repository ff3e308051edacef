"""How far the learned correction could differ on other data, or with other coins."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from betterworld.report.charts import DotChart, Mark, Row, Scale
from betterworld.report.wording import number

_MOST_GROUPS = 16


def section(
    manifest: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]
) -> dict[str, Any] | None:
    table = tables.get("stability")
    if table is None or table.is_empty():
        return None
    alpha = manifest["study"]["calibration"]["alpha"]
    measured = table.drop_nulls(["global_error", "large_set_error"])
    worst = measured.sort("global_error", descending=True, maintain_order=True).head(_MOST_GROUPS)
    rows = [
        Row(
            group["group"],
            [
                Mark(
                    group["global_error"],
                    "better ring" if group["globally_stable"] else "flagged ring",
                ),
                Mark(
                    group["large_set_error"], "better" if group["large_set_stable"] else "flagged"
                ),
            ],
            f"{number(group['large_set_error'])} · {number(group['global_error'])}",
            "washed out" if group["washed_out"] else "",
        )
        for group in worst.to_dicts()
    ]
    scale = Scale.around([1.5 * alpha, *(mark.value for row in rows for mark in row.marks)])
    return {
        "learned": manifest["stages"]["learn"]["facts"],
        "errors": DotChart(rows, scale, "possible error in the correction", band=(0, alpha)),
        "left_out": measured.height - worst.height,
    }
