"""The audit's own tables. Rates and means are weighted, and rows of weight 0 are left out.

So are rows that have no outcome, except from selection rates and impact ratios.
"""

from typing import Any

import pandera.polars as pa
import polars as pl

from betterworld.schemas.table import Table


def _share(description: str, nullable: bool = False) -> Any:
    return pa.Field(ge=0, le=1, nullable=nullable, description=description)


def _signed(description: str, nullable: bool = False) -> Any:
    return pa.Field(ge=-1, le=1, nullable=nullable, description=description)


def _positive(description: str) -> Any:
    return pa.Field(ge=0, lt=float("inf"), nullable=True, description=description)


def people_field() -> Any:
    """The column by which a row's figures are shown or withheld."""
    return pa.Field(
        ge=0, description="People in those rows, at least. Under ten, no figure is shown elsewhere."
    )


def _world() -> Any:
    return pa.Field(
        isin=("better", "real"),
        description="What the score is held against: `better` for the better-world samples, "
        "`real` for recorded outcomes.",
    )


_BIAS = "`mean_score` − `mean_label`: positive if the score is too high."
_LOWER = "Lower end of the interval for the true bias."
_UPPER = "Upper end of that interval."
_AT_LEAST = "Lower bound on the average error: the true absolute bias, averaged over levels."
_AT_MOST = "Upper bound on it. All of a world's bounds hold together, except with probability β."
_LABEL = "Mean better-world sample, or recorded rate."


class Summary(Table):
    """One row per world: is the score multi-accurate and multicalibrated within α?"""

    world: pl.String = _world()
    verdict: pl.String = pa.Field(
        isin=("pass", "fail", "inconclusive"),
        description="`fail` if `alpha_refuted` > α, `pass` if `alpha_certified` ≤ α, and "
        "otherwise `inconclusive`.",
    )
    alpha: pl.Float64 = _share("The tolerance α that the study asked for.")
    alpha_refuted: pl.Float64 = _share("The score is shown to miss every tolerance below this.")
    alpha_certified: pl.Float64 = _share("The score is shown to meet this tolerance.")
    bias_refuted: pl.Float64 = _share("`alpha_refuted` for cohort means alone (Definition 2).")
    bias_certified: pl.Float64 = _share("`alpha_certified` for cohort means alone.")
    rows: pl.Int64 = pa.Field(ge=0, description="Rows audited.")
    people: pl.Int64 = people_field()
    rows_needed: pl.Int64 = pa.Field(
        ge=0,
        nullable=True,
        description="If inconclusive, about how many audited rows would give a pass, should the "
        "errors that are not yet shown prove to be noise.",
    )
    cohorts: pl.Int64 = pa.Field(ge=0, description="Cohorts that hold any audited row.")
    cohorts_judged: pl.Int64 = pa.Field(ge=0, description="Those that are `judged`.")
    cohorts_flagged: pl.Int64 = pa.Field(ge=0, description="Cohorts that are `flagged`.")
    worst_cohort: pl.String = pa.Field(
        nullable=True,
        description="The cohort behind `alpha_refuted` on a fail, else behind `alpha_certified`.",
    )
    beta: pl.Float64 = _share("The risk β that the study allows.")
    cohorts_certified: pl.Int64 = pa.Field(ge=0, description="Judged cohorts that are `certified`.")
    certified_share: pl.Float64 = _share(
        "Every cohort with at least this share is `certified`. Null if the largest is not.", True
    )
    error_at_most: pl.Float64 = _share(
        "No judged cohort's average error is above this. As one claim and not one for each "
        "cohort, it is tighter than the largest in `cohorts`; so is `alpha_certified`."
    )
    least_certain_cohort: pl.String = pa.Field(
        nullable=True, description="The cohort behind `error_at_most`."
    )
    withheld: pl.String = pa.Field(
        nullable=True, description="Why these rows certify nothing; null if they can."
    )
    target_set_by: pl.String = pa.Field(
        nullable=True, description="The groups whose rate is the target of a parity correction."
    )
    folds: pl.Int64 = pa.Field(
        nullable=True,
        description="`data.folds`, if the audit is of the recipe and not of the model that ships.",
    )
    cohorts_off: pl.Int64 = pa.Field(ge=0, description="Cohorts that are `off`.")
    furthest_off: pl.String = pa.Field(nullable=True, description="The one that is furthest off.")
    off_by: pl.Float64 = _share("Its `off_by`.", True)


