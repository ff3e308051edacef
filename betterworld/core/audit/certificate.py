"""Simultaneous confidence bounds on every cohort's average calibration error."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Mask, ratio, sums_by
from betterworld.core.audit.average_error import error_at_least, error_at_most
from betterworld.core.audit.residuals import Residuals
from betterworld.core.audit.sums import Sums
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.holdout import Scored

# How the risk is shared out. These add up to 1.
_JUDGED = 0.25
_IN_ORDER = 0.65
_UNJUDGED = 0.025
_LOWER_BOUNDS = 0.05
_OTHER_GROUPS = 0.025


def cohort_bounds(
    cells: Residuals, means: Residuals, judged: Mask, alpha: float, risk: float, gap: Floats
) -> tuple[Floats, Floats]:
    """Simultaneous lower and upper confidence bounds on each cohort's average calibration error.

    `means` has each cohort as one cell. Cohorts are also tested from the largest down, as far as
    the first that is not within α. Such a fixed sequence can err only at the first cohort that is
    truly off, so its risk is not divided. `gap` is added to each upper bound.
    """
    each = np.where(judged, _JUDGED / max(judged.sum(), 1), _UNJUDGED / max((~judged).sum(), 1))
    most = np.minimum(error_at_most(cells, risk * each) + gap, 1)
    order = np.argsort(-means.weight, kind="stable")
    within = error_at_most(cells, risk * _IN_ORDER) + gap <= alpha
    reached = order[np.logical_and.accumulate(within[order])]
    most[reached] = np.minimum(most[reached], alpha)
    return _at_least(cells, means, risk * _LOWER_BOUNDS), most


def group_bounds(
    sums: Sums, names: Sequence[str], levels: Levels, cohorts: pl.DataFrame, risk: float, gap: float
) -> pl.DataFrame:
    """Bound each group's mean better-world calibration error, reusing a matching cohort's bounds.

    `sums` is keyed by group and score bin, and `cohorts` has that table's better-world rows.
    """
    whole = Sums.of(sums.keys // levels.count, sums.columns)
    cells, means = Residuals.of(sums, levels, "better"), Residuals.of(whole, Levels(1), "better")
    risk *= _OTHER_GROUPS / 2
    own = {
        "group": pl.Series(names, dtype=pl.String).gather(whole.keys),
        "error_at_least": _at_least(cells, means, risk),
        "error_at_most": np.minimum(error_at_most(cells, risk / max(len(whole), 1)) + gap, 1),
    }
    listed = cohorts.rename({"cohort": "group"}).select(list(own))
    return pl.concat([listed, pl.DataFrame(own)]).unique("group", keep="first", maintain_order=True)


def fold_gaps(sample: Scored, shipped: Floats, cohorts: Cohorts, levels: Levels) -> Floats:
    """By cohort, the mean over score bins of the gap between final and out-of-fold scores.

    Errors of different folds' models can cancel in their pool, and one model's cannot.
    """
    gaps, weights = np.zeros((2, len(cohorts)))
    terms = {"weight": sample.weight, "gap": sample.weight * (shipped - sample.score)}
    for cohort in cohorts.memberships(cohorts.encode(sample.people)):
        cells = Sums.of(cohort * levels.count + levels.index(shipped), terms)
        gaps += sums_by(cells.keys // levels.count, np.abs(cells["gap"]), len(cohorts))
        weights += sums_by(cells.keys // levels.count, cells["weight"], len(cohorts))
    return ratio(gaps, weights, 1.0)


def certified_share(share: Floats, certified: Mask) -> float | None:
    """The least population share from which up all cohorts are certified; None if there is none."""
    above = share[share > share[~certified].max(initial=0)]
    return float(above.min()) if len(above) else None


def _at_least(cells: Residuals, means: Residuals, risk: float) -> Floats:
    """A lower bound on each cohort's error: the better of those from its bins and its mean."""
    each = risk / 2 / max(len(means.weight), 1)
    return np.maximum(error_at_least(cells, each), error_at_least(means, each))
