"""Schemas of the main audit tables. Rates and means are weighted, and omit rows of weight 0.
They also omit rows that have no outcome, except for selection rates and impact ratios."""

import pandera.polars as pa
import polars as pl

from betterworld.schemas import fields
from betterworld.schemas.table import Table


class Summary(Table):
    """One row per world: is the score multi-accurate and multicalibrated within α?"""

    world: pl.String = fields.world()
    verdict: pl.String = pa.Field(
        isin=("pass", "fail", "inconclusive"), description="`pass`, `fail` or `inconclusive`."
    )
    alpha: pl.Float64 = fields.share("The tolerance α that the study asked for.")
    alpha_refuted: pl.Float64 = fields.share(
        "The score is shown to miss every tolerance below this."
    )
    alpha_certified: pl.Float64 = fields.share("The score is shown to meet this tolerance.")
    bias_refuted: pl.Float64 = fields.share(
        "`alpha_refuted` for cohort means alone (Definition 2)."
    )
    bias_certified: pl.Float64 = fields.share("`alpha_certified` for cohort means alone.")
    rows: pl.Int64 = pa.Field(ge=0, description=fields.ROWS)
    people: pl.Int64 = fields.people()
    rows_needed: pl.Int64 = pa.Field(
        ge=0, nullable=True, description="About how many audited rows might give a pass."
    )
    cohorts: pl.Int64 = pa.Field(ge=0, description="Cohorts that hold any audited row.")
    cohorts_judged: pl.Int64 = pa.Field(ge=0, description="Those that are `judged`.")
    cohorts_flagged: pl.Int64 = pa.Field(ge=0, description="Cohorts that are `flagged`.")
    worst_cohort: pl.String = pa.Field(nullable=True, description="The cohort behind the verdict.")
    beta: pl.Float64 = fields.share("The risk β that the study allows.")
    cohorts_certified: pl.Int64 = pa.Field(ge=0, description="Judged cohorts that are `certified`.")
    certified_share: pl.Float64 = fields.share(
        "Every cohort with at least this share is `certified`. Null if the largest is not.", True
    )
    error_at_most: pl.Float64 = fields.share(
        "No judged cohort errs more. As one claim, it is tighter than those in `cohorts`."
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
        nullable=True, description="`data.folds`, if the audit is of the recipe."
    )
    cohorts_off: pl.Int64 = pa.Field(ge=0, description="Cohorts that are `off`.")
    furthest_off: pl.String = pa.Field(nullable=True, description="The one that is furthest off.")
    off_by: pl.Float64 = fields.share("Its `off_by`.", True)


class CohortAudit(Table):
    """One row per world and cohort that holds any audited row."""

    world: pl.String = fields.world()
    cohort: pl.String = pa.Field(description="The cohort's name.")
    rows: pl.Int64 = pa.Field(ge=1, description=fields.ROWS)
    people: pl.Int64 = fields.people()
    share: pl.Float64 = fields.share("Its share of all audited weight.")
    judged: pl.Boolean = pa.Field(description="`share` ≥ γ, and ten people or more.")
    mean_score: pl.Float64 = fields.share(fields.SCORE)
    mean_label: pl.Float64 = fields.share(fields.LABEL)
    bias: pl.Float64 = fields.signed(fields.BIAS)
    lower: pl.Float64 = fields.signed(fields.LOWER)
    upper: pl.Float64 = fields.signed(fields.UPPER)
    calibration_error: pl.Float64 = fields.share(fields.OBSERVED)
    alpha_refuted: pl.Float64 = fields.share(
        "The score is shown to miss every tolerance below this."
    )
    alpha_certified: pl.Float64 = fields.share("The score is shown to meet this tolerance.")
    flagged: pl.Boolean = pa.Field(description=fields.FLAGGED)
    error_at_least: pl.Float64 = fields.share(fields.AT_LEAST)
    error_at_most: pl.Float64 = fields.share(fields.AT_MOST)
    certified: pl.Boolean = pa.Field(description="`error_at_most` ≤ α, and `alpha_refuted` ≤ α.")
    correction_error: pl.Float64 = fields.share(
        "How far a learned correction's error could move `mean_label`."
    )
    effective_rows: pl.Float64 = fields.positive("Its weight over that of its heaviest person.")
    mean_square: pl.Float64 = fields.positive("Its squared residuals, per effective row.")
    off_by: pl.Float64 = fields.share(
        "The largest of `error_at_least`, `alpha_refuted` and a history's."
    )
    off: pl.Boolean = pa.Field(description="`judged`, and `off_by` > α.")
    observed_over_expected: pl.Float64 = fields.positive(
        "The rate of the outcome that is rarer for everyone, over the score's mean chance of it."
    )
    ratio_lower: pl.Float64 = fields.positive("Lower end of its interval.")
    ratio_upper: pl.Float64 = fields.positive("Upper end.")