class CohortAudit(Table):
    """One row per world and cohort that holds any audited row."""

    world: pl.String = _world()
    cohort: pl.String = pa.Field(description="The cohort's name.")
    rows: pl.Int64 = pa.Field(ge=1, description="Audited rows in the cohort.")
    people: pl.Int64 = people_field()
    share: pl.Float64 = _share("Its share of all audited weight.")
    judged: pl.Boolean = pa.Field(
        description="`share` ≥ γ and ten people or more, so it counts toward the verdict."
    )
    mean_score: pl.Float64 = _share("Mean audited score.")
    mean_label: pl.Float64 = _share(_LABEL)
    bias: pl.Float64 = _signed(_BIAS)
    lower: pl.Float64 = _signed(_LOWER)
    upper: pl.Float64 = _signed(_UPPER)
    calibration_error: pl.Float64 = _share(
        "Mean absolute bias of its cells. Noise inflates this in small cohorts."
    )
    alpha_refuted: pl.Float64 = _share("This cohort is shown to miss every tolerance below this.")
    alpha_certified: pl.Float64 = _share("This cohort is shown to meet this tolerance.")
    flagged: pl.Boolean = pa.Field(
        description="Miscalibrated beyond chance, by however little. A true score gets any flag "
        "in a world's cohorts or cells with probability at most β."
    )
    error_at_least: pl.Float64 = _share(_AT_LEAST)
    error_at_most: pl.Float64 = _share(_AT_MOST)
    certified: pl.Boolean = pa.Field(description="`error_at_most` ≤ α, and `alpha_refuted` ≤ α.")
    correction_error: pl.Float64 = _share(
        "How far a learned correction's own error could move `mean_label`. Every bound, interval "
        "and flag allows for it."
    )
    effective_rows: pl.Float64 = _positive("Its weight over that of its heaviest person.")
    mean_square: pl.Float64 = _positive("Its squared residuals, per effective row.")
    off_by: pl.Float64 = _share("The largest of `error_at_least`, `alpha_refuted` and a history's.")
    off: pl.Boolean = pa.Field(
        description="`judged`, and `off_by` > α. In the better world, one such cohort holds a run "
        "back, and fails `audit --strict` and `monitor`."
    )
    observed_over_expected: pl.Float64 = _positive(
        "The rate of the outcome that is rarer for everyone, over the score's mean chance of it."
    )
    ratio_lower: pl.Float64 = _positive("Lower end of its interval.")
    ratio_upper: pl.Float64 = _positive("Upper end.")


class CellAudit(Table):
    """One row per world, cohort and level that holds any audited row."""

    world: pl.String = _world()
    cohort: pl.String = pa.Field(description="The cohort's name.")
    level: pl.Float64 = _share("The midpoint of the cell's stretch of scores.")
    rows: pl.Int64 = pa.Field(ge=1, description="Audited rows in the cell.")
    people: pl.Int64 = people_field()
    share: pl.Float64 = _share("Its share of the cohort's weight.")
    mean_score: pl.Float64 = _share("Mean audited score.")
    mean_label: pl.Float64 = _share(_LABEL)
    bias: pl.Float64 = _signed(_BIAS)
    lower: pl.Float64 = _signed(_LOWER)
    upper: pl.Float64 = _signed(_UPPER)
    flagged: pl.Boolean = pa.Field(description="The cell's bias is beyond chance.")


