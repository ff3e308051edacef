"""Count the people who hold each of a column's values, so that no rare value is stored.

A value that few people hold, such as a name, says who was in the table. What a model learns of it
says how they fared.
"""

from collections.abc import Mapping

import polars as pl

from betterworld.core.columns.repeats import Hashes
from betterworld.core.columns.values import labels

FEWEST_HOLDERS = 10
_FIRST_ROWS = 2_000

Holders = dict[str, set[int]]
"""For each value, hashes of the people who hold it: all of them, or at least FEWEST_HOLDERS."""


def holders_of(column: pl.Series, persons: Hashes, values: int) -> Holders:
    """Map each value in a batch of a column to hashes of up to ten people who have it."""
    rows = pl.DataFrame({"value": column, "person": persons})
    # The first rows usually settle all but a few values.
    found = _listed(rows.head(_FIRST_ROWS))
    settled = found.filter(pl.col("person").list.len() >= FEWEST_HOLDERS)
    if settled.height < values and rows.height > _FIRST_ROWS:
        rest = rows.filter(~column.is_in(settled["value"].implode()))
        found = pl.concat([settled, _listed(rest)])
    return dict(zip(labels(found["value"]), map(set, found["person"].to_list()), strict=True))


def add_holders(holders: Holders, later: Mapping[str, set[int]]) -> None:
    """Add a later batch's people to each value's set in `holders`, unless it has ten already."""
    for value, people in later.items():
        if len(known := holders.setdefault(value, set())) < FEWEST_HOLDERS:
            known |= people


def _listed(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop_nulls().group_by("value").agg(pl.col("person").unique().head(FEWEST_HOLDERS))