class CellAudit(Table):
    """One row per world, cohort and level that holds any audited row."""

    world: pl.String = fields.world()
    cohort: pl.String = pa.Field(description="The cohort's name.")
    level: pl.Float64 = fields.share("The midpoint of the cell's stretch of scores.")
    rows: pl.Int64 = pa.Field(ge=1, description=fields.ROWS)
    people: pl.Int64 = fields.people()
    share: pl.Float64 = fields.share("Its share of the cohort's weight.")
    mean_score: pl.Float64 = fields.share(fields.SCORE)
    mean_label: pl.Float64 = fields.share(fields.LABEL)
    bias: pl.Float64 = fields.signed(fields.BIAS)
    lower: pl.Float64 = fields.signed(fields.LOWER)
    upper: pl.Float64 = fields.signed(fields.UPPER)
    flagged: pl.Boolean = pa.Field(description=fields.FLAGGED)


class GroupAudit(Table):
    """One row per score, group and threshold. `everyone` comes first, as a group of its own. The
    columns before `threshold`, and the last five, are the same at every threshold."""

    score: pl.String = pa.Field(
        isin=("audited", "real_world"),
        description="`audited`, or `real_world` for the model without its correction.",
    )
    group: pl.String = pa.Field(description="The group's name.")
    rows: pl.Int64 = pa.Field(ge=1, description=fields.ROWS)
    people: pl.Int64 = fields.people()
    real_rate: pl.Float64 = fields.share("Recorded rate of the favourable outcome.")
    better_rate: pl.Float64 = fields.share("Its rate in the better world.")
    mean_score: pl.Float64 = fields.share("Mean of this score.")
    log_loss_real: pl.Float64 = fields.positive("This score's log loss on recorded outcomes.")
    log_loss_better: pl.Float64 = fields.positive("Its log loss on the better-world samples.")
    auc_real: pl.Float64 = fields.share(
        "Its AUC on recorded outcomes; null if all are alike.", True
    )
    auc_better: pl.Float64 = fields.share("Its AUC on the better-world samples.", True)
    survived: pl.Float64 = pa.Field(
        nullable=True,
        description="The score's move of this group against everyone, over the correction's.",
    )
    threshold: pl.Float64 = fields.share("A row is selected if its score is at least this.")
    selection_rate: pl.Float64 = fields.share("The share of the group that is selected.")
    selection_lower: pl.Float64 = fields.share("Lower end of its interval.")
    selection_upper: pl.Float64 = fields.share("Upper end of its interval.")
    impact_ratio: pl.Float64 = fields.positive(
        "`selection_rate` over the highest among groups of 30 or more people. Null if that is 0."
    )
    impact_lower: pl.Float64 = fields.positive("Lower end of its interval.")
    impact_upper: pl.Float64 = fields.positive("Upper end of its interval.")
    status: pl.String = pa.Field(
        isin=("ok", "few rows", "none selected", "no reference"),
        description="`ok`, `few rows` (under 30 people), `none selected` or `no reference`.",
    )
    error_at_least: pl.Float64 = fields.share(
        f"{fields.AT_LEAST} Better world; null for `real_world`.", True
    )
    error_at_most: pl.Float64 = fields.share("Upper bound on it.", True)
    auc_noise: pl.Float64 = fields.positive(
        "A score with no skill has an `auc_real` above 0.5 plus this with probability β / 2."
    )
    existing_mean: pl.Float64 = fields.share("Mean of the existing score, if there is one.", True)
    existing_auc: pl.Float64 = fields.share("Its AUC on recorded outcomes.", True)


class Discovered(Table):
    """One row per unlisted subgroup whose score is off in the better world. Rules are found on one
    half of a sample, and every figure here comes from the other half."""

    rule: pl.String = pa.Field(description="Up to three conditions, joined by `&`.")
    rows: pl.Int64 = pa.Field(ge=1, description="Rows of the confirming half that meet the rule.")
    share: pl.Float64 = fields.share("Their share of that half's weight.")
    mean_score: pl.Float64 = fields.share(fields.SCORE)
    mean_label: pl.Float64 = fields.share(fields.LABEL)
    bias: pl.Float64 = fields.signed(fields.BIAS)
    lower: pl.Float64 = fields.signed(fields.LOWER)
    upper: pl.Float64 = fields.signed(fields.UPPER)


class Features(Table):
    """One row per value or band of each column that a model reads, the most important column first.
    Up to 2,000 audited people are given another's value, in one column at a time. Of more than 60
    columns, those that tell most of the score by themselves are measured."""

    feature: pl.String = pa.Field(description="The column.")
    importance: pl.Float64 = fields.share("Mean distance that the swap moves a better-world score.")
    accuracy: pl.Float64 = fields.signed(
        "Its rise in better-world Brier score. Null with folds.", True
    )
    value: pl.String = pa.Field(description="A value or band, as a condition.")
    rows: pl.Int64 = pa.Field(ge=1, description="People of the sample who have it.")
    moved: pl.Float64 = fields.signed(
        "How 300 people's mean score moves if all take its middle value."
    )


AUDIT_TABLES: dict[str, type[Table]] = {
    "summary": Summary,
    "cohorts": CohortAudit,
    "cells": CellAudit,
    "groups": GroupAudit,
    "discovered": Discovered,
    "features": Features,
}
