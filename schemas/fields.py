"""The kinds of column, and the descriptions, that several of the audit's tables share."""

from typing import Any

import pandera.polars as pa


def share(description: str, nullable: bool = False) -> Any:
    """Define a pandera column whose values lie from 0 to 1."""
    return pa.Field(ge=0, le=1, nullable=nullable, description=description)


def signed(description: str, nullable: bool = False) -> Any:
    """Define a pandera column whose values lie from −1 to 1."""
    return pa.Field(ge=-1, le=1, nullable=nullable, description=description)


def positive(description: str) -> Any:
    return pa.Field(ge=0, lt=float("inf"), nullable=True, description=description)


def people() -> Any:
    """Define the column that counts a row's people; under ten, its figures are withheld."""
    return pa.Field(
        ge=0, description="People in those rows, at least. Under ten, no figure is shown elsewhere."
    )


def world() -> Any:
    return pa.Field(
        isin=("better", "real"),
        description="What the score is held against: `better` for the better-world samples, "
        "`real` for recorded outcomes.",
    )


BIAS = "`mean_score` − `mean_label`: positive if the score is too high."
LOWER = "Lower end of the interval for the true bias."
UPPER = "Upper end of that interval."
AT_LEAST = "Lower bound on the true average error."
AT_MOST = "Upper bound on it."
LABEL = "Mean better-world sample, or recorded rate."
OBSERVED = "Mean absolute bias over levels, which noise inflates."
FLAGGED = "Miscalibrated beyond chance, by however little."
ROWS = "Audited rows in it."
SCORE = "Mean audited score."
