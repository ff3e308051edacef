"""The stated worldview, a picture of the three spaces, and which claims are only assumed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from betterworld.core.worldviews.entry import CLAIMS, PERCENTILES
from betterworld.report.charts import Scale

_MOST_DRAWN = 5

Record = dict[str, Any]


@dataclass(frozen=True)
class Boxes:
    """For each group, a box for each space: its mean and percentiles, by their names."""

    groups: dict[str, dict[str, dict[str, float]]]
    scale: Scale


def section(manifest: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]) -> Record | None:
    table = tables.get("worldviews")
    if table is None:
        return None
    scores = ["real_score", "better_score"]
    if "fit" not in manifest["stages"]:
        # A score from elsewhere stands in both worlds.
        table, scores = table.filter(pl.col("world").ne_missing("real")), scores[1:]
    groups = table.filter(measure="rows")["group"].to_list()
    drawn = table.filter(pl.col("group").is_in(groups[:_MOST_DRAWN]))
    cells = {(r["measure"], r["source"], r["target"], r["group"]): r for r in table.to_dicts()}
    notes = dict(table.filter(measure="unit").select("source", "note").rows())
    return {
        "worldview": manifest["study"].get("worldview"),
        "claims": table.filter(pl.col("measure").is_in(CLAIMS)).to_dicts(),
        "groups": groups,
        "undrawn": len(groups[_MOST_DRAWN:]),
        "left_out": int(table.filter(measure="left_out")["value"].sum()),
        "notes": notes,
        "featureless": bool(notes) and notes["observed"] == notes["outcome"],
        "scores": scores,
        "construct": _boxes(drawn, "construct"),
        "observed": _boxes(drawn, "observed"),
        "outcome": _boxes(drawn.filter(measure="mean"), "outcome", percent=True),
        "decision": _boxes(drawn, *scores, percent=True),
        "maps": table.filter(measure="skew").select("source", "target").rows(),
        "cell": lambda measure, source, target, group=None: cells.get(
            (measure, source, target, group)
        ),
    }


def _boxes(table: pl.DataFrame, *spaces: str, percent: bool = False) -> Boxes | None:
    wanted = table.filter(
        pl.col("source").is_in(spaces), pl.col("measure").is_in([*PERCENTILES, "mean"])
    )
    groups: dict[str, dict[str, dict[str, float]]] = {}
    for group, space, measure, value in wanted.select("group", "source", "measure", "value").rows():
        groups.setdefault(group, {}).setdefault(space, {})[measure] = value
    return Boxes(groups, Scale.around(wanted["value"], percent)) if groups else None
