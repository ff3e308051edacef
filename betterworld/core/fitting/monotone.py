"""The second recipe for a predictor, whose score moves only one way with some columns.

It is a sum of parts that each keep to the constraints: a curve for each feature, cohort effects
that keep the order of the logits, and constrained trees. It has no products and no lookups.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from betterworld.core.arrays import Floats, ratio, sums_by
from betterworld.core.columns.values import numbers
from betterworld.core.findings import Finding
from betterworld.core.fitting.examples import Batch
from betterworld.core.fitting.smooth import fit_curves
from betterworld.core.model.effects import Effects
from betterworld.core.model.features import Feature, Matrix
from betterworld.core.model.smooth import Factor, Smooth
from betterworld.core.model.terms import Family, family_of

_LEAST_GRADIENT = 0.01
_SURPRISING = 3.5
"""In standard errors. The largest of twenty passes it by chance under once in 200 times."""


@dataclass(frozen=True)
class Monotone:
    """Constraints on a predictor. `signs` has 1 where a column must not lower the score as it
    grows, and −1 where it must not raise it."""

    signs: dict[str, int]

    def fit_smooth(
        self,
        features: tuple[Feature, ...],
        matrix: Matrix,
        label: Floats,
        weight: Floats,
        scored: bool,
    ) -> tuple[Smooth, float]:
        """The likeliest additive fit that keeps to the constraints, and its degrees of freedom."""
        products, _, _, fit = fit_curves(features, matrix, label, weight, scored)
        signs, old = self.by_feature(features, scored), [factor for (factor,) in products[1:]]
        # A constrained curve is rewritten as ramps that do not overlap, so each has one sign.
        bound = [f.shape == "ramp" and signs[f.feature] != 0 for f in old]
        ends = sorted({(f.feature, end) for f in compress(old, bound) for end in (f.low, f.high)})
        ramps = [Factor(a, "ramp", low, high) for (a, low), (b, high) in pairwise(ends) if a == b]
        rises = np.zeros((len(ramps), len(products)))
        for line, ramp in zip(rises, ramps, strict=True):
            line[1:] = [signs[ramp.feature] * _share(ramp, whole) for whole in old]
        best = _nearest(fit.coefficients, fit.covariance, rises)
        slopes = {f: c for f, c, is_bound in zip(old, best[1:], bound, strict=True) if not is_bound}
        slopes |= {
            f: signs[f.feature] * max(c, 0) for f, c in zip(ramps, rises @ best, strict=True)
        }
        kept = {
            (replace(f, mean=float(np.average(f.of(matrix), weights=weight))),): float(slope)
            for f, slope in slopes.items()
            if abs(slope) > 1e-3
        }
        return Smooth(float(best[0]), tuple(kept), tuple(kept.values())), fit.freedom

    def by_feature(self, features: tuple[Feature, ...], scored: bool) -> list[int]:
        """Each feature's sign, or 0 if it is free."""
        signs = [self.signs.get(feature.column, 0) for feature in features]
        # A given score comes first, and has been turned to rise with the favourable outcome.
        return [abs(signs[0]), *signs[1:]] if scored else signs


def rising(effects: Effects) -> Effects:
    """The effects, made steeper wherever some mix of cohorts could reverse the order of logits."""
    lowest: dict[Family, float] = {}
    for term, slope in zip(effects.terms, effects.slopes, strict=True):
        lowest[family_of(term)] = min(lowest.get(family_of(term), 0), slope)
    least = (_LEAST_GRADIENT - 1) * effects.spread - sum(lowest.values())
    bends = np.diff(np.maximum(np.cumsum(effects.curve[1:]), least), prepend=0).tolist()
    # The middle of the curve stays where it was.
    steeper, middle = replace(effects, curve=(0.0, *bends)), np.zeros(1)
    constant = effects.for_everyone(middle) - steeper.for_everyone(middle)
    return replace(effects, curve=(float(constant[0]), *bends))


def opposed(signs: Mapping[str, int], some: Batch, score: Floats) -> Iterator[Finding]:
    """Find the columns whose data run against their constraints.

    It is a score test, on the fit's residuals, of a forbidden step at each of twenty quantiles.
    """
    weight = some.evidence
    for column, sign in signs.items():
        values = sign * numbers(some.people.get_column(column))
        known = np.flatnonzero(~np.isnan(values))
        cuts = np.unique(np.sort(values[known])[:: len(known) // 20 + 1])
        band = np.searchsorted(cuts, values[known])
        residual, variance = (
            np.cumsum(sums_by(band, (weight * term)[known], 1))
            for term in (some.label - score, score * (1 - score))
        )
        below = ratio(variance, variance[-1:])
        excess = ratio(residual - below * residual[-1], np.sqrt(variance * (1 - below)))
        if excess.max() > _SURPRISING:
            yield Finding.of("against_constraint", column, up=sign > 0, errors=excess.max())


def _share(part: Factor, whole: Factor) -> float:
    """The coefficient of the ramp `part`, when `whole` is written as a sum of such ramps."""
    alike = part.feature == whole.feature and whole.shape == "ramp"
    inside = alike and whole.low <= part.low and part.high <= whole.high
    return (part.high - part.low) / (whole.high - whole.low) if inside else 0.0


def _nearest(mean: Floats, covariance: Floats, rows: Floats) -> Floats:
    """The mode of a normal distribution among the points x with rows @ x ≥ 0, by the dual."""
    if not len(rows):
        return mean
    root = np.linalg.cholesky(covariance)
    duals, _ = nnls((rows @ root).T, -solve_triangular(root, mean, lower=True), maxiter=10_000)
    return np.asarray(mean + covariance @ rows.T @ duals)
