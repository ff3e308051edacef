"""Tests of whether a set of people is miscalibrated at all, by however little."""

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.audit.intervals import divergence, label_totals
from betterworld.core.audit.sums import HEAVIEST, SWING, Sums, running, starts

_ROUNDING = 1e-9


def kuiper_chance(sums: CohortSums, cohorts: Sums, world: str) -> Floats:
    """For each cohort, a calibration p-value from the range of its cumulative residuals (Kuiper).

    Residuals are summed by bin first, so ties are merged and the order of rows cannot matter.
    The range is the largest rise or fall of a martingale. Doob's inequalities bound its tail by
    e times the Chernoff bound for the final sum, or by e² times if people span several bins.
    """
    owner = sums.residuals.keys // sums.bins
    path, first = running(owner, sums.residuals[world]), starts(owner)
    top = np.maximum(np.maximum.reduceat(path, first), 0)
    bottom = np.minimum(np.minimum.reduceat(path, first), 0)
    doob = np.exp(2 if sums.repeated else 1)
    lowest, highest = label_totals(cohorts, world)
    unsure = np.maximum(highest - cohorts[world], cohorts[world] - lowest)
    return np.asarray(doob * _tail(cohorts, top - bottom - unsure, sums.repeated))


def bias_chance(sums: Sums, world: str, repeated: bool) -> Floats:
    """For each set of people, a p-value for the hypothesis that its mean score is its true rate."""
    lowest, highest = label_totals(sums, world)
    return _tail(sums, np.maximum(lowest - sums["score"], sums["score"] - highest), repeated)


def _tail(sums: Sums, distance: Floats, repeated: bool) -> Floats:
    """Bound the chance that total label and total score differ by `distance` if scores are true."""
    weight, unit, score = sums["weight"], sums[HEAVIEST], sums.mean("score")
    distance = np.maximum(distance - _ROUNDING * weight, 0)
    spread, reach = np.maximum(sums["variance"] / unit**2, 1e-100), distance / unit
    bennett = (spread + reach) * np.log1p(reach / spread) - reach
    if repeated or SWING in sums.columns:
        return np.asarray(2 * np.exp(-bennett))
    # Hoeffding's KL bound is the tighter for scores near one half. It is infinite outside [0, 1].
    up, down = (
        weight / unit * divergence(score + d / weight, score) for d in (distance, -distance)
    )
    return np.asarray(np.exp(-np.maximum(bennett, up)) + np.exp(-np.maximum(bennett, down)))
