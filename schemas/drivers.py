"""Schema of the table that attributes the score gaps between groups to input columns."""

import pandera.polars as pa
import polars as pl

from betterworld.schemas.table import Table


class Drivers(Table):
    """One row per group of 30 people or more and part of its gap, largest first. A group's `gap`s
    add up to its mean score less `reference`'s, on up to 50,000 audited rows. Columns add on the
    logit of a smooth surrogate of the score, and share its probability in proportion. A column may
    stand in for one that the table lacks."""

    attribute: pl.String = pa.Field(description="As in `decisions`.")
    group: pl.String = pa.Field(description="The group's name.")
    reference: pl.String = pa.Field(description="The control group, or else the most favoured.")
    feature: pl.String = pa.Field(
        description="A column, `(unexplained)`, `(calibration)` of `data.score`, or `(correction)`."
    )
    gap: pl.Float64 = pa.Field(description="Its part of the gap.")
    accuracy: pl.Float64 = pa.Field(nullable=True, description="What it takes off the Brier score.")
