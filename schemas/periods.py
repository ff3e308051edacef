"""The audit's table of calibration over time."""

import pandera.polars as pa
import polars as pl

from betterworld.core.holdout import WORLDS
from betterworld.schemas.audit import people_field
from betterworld.schemas.table import Table


class ByPeriod(Table):
    """One row per world and period, in order of time. Only if the study has `data.time`."""

    world: pl.String = pa.Field(isin=WORLDS, description="`better` or `real`.")
    period: pl.String = pa.Field(
        description="A day, week, month, quarter or year: the shortest that gives at most 15. For "
        "numbers, each value, or tenths of the rows if there are more."
    )
    rows: pl.Int64 = pa.Field(ge=1, description="Audited rows.")
    people: pl.Int64 = people_field()
    mean_score: pl.Float64 = pa.Field(ge=0, le=1, description="As in `cohorts`, like all below.")
    mean_label: pl.Float64 = pa.Field(ge=0, le=1, description="The outcome rate in this world.")
    bias: pl.Float64 = pa.Field(ge=-1, le=1, description="`mean_score` − `mean_label`.")
    lower: pl.Float64 = pa.Field(description="An interval for the true bias, from here")
    upper: pl.Float64 = pa.Field(description="to here. They hold for all periods at once.")
    calibration_error: pl.Float64 = pa.Field(
        ge=0, le=1, description="The observed average error over the score's levels."
    )
    error_at_least: pl.Float64 = pa.Field(ge=0, le=1, description="A lower bound on the true one.")
    error_at_most: pl.Float64 = pa.Field(ge=0, le=1, description="An upper bound on it.")
    flagged: pl.Boolean = pa.Field(description="The score is off beyond chance in this period.")
