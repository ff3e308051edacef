"""Hide an audit's figures for fewer than ten people, since they would reveal their outcomes.

The stored tables are whole, and as private as the input. Whatever makes words, a page or an
artifact from them takes them from `shown`.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints

FEWEST_SHOWN = 10
"""No figure is shown for fewer people."""
_BY_GROUP_ALONE = ("stability", "correction")
"""Tables that describe the groups of the table `groups`, and do not count them again."""
_FROM_OUTCOMES = (
    *("correction", "unfavourable", "value", "value_change", "value_lower", "value_upper"),
    *("false_positive_rate", "false_negative_rate", "precision"),
    *("gini", "ks", "calibration_slope", "brier"),
)
"""The columns of `decisions` that describe only the people who have an outcome."""


def shown(tables: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """An audit's tables by name, less every row that describes fewer than ten people."""
    kept = {name: shown_rows(table) for name, table in tables.items()}
    for name in kept.keys() & _BY_GROUP_ALONE:
        kept[name] = kept[name].join(kept["groups"], "group", "semi", maintain_order="left")
    return kept


def shown_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Drop a table's rows that describe under ten people. An earlier release counted only rows."""
    sizes = [column for column in ("people", "rows") if column in table.columns]
    # A summary has figures only of the cohorts that are judged, which are large enough.
    if not sizes or "verdict" in table.columns:
        return table
    if "observed" in table.columns:
        enough = pl.col("observed") * pl.col("people") >= FEWEST_SHOWN * pl.col("rows")
        names = [name for name in _FROM_OUTCOMES if name in table.columns]
        table = table.with_columns(pl.when(enough).then(name) for name in names)
    return table.filter(pl.min_horizontal(sizes) >= FEWEST_SHOWN)


def whole_people(shares: Floats) -> Ints:
    """Round down to counts of people, from sums in which each of a person's k rows adds 1/k.

    Someone with only some rows in a set counts in part, so the count is never too high.
    """
    return np.floor(shares + 1e-6).astype(np.int64)


def whole_rows(shares: Floats) -> Ints:
    """Round fractional counts of rows up to integers, so that only an empty set gives 0."""
    return np.ceil(shares - 1e-6).astype(np.int64)
