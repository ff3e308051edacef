"""The top of the page, and the record at its foot."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from betterworld.report.assumed import declaration
from betterworld.report.charts import Scale


def section(manifest: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]) -> dict[str, Any]:
    summary = tables["summary"].row(by_predicate=pl.col("world") == "better", named=True)
    judged = tables["cohorts"].filter(world="better", judged=True)
    within = judged.filter(pl.max_horizontal(-pl.col("lower"), "upper") <= summary["alpha"])
    rate = judged["mean_label"][0] if judged.height else 0.5
    return {
        "summary": summary,
        "declaration": declaration(manifest["study"]["transformation"]),
        "rarer_outcome": min(rate, 1 - rate),
        "right_on_average": within.height,
        "scale": Scale.around([1.08 * summary["alpha_certified"], 2 * summary["alpha"]])
        if summary["alpha_certified"] < 0.9
        else Scale(step=0.2),
        "discovered": tables["discovered"].height,
        "gate": manifest.get("gate"),
        "learnable": manifest["check"].get("learnable"),
        "settings": list(_settings(manifest["study"])),
    }


def _settings(keys: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in keys.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{prefix}{key}.")
        elif value not in (None, []):
            yield prefix + key, json.dumps(value, ensure_ascii=False)
