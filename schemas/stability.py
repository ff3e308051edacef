"""Schemas of the audit tables on the correction: its curve, and how far it varies by chance."""

import pandera.polars as pa
import polars as pl

from betterworld.schemas import fields
from betterworld.schemas.table import Table


class Stability(Table):
    """One row for everyone, then one per audited group of the transformation: how far one run of
    the correction can fall from the canonical predictor (Definitions 6 to 8), at the real-world
    score. A learned correction with one instantiation has nulls for what cannot be measured."""

    group: pl.String = pa.Field(description="`everyone`, or the group's name.")
    share: pl.Float64 = fields.share("Its share of the audited weight.")
    real_mean: pl.Float64 = fields.share("Mean real-world score.")
    canonical_mean: pl.Float64 = fields.share("Mean of the canonical predictor (Definition 6).")
    part_spread: pl.Float64 = fields.share(
        "That mean's standard deviation between instantiations.", nullable=True
    )
    coin_distance: pl.Float64 = fields.share(
        "Mean distance between a person's answer and their average answer over τ's coins."
    )
    global_error: pl.Float64 = fields.share(
        "The α of Definition 7: the mean distance, person by person, from the canonical "
        "predictor that is exceeded with chance β.",
        nullable=True,
    )
    large_set_error: pl.Float64 = fields.share(
        "The α of Definition 8: the same for the distance between the group's two means.",
        nullable=True,
    )
    globally_stable: pl.Boolean = pa.Field(nullable=True, description="`global_error` ≤ α.")
    large_set_stable: pl.Boolean = pa.Field(nullable=True, description="`large_set_error` ≤ α.")
    washed_out: pl.Boolean = pa.Field(
        description="Coins move at least 1% of the group by more than α."
    )


class CorrectionCurve(Table):
    """The canonical τ(p) at p = 0, 0.05, ..., 1, for the 12 largest audited groups at most."""

    group: pl.String = pa.Field(description="The group's name.")
    p: pl.Float64 = fields.share("A real-world probability.")
    corrected: pl.Float64 = fields.share("The better-world probability, averaged over the group.")
    lower: pl.Float64 = fields.share("Lower end of its interval.")
    upper: pl.Float64 = fields.share("Upper end of that interval.")


STABILITY_TABLES: dict[str, type[Table]] = {"stability": Stability, "correction": CorrectionCurve}
