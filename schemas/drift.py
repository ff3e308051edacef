"""Schema of the drift table: each change from an earlier run, and whether it bars publishing."""

import pandera.polars as pa
import polars as pl

from betterworld.schemas.table import Table

MEASURES = (
    "audit",
    "rows",
    "column",
    "outcome_rate",
    "group_share",
    "mix",
    "psi",
    "score_psi",
    "auc",
    "log_loss",
    "existing_auc",
    "parameter",
    "mean_score",
    "score_movement",
    "not_compared",
)


class Drift(Table):
    """One row per comparison with an earlier run. Empty if there was none."""

    measure: pl.String = pa.Field(
        isin=MEASURES, description=f"One of {', '.join(f'`{name}`' for name in MEASURES)}."
    )
    subject: pl.String = pa.Field(description="The group, column or parameter that is compared.")
    current: pl.Float64 = pa.Field(
        nullable=True, description="The earlier run's value; null if `change` is a distance."
    )
    new: pl.Float64 = pa.Field(nullable=True, description="This run's value, likewise.")
    change: pl.Float64 = pa.Field(ge=0, description="How far the two are apart.")
    noise: pl.Float64 = pa.Field(ge=0, description="How much of that sampling alone could explain.")
    limit: pl.Float64 = pa.Field(
        ge=0,
        nullable=True,
        description="The change that `[gate]` allows beyond the noise; null if it allows any.",
    )
    exceeded: pl.Boolean = pa.Field(
        description="`change` > `noise` + `limit`, which holds the run back."
    )
    against: pl.String = pa.Field(
        isin=("current", "anchor"),
        description="The earlier run: `current`, or `anchor` for the milestone.",
    )
