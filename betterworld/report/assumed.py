"""The declared correction, in words and as a curve for each group."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from betterworld.core.columns.values import label
from betterworld.report.charts import Mark, Panel, Series
from betterworld.report.wording import number, percent, signed


def section(manifest: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]) -> dict[str, Any]:
    curves = tables["correction"].partition_by("group") if "correction" in tables else []
    return {
        "declaration": declaration(manifest["study"]["transformation"]),
        "check": manifest["check"],
        "curves": [_curve(curve) for curve in curves],
    }


def declaration(keys: Mapping[str, Any]) -> str:
    """The `[transformation]` section as a sentence."""
    whom = f"people with {_matching(keys['where'])}" if keys.get("where") else "everyone"
    by = " and ".join(keys.get("by", ()))
    match keys["kind"]:
        case "identity":
            return "Recorded outcomes are taken as they are. Nothing is corrected."
        case "affine":
            line = f"{keys['intercept']:g} + {keys['slope']:g} × p".replace("+ -", "− ")
            return f"For {whom}, a chance p of the favourable outcome becomes {line}."
        case "statistical_parity":
            among = f", among people alike in {' and '.join(keys['within'])}" * bool(keys["within"])
            moves = (
                "reaches"
                if keys["strength"] == 1
                else f"goes {percent(keys['strength'], 0)} of the way to"
            )
            return f"People are grouped by {by}. Each group {moves} {_target(keys)}{among}."
        case "random_assignment":
            return f"For {whom}, a coin decides the outcome."
        case "capped_boost":
            return f"For {whom}, each chance moves by {signed(keys['amount'])}, within 0 and 1."
        case "odds_ratio":
            return f"For {whom}, the odds are multiplied by {keys['ratio']:g}."
        case "positive_class_balance":
            return (
                f"People with the favourable outcome get the same mean score, whatever their {by}."
            )
    return f"The study's own code sets the correction: {keys['object'].rpartition('/')[2]}."


def _target(keys: Mapping[str, Any]) -> str:
    if keys["reference"]:
        return f"at least the rate of people with {_matching(keys['reference'])}"
    match keys["target"]:
        case None | "highest":
            return "the highest group's rate"
        case "overall":
            return "the overall favourable rate"
    return f"a favourable rate of {percent(keys['target'])}"


def _matching(where: Mapping[str, list[Any]]) -> str:
    choices = (f"{column} = {' or '.join(map(label, values))}" for column, values in where.items())
    return " and ".join(choices)


def _curve(curve: pl.DataFrame) -> Panel:
    rows = curve.select("p", "corrected", "lower", "upper").iter_rows()
    points = [(p, Mark(corrected, "better", lower, upper)) for p, corrected, lower, upper in rows]
    p, middle = points[len(points) // 2]
    unchanged = all(abs(mark.value - x) < 0.0005 for x, mark in points)
    note = "unchanged" if unchanged else f"{number(p, 2)} becomes {number(middle.value, 2)}"
    return Panel(curve["group"][0], [Series(points)], "real chance", "better-world chance", note)
