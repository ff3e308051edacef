"""Is a set of people miscalibrated at all? Bounds on the chance that a true score errs so much."""

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.audit.intervals import divergence
from betterworld.core.audit.sums import HEAVIEST, Sums, running, starts

_ROUNDING = 1e-9


def kuiper_chance(tally: CohortSums, cohorts: Sums, world: str, shared: float = 0) -> Floats:
    """For each cohort, a p-value for the range of its cumulative residuals in order of score.

    Residuals are summed by bin first, so ties are merged and the order of rows cannot matter.
    The range is the largest rise or fall of a martingale. Doob's inequalities bound its tail by
    e times the Chernoff bound for the final sum, or by e² times if people span several bins.
    """
    owner = tally.residuals.keys // tally.bins
    path, first = running(owner, tally.residuals[world]), starts(owner)
    top = np.maximum(np.maximum.reduceat(path, first), 0)
    bottom = np.minimum(np.minimum.reduceat(path, first), 0)
    doob = np.e ** (2 if tally.repeated else 1)
    return np.asarray(doob * _tail(cohorts, top - bottom, tally.repeated, shared))


def bias_chance(sums: Sums, world: str, repeated: bool, shared: float = 0) -> Floats:
    """For each set, a p-value for its total residual."""
    return _tail(sums, np.abs(sums[world] - sums["score"]), repeated, shared)


def _tail(sums: Sums, distance: Floats, repeated: bool, shared: float) -> Floats:
    """Bound the chance that labels drawn from the scores stray this far, up or down.

    `shared` is the standard error of a shift in all labels at once. It does not average out, so
    the distance is shrunk to the same number of deviations without it. That step is approximate.
    """
    weight, unit, score = sums["weight"], sums[HEAVIEST], sums.mean("score")
    distance = np.maximum(distance - _ROUNDING * weight, 0)
    if shared:
        own = sums["variance"] + unit**2
        distance *= np.sqrt(own / (own + (shared * weight) ** 2))
    spread, reach = np.maximum(sums["variance"] / unit**2, 1e-100), distance / unit
    bennett = (spread + reach) * np.log1p(reach / spread) - reach
    if repeated:
        return np.asarray(2 * np.exp(-bennett))
    # Hoeffding's KL bound is the tighter for scores near one half. It is infinite outside [0, 1].
    up, down = (
        weight / unit * divergence(score + d / weight, score) for d in (distance, -distance)
    )
    return np.asarray(np.exp(-np.maximum(bennett, up)) + np.exp(-np.maximum(bennett, down)))
