"""Schemas of the Parquet files that the pipeline's stages write before the audit."""

import sys

import pandera.polars as pa
import polars as pl

from betterworld.schemas.handles import PREDICTIONS, SCORES, UNPATCHED
from betterworld.schemas.table import Table

PREFIX = "x:"
"""Stands before each of the user's columns, so that their names can never clash with ours."""

_ROW = "Position in the input, from 0."
_FOLD = "Which model gave the scores. 0 is the one that is published; others never saw the row."
_REAL = "The probability of the favourable outcome as things are."
_OUTCOME = "1 if the outcome was favourable. Null, like all that follows from it, if unobserved."
GROUP_SAMPLES = "group_samples.parquet"
"""With proxies: the samples again, with a row for each group that each person may be in."""
_FINITE = sys.float_info.max


class Outcomes(Table):
    """One row per input row. The user's columns follow, each named `x:` and then its own name."""

    row: pl.UInt64 = pa.Field(description=_ROW)
    real_outcome: pl.Int8 = pa.Field(isin=(0, 1), nullable=True, description=_OUTCOME)
    weight: pl.Float64 = pa.Field(ge=0, le=_FINITE, description="`data.weight`, or 1.")
    score: pl.Float64 = pa.Field(
        ge=0,
        le=1,
        nullable=True,
        description="`data.score` as a probability of the favourable outcome, if there is one. "
        "Points keep only their order.",
    )

    class Config:
        strict = False


class Partition(Table):
    """One row per input row: which side of the holdout it is on, and in which instantiation."""

    row: pl.UInt64 = pa.Field(description=_ROW)
    split: pl.String = pa.Field(isin=("train", "holdout"), description="`train` or `holdout`.")
    instantiation: pl.UInt16 = pa.Field(
        nullable=True, description="From 0 to ℓ − 1; null in the holdout."
    )
    person: pl.UInt64 = pa.Field(description="Rows with one `data.id` share this number.")
    person_rows: pl.UInt32 = pa.Field(ge=1, description="How many rows this person has.")
    outcome: pl.Int8 = pa.Field(
        isin=(0, 1),
        nullable=True,
        description="The outcome that Algorithm 1 sees: the recorded one, unless "
        '`individual = "features"` froze an earlier one.',
    )


class Parameters(Table):
    """One row per instantiation, group and parameter. Empty if the transformation is explicit."""

    instantiation: pl.UInt16 = pa.Field(description="From 0 to ℓ − 1.")
    group: pl.String = pa.Field(description="The group's name.")
    parameter: pl.String = pa.Field(
        description="For statistical parity, `rate`, `target`, `lift` and `slope`; for selection "
        "parity, `shift`; for distribution parity, `mean_move` and its curve's `knot_` points."
    )
    value: pl.Float64 = pa.Field(
        ge=-_FINITE,
        le=_FINITE,
        nullable=True,
        description="The value that makes samples: learned from all other instantiations, or "
        "from this one alone if labels are drawn.",
    )
    own_value: pl.Float64 = pa.Field(
        ge=-_FINITE,
        le=_FINITE,
        nullable=True,
        description="Learned from this instantiation alone. These are independent, so they "
        "measure stability.",
    )


class Rates(Table):
    """One row per group of a correction that learns, with sums over its training rows. An audit
    bounds the error of a parity correction from these."""

    group: pl.String = pa.Field(description="The group's name.")
    weight: pl.Float64 = pa.Field(ge=0, description="Total weight.")
    squares: pl.Float64 = pa.Field(ge=0, description="Total of each row's design effect × weight².")
    favourable: pl.Float64 = pa.Field(ge=0, description="Weight of the favourable outcomes.")
    heaviest: pl.Float64 = pa.Field(ge=0, description="The largest design effect × weight.")


class Samples(Table):
    """One row per input row: its outcome here, and in the better world."""

    row: pl.UInt64 = pa.Field(description=_ROW)
    real_outcome: pl.Int8 = pa.Field(isin=(0, 1), nullable=True, description=_OUTCOME)
    better_probability: pl.Float64 = pa.Field(
        ge=0, le=1, nullable=True, description="τ(x, y), by parameters that did not see this row."
    )
    better_outcome: pl.Int8 = pa.Field(
        isin=(0, 1), nullable=True, description="A coin that comes up 1 with `better_probability`."
    )


class Predictions(Table):
    """One row per input row: what the real-world predictor says of it."""

    row: pl.UInt64 = pa.Field(description=_ROW)
    fold: pl.UInt8 = pa.Field(description=_FOLD)
    real_world_score: pl.Float64 = pa.Field(ge=0, le=1, description=_REAL)


class Scores(Table):
    """One row per input row: the scores behind every figure of the audit."""

    row: pl.UInt64 = pa.Field(description=_ROW)
    fold: pl.UInt8 = pa.Field(description=_FOLD)
    audited: pl.Boolean = pa.Field(
        description="Whether the audit covers the row: the holdout's, or with folds all."
    )
    real_world_score: pl.Float64 = pa.Field(ge=0, le=1, description=_REAL)
    better_world_score: pl.Float64 = pa.Field(
        ge=0, le=1, description="The probability of the favourable outcome in the declared world."
    )


ROW_TABLES: dict[str, type[Table]] = {
    "outcomes.parquet": Outcomes,
    "partition.parquet": Partition,
    "samples.parquet": Samples,
    GROUP_SAMPLES: Samples,
    SCORES: Scores,
    UNPATCHED: Scores,
    PREDICTIONS: Predictions,
}
"""The tables that have a row for each row of the input, and so are as private as it is."""
