"""The audit's table of calibration over time."""

import pandera.polars as pa
import polars as pl

from betterworld.schemas import fields
from betterworld.schemas.table import Table


class ByPeriod(Table):
    """One row per world and period, in order of time. Only if the study has `data.time`."""

    world: pl.String = fields.world()
    period: pl.String = pa.Field(
        description="The shortest calendar unit that gives at most 15, or a band of numbers."
    )
    rows: pl.Int64 = pa.Field(ge=1, description=fields.ROWS)
    people: pl.Int64 = fields.people()
    mean_score: pl.Float64 = fields.share(fields.SCORE)
    mean_label: pl.Float64 = fields.share(fields.LABEL)
    bias: pl.Float64 = fields.signed(fields.BIAS)
    lower: pl.Float64 = fields.signed(fields.LOWER)
    upper: pl.Float64 = fields.signed(fields.UPPER)
    calibration_error: pl.Float64 = fields.share(fields.OBSERVED)
    error_at_least: pl.Float64 = fields.share(fields.AT_LEAST)
    error_at_most: pl.Float64 = fields.share(fields.AT_MOST)
    flagged: pl.Boolean = pa.Field(description=fields.FLAGGED)
