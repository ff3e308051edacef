"""Schema of the history that `monitor` keeps: a model's audit figures, period by period."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import pandera.polars as pa
import polars as pl

from betterworld.schemas import fields
from betterworld.schemas.table import Table

TRAINING = "training"
"""The period of the model's own audit, in the table `trend`."""


def table_hash(inputs: Mapping[str, str]) -> str:
    """A 12-digit id of a table: the start of its one file's SHA-256, or of a hash of them all."""
    joined = "".join(sorted(inputs.values()))
    return (joined if len(inputs) == 1 else sha256(joined.encode()).hexdigest())[:12]


def _optional(description: str) -> Any:
    return pa.Field(nullable=True, description=description)


class History(Table):
    """From `monitor`: one row per model, period and cohort or group. `audit/trend` has the current
    model's, after its own audit as the period `training`."""

    run: pl.String = pa.Field(description="The model's run.")
    period: pl.String = pa.Field(description="The period's name.")
    first: pl.Float64 = _optional("Its earliest `data.time`, in days from 1970 for dates.")
    last: pl.Float64 = _optional("Its latest.")
    table: pl.String = pa.Field(description="The start of its table's SHA-256.")
    cohort: pl.String = pa.Field(description="The cohort or group.")
    rows: pl.Int64 = pa.Field(ge=0, description="Rows with an outcome or, if none has, all.")
    people: pl.Int64 = fields.people()
    share: pl.Float64 = _optional("As in `cohorts`.")
    bias: pl.Float64 = _optional("Likewise.")
    correction_error: pl.Float64 = _optional("Likewise.")
    effective_rows: pl.Float64 = _optional("Likewise.")
    mean_square: pl.Float64 = _optional("Likewise.")
    off_alone_by: pl.Float64 = _optional("`off_by` if this period alone shows it off, or 0.")
    off_by: pl.Float64 = _optional("That, or a larger bias shown over time.")
    off: pl.Boolean = pa.Field(description="`off_by` > α.")
    since: pl.String = _optional("When that most likely began.")
    recorded_rate: pl.Float64 = _optional("Of the favourable outcome.")
    auc: pl.Float64 = _optional("On recorded outcomes.")
    selection_rate: pl.Float64 = _optional("As in `decisions`.")
    impact_ratio: pl.Float64 = _optional("Likewise. For `everyone`, the lowest.")
    value: pl.Float64 = _optional("Likewise, per row with an outcome.")
    score_psi: pl.Float64 = _optional("Against training.")
    sketch: pl.Binary = _optional("Hashes that count the people who recur.")
