"""Fit a predictor under monotone constraints, so its score moves only one way with some columns.

It is a sum of parts that each keep to the constraints: a curve for each feature, cohort effects
that keep the order of the logits, and constrained trees. It has no products and no lookups.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import scipy  # which imports scipy.optimize only when that is first used
from scipy.linalg import solve_triangular

from betterworld.core.arrays import Floats, ratio, sums_by
from betterworld.core.columns.values import numbers
from betterworld.core.findings import Finding
from betterworld.core.fitting.examples import Batch
from betterworld.core.fitting.smooth import fit_curves
from betterworld.core.model.effects import Effects
from betterworld.core.model.predictor import LearnedScore, logit
from betterworld.core.model.smooth import Factor, Smooth
from betterworld.core.model.terms import Family, family_of

_LEAST_GRADIENT = 0.01
_SURPRISING = 3.5
"""In standard errors. The largest of twenty passes it by chance under once in 200 times."""
Signs = Mapping[str, int]
"""1 for a column that must not lower the score as it grows, and −1 if it must not raise it."""


def feature_signs(base: LearnedScore, signs: Signs) -> list[int]:
    """Each feature's monotone constraint: 1, −1, or 0 if free. Empty if there are none at all."""
    each = [signs.get(column, 0) for column in base.columns] if signs else []
    # A given score comes first, and has been turned to rise with the favourable outcome.
    return [abs(each[0]), *each[1:]] if each and base.given else each


def fit_monotone_curves(base: LearnedScore, some: Batch, signs: list[int]) -> tuple[Smooth, float]:
    """Fit an additive logistic model under monotone constraints; give its degrees of freedom."""
    matrix, weight = base.matrix(some.people), some.evidence
    products, _, _, fit = fit_curves(base.features, matrix, some.label, weight, bool(base.given))
    old = [factor for (factor,) in products[1:]]
    # A constrained curve is rewritten as ramps that do not overlap, so each has one sign.
    bound = {f for f in old if f.shape == "ramp" and signs[f.feature]}
    ends = sorted({(f.feature, end) for f in bound for end in (f.low, f.high)})
    ramps = [Factor(a, "ramp", low, high) for (a, low), (b, high) in pairwise(ends) if a == b]
    rises = np.array([[0, *(signs[r.feature] * _share(r, whole) for whole in old)] for r in ramps])
    best = _nearest(fit.coefficients, fit.covariance, rises) if ramps else fit.coefficients
    slopes = {f: slope for f, slope in zip(old, best[1:], strict=True) if f not in bound}
    slopes |= {r: signs[r.feature] * max(x @ best, 0) for r, x in zip(ramps, rises, strict=True)}
    kept = {f: float(slope) for f, slope in slopes.items() if abs(slope) > 1e-3}
    terms = (replace(f, mean=float(np.average(f.of(matrix), weights=weight))) for f in kept)
    return Smooth(float(best[0]), tuple(zip(terms)), tuple(kept.values())), fit.freedom


def rising(effects: Effects) -> Effects:
    """Steepen the calibration curve wherever cohort slopes could reverse the order of logits."""
    lowest: dict[Family, float] = {}
    for term, slope in zip(effects.terms, effects.slopes, strict=True):
        lowest[family_of(term)] = min(lowest.get(family_of(term), 0), slope)
    least = (_LEAST_GRADIENT - 1) * effects.spread - sum(lowest.values())
    bends = np.diff(np.maximum(np.cumsum(effects.curve[1:]), least), prepend=0).tolist()
    # The middle of the curve stays where it was.
    rise = np.subtract(bends[1:], effects.curve[2:]) @ np.maximum(np.negative(effects.knots), 0)
    return replace(effects, curve=(effects.curve[0] - float(rise), *bends))


def opposed(signs: Signs, some: Batch, score: Floats) -> Iterator[Finding]:
    """Yield a warning for each column whose data run against its monotone constraint.

    It is a score test, on the fit's residuals, of a forbidden step at each of twenty quantiles.
    """
    weight = some.evidence
    for column in (column for column in some.people if column.name in signs):
        values = (sign := signs[column.name]) * numbers(column)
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
            yield Finding.of("against_constraint", column.name, up=sign > 0, errors=excess.max())


def cost(held_out: Batch, constrained: Floats, free: Floats) -> Finding:
    """A note of the held-out log loss that monotone constraints add, with its 95% margin."""
    own, other = (np.logaddexp(0, z) - held_out.label * z for z in map(logit, (constrained, free)))
    weight = held_out.evidence
    loss, extra, square = np.average([own, own - other, (own - other) ** 2], 1, weight)
    margin = 1.96 * np.sqrt(square / weight.sum())
    return Finding.of("constraint_cost", loss=loss, cost=extra, margin=margin).at("note")


def pooled_cost(findings: Sequence[Finding]) -> list[Finding]:
    """Average the folds' notes on the log loss of monotone constraints into one, if any exist."""
    if not (folds := [each.figures for each in findings if each.code == "constraint_cost"]):
        return []
    means = {name: np.mean([fold[name] for fold in folds]) for name in folds[0]}
    means["margin"] /= np.sqrt(len(folds))
    return [Finding.of("constraint_cost", **means).at("note")]


def _share(part: Factor, whole: Factor) -> float:
    """The coefficient of the ramp `part`, when `whole` is written as a sum of such ramps."""
    alike = part.feature == whole.feature and whole.shape == "ramp"
    inside = alike and whole.low <= part.low and part.high <= whole.high
    return (part.high - part.low) / (whole.high - whole.low) if inside else 0.0


def _nearest(mean: Floats, covariance: Floats, rows: Floats) -> Floats:
    """The mode of a normal distribution among the points x with rows @ x ≥ 0, by the dual."""
    root = np.linalg.cholesky(covariance)
    duals, _ = scipy.optimize.nnls(
        (rows @ root).T, -solve_triangular(root, mean, lower=True), maxiter=10_000
    )
    return np.asarray(mean + covariance @ rows.T @ duals)