class GroupAudit(Table):
    """One row per score, group and threshold. `everyone` comes first, as a group of its own. The
    columns before `threshold`, and the last five, are the same at every threshold."""

    score: pl.String = pa.Field(
        isin=("audited", "real_world"),
        description="`audited` is the better-world score, or the column given to `audit`. "
        "`real_world` is the model's score without the correction; `audit` has none.",
    )
    group: pl.String = pa.Field(description="The group's name.")
    rows: pl.Int64 = pa.Field(ge=1, description="Audited rows in the group.")
    people: pl.Int64 = people_field()
    real_rate: pl.Float64 = _share("Recorded rate of the favourable outcome.")
    better_rate: pl.Float64 = _share("Its rate in the better world.")
    mean_score: pl.Float64 = _share("Mean of this score.")
    log_loss_real: pl.Float64 = _positive("This score's log loss on recorded outcomes.")
    log_loss_better: pl.Float64 = _positive("Its log loss on the better-world samples.")
    auc_real: pl.Float64 = _share("Its AUC on recorded outcomes; null if all are alike.", True)
    auc_better: pl.Float64 = _share("Its AUC on the better-world samples.", True)
    survived: pl.Float64 = pa.Field(
        nullable=True,
        description="How far the audited score moves this group against everyone, as a share of "
        "how far the correction does. Null if the correction moves it by less than 0.005, or "
        "there is no real-world score to compare with.",
    )
    threshold: pl.Float64 = _share("A row is selected if its score is at least this.")
    selection_rate: pl.Float64 = _share("The share of the group that is selected.")
    selection_lower: pl.Float64 = _share("Lower end of its interval.")
    selection_upper: pl.Float64 = _share("Upper end of its interval.")
    impact_ratio: pl.Float64 = _positive(
        "`selection_rate` over the highest among groups of 30 or more people. Null if that is 0."
    )
    impact_lower: pl.Float64 = _positive("Lower end of its interval.")
    impact_upper: pl.Float64 = _positive("Upper end of its interval; null if there is none.")
    status: pl.String = pa.Field(
        isin=("ok", "few rows", "none selected", "no reference"),
        description="`no reference` if no ratio exists; `few rows` under 30 people; `none "
        "selected` if nobody in this group reaches the threshold; otherwise `ok`.",
    )
    error_at_least: pl.Float64 = _share(f"{_AT_LEAST} Better world; null for `real_world`.", True)
    error_at_most: pl.Float64 = _share("Upper bound on it.", True)
    auc_noise: pl.Float64 = _positive(
        "A score with no skill has an `auc_real` above 0.5 plus this with probability β / 2."
    )
    existing_mean: pl.Float64 = _share("Mean of the existing score, if there is one.", True)
    existing_auc: pl.Float64 = _share("Its AUC on recorded outcomes.", True)


class Discovered(Table):
    """One row per unlisted subgroup whose score is off in the better world. Rules are found on one
    half of a sample, and every figure here comes from the other half."""

    rule: pl.String = pa.Field(description="Up to three conditions, joined by `&`.")
    rows: pl.Int64 = pa.Field(ge=1, description="Rows of the confirming half that meet the rule.")
    share: pl.Float64 = _share("Their share of that half's weight.")
    mean_score: pl.Float64 = _share("Mean audited score.")
    mean_label: pl.Float64 = _share("Mean better-world sample.")
    bias: pl.Float64 = _signed(_BIAS)
    lower: pl.Float64 = _signed(_LOWER)
    upper: pl.Float64 = _signed(_UPPER)


class Features(Table):
    """One row per value or band of each column that a model reads, the most important column first.
    Up to 2,000 audited people are given another's value, in one column at a time. Of more than 60
    columns, those that tell most of the score by themselves are measured."""

    feature: pl.String = pa.Field(description="The column.")
    importance: pl.Float64 = _share("Mean distance that the swap moves a better-world score.")
    accuracy: pl.Float64 = _signed("Its rise in better-world Brier score. Null with folds.", True)
    value: pl.String = pa.Field(description="A value or band, as a condition.")
    rows: pl.Int64 = pa.Field(ge=1, description="People of the sample who have it.")
    moved: pl.Float64 = _signed("How 300 people's mean score moves if all take its middle value.")


AUDIT_TABLES: dict[str, type[Table]] = {
    "summary": Summary,
    "cohorts": CohortAudit,
    "cells": CellAudit,
    "groups": GroupAudit,
    "discovered": Discovered,
    "features": Features,
}
