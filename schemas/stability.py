"""The audit's tables on the correction itself: what it does, and how much of that is chance."""

from typing import Any

import pandera.polars as pa
import polars as pl

from betterworld.schemas.table import Table


def _share(description: str, nullable: bool = False) -> Any:
    return pa.Field(ge=0, le=1, nullable=nullable, description=description)


class Stability(Table):
    """One row for everyone, then one per audited group of the transformation: how far one run of
    the correction can fall from the canonical predictor (Definitions 6 to 8), at the real-world
    score. A learned correction with one instantiation has nulls for what cannot be measured."""

    group: pl.String = pa.Field(description="`everyone`, or the group's name.")
    share: pl.Float64 = _share("Its share of the audited weight.")
    real_mean: pl.Float64 = _share("Mean real-world score.")
    canonical_mean: pl.Float64 = _share("Mean of the canonical predictor (Definition 6).")
    part_spread: pl.Float64 = _share(
        "Standard deviation of that mean between instantiations, each learning alone. The whole "
        "table's is smaller by about √ℓ, and the two errors below are for the whole table.",
        nullable=True,
    )
    coin_distance: pl.Float64 = _share(
        "Mean distance between a person's answer and their average answer over τ's coins."
    )
    global_error: pl.Float64 = _share(
        "The α of Definition 7: the mean distance, person by person, from the canonical "
        "predictor that is exceeded with chance β.",
        nullable=True,
    )
    large_set_error: pl.Float64 = _share(
        "The α of Definition 8: the same for the distance between the group's two means.",
        nullable=True,
    )
    globally_stable: pl.Boolean = pa.Field(nullable=True, description="`global_error` ≤ α.")
    large_set_stable: pl.Boolean = pa.Field(nullable=True, description="`large_set_error` ≤ α.")
    washed_out: pl.Boolean = pa.Field(
        description="Coins move at least 1% of the group by more than α, and scores keep only "
        "the average."
    )


class CorrectionCurve(Table):
    """The canonical τ(p) at p = 0, 0.05, ..., 1, for the 12 largest audited groups at most."""

    group: pl.String = pa.Field(description="The group's name.")
    p: pl.Float64 = _share("A real-world probability.")
    corrected: pl.Float64 = _share("The better-world probability, averaged over the group.")
    lower: pl.Float64 = _share(
        "Lower end of its 1 − β interval for the learner's error. Equal to `corrected` if "
        "nothing is learned, or there is only one instantiation."
    )
    upper: pl.Float64 = _share("Upper end of that interval.")


STABILITY_TABLES: dict[str, type[Table]] = {"stability": Stability, "correction": CorrectionCurve}
