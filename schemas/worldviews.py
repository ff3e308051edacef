"""Schema of the audit table `worldviews`, which tests beliefs about bias in the data."""

import sys

import pandera.polars as pa
import polars as pl

from betterworld.core.worldviews.entry import FINDINGS, MEASURES, SPACES
from betterworld.schemas.table import Table

_FINITE = sys.float_info.max


class Worldviews(Table):
    """One row per claim or measure, of one space or of the map from one space to another."""

    measure: pl.String = pa.Field(isin=MEASURES, description="See [worldviews](worldviews.md).")
    world: pl.String = pa.Field(
        isin=("better", "real"),
        nullable=True,
        description="Whose score the row is about: `better` or `real`. Null if neither.",
    )
    source: pl.String = pa.Field(
        isin=SPACES,
        description="The space that is measured or mapped from: `construct`, `observed`, "
        "`outcome`, `real_score` or `better_score`.",
    )
    target: pl.String = pa.Field(
        isin=SPACES, nullable=True, description="The space mapped to. Null if there is no map."
    )
    group: pl.String = pa.Field(
        nullable=True, description="The group measured, or the one that decided a claim."
    )
    reference: pl.String = pa.Field(
        nullable=True, description="The group that `group` is compared with: the largest."
    )
    value: pl.Float64 = pa.Field(
        ge=-_FINITE, le=_FINITE, nullable=True, description="Null if not tested or undefined."
    )
    floor: pl.Float64 = pa.Field(
        ge=0,
        le=_FINITE,
        nullable=True,
        description="A size that `value` passes by chance one time in twenty.",
    )
    limit: pl.Float64 = pa.Field(
        gt=0, le=_FINITE, nullable=True, description="What a claim's `value` is judged against."
    )
    finding: pl.String = pa.Field(
        isin=FINDINGS,
        description="`supported`, `refuted`, `inconclusive`, `assumed`, `measured` or `undefined`.",
    )
    exact: pl.Boolean = pa.Field(
        nullable=True,
        description="False if `value` comes from a sample.",
    )
    note: pl.String = pa.Field(
        nullable=True, description="Why a value is missing, or what a space is made of."
    )
