"""The gate's comparison of this run with the one that was current."""

from collections.abc import Mapping
from typing import Any

import polars as pl

_MOST_ROWS = 12


def section(
    manifest: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]
) -> dict[str, Any] | None:
    table = tables.get("drift")
    if table is None or table.is_empty():
        return None
    used = (pl.col("change") / (pl.col("noise") + pl.col("limit"))).fill_nan(0)
    nearest = table.sort("exceeded", used, descending=True, nulls_last=True, maintain_order=True)
    return {
        "changes": nearest.head(_MOST_ROWS).to_dicts(),
        "compared": table.height,
        "exceeded": table["exceeded"].sum(),
    }
