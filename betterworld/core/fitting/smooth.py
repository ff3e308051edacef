"""Fit the base logistic model: a piecewise-linear curve per feature, and some interactions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import log

import numpy as np
from scipy.special import logit as logit_of

from betterworld.core.arrays import Floats, ratio, sums_by
from betterworld.core.fitting.shrinkage import Posterior, Prior, regress
from betterworld.core.model.features import Feature, Matrix
from betterworld.core.model.lookups import Lookup
from betterworld.core.model.smooth import Factor, Smooth

_MOST_COLUMNS = 320
_MOST_CURVES = 16
_MOST_VALUES = 24
_MOST_PRODUCTS = 40
_CHUNK = 16_384


def fit_smooth(
    features: tuple[Feature, ...], matrix: Matrix, label: Floats, weight: Floats, scored: bool
) -> tuple[Smooth, float]:
    """Fit a logistic model of curves and interactions; also give its effective degrees of freedom.

    `weight` must add up to the effective number of rows. If `scored`, the first feature is the
    logit of an existing score, whose slope is not shrunk.
    """
    products, plain, design, fit = fit_curves(features, matrix, label, weight, scored)
    means = (design.lines[1:] @ (weight / weight.sum()).astype(np.float32)).tolist()
    with_mean = {f: replace(f, mean=mean) for (f,), mean in zip(products[1:], means, strict=True)}
    if pairs := _promising_pairs(plain, matrix, fit):
        products += pairs
        design = _Design(np.vstack([design.lines, _lines(pairs, matrix)]))
        priors = fit.priors + [Prior(0.3, "product", pair[0].shape) for pair in pairs]
        fit = regress(design, label, weight, priors, np.pad(fit.coefficients, (0, len(pairs))))
    kept = np.flatnonzero(np.abs(fit.coefficients[1:]) > 1e-3) + 1
    smooth = Smooth(
        float(fit.coefficients[0]),
        tuple(tuple(with_mean[factor] for factor in products[place]) for place in kept),
        tuple(fit.coefficients[kept].tolist()),
    )
    return smooth, fit.freedom


def fit_curves(
    features: tuple[Feature, ...], matrix: Matrix, label: Floats, weight: Floats, scored: bool
) -> tuple[list[tuple[Factor, ...]], list[Factor], "_Design", Posterior]:
    """Fit an additive logistic model. Returns its terms, linear terms, design and posterior."""
    rate = float(np.clip(np.average(label, weights=weight), 1e-6, 1 - 1e-6))
    plain: list[Factor] = []
    products: list[tuple[Factor, ...]] = [()]
    priors, curves = [Prior(100.0)], 0
    for place in dict.fromkeys([*([0] if scored else []), *by_promise(matrix, label, weight)]):
        is_score = scored and place == 0
        whole, pieces = _factors(place, features[place], matrix[place], is_score)
        # Bends take ten columns each, which would crowd the later features out altogether.
        pieces = pieces if curves < _MOST_CURVES else []
        if len(products) + len(whole) + len(pieces) <= _MOST_COLUMNS:
            plain += whole
            curves += bool(pieces)
            products += [(factor,) for factor in (*whole, *pieces)]
            priors += [Prior(100.0) if is_score else Prior(0.1, f.shape, place) for f in whole]
            priors += [Prior(0.003, ("bend", is_score), place)] * len(pieces)
    design = _Design(_lines(products, matrix))
    start = np.pad([logit_of(rate)], (0, len(products) - 1))
    return products, plain, design, regress(design, label, weight, priors, start)


def fit_origin(matrix: Matrix, label: Floats, weight: Floats, scored: bool) -> list[Lookup]:
    """Fit the initial logit for trees grown without the smooth model: a constant and, if `scored`,
    a straight line in the existing score's logit."""
    low, high = float(matrix[0].min()), float(matrix[0].max())
    slopes = [Factor(0, "ramp", low, high)] if scored and low < high else []
    design = _Design(_lines([(), *zip(slopes)], matrix))
    priors = [Prior(100.0)] * len(design.lines)
    fit = regress(design, label, weight, priors, np.zeros(len(priors)))
    terms = [None, *(replace(s, mean=float(s.of(matrix).mean())) for s in slopes)]
    return [
        Lookup((), times, (c,)) for times, c in zip(terms, fit.coefficients.tolist(), strict=True)
    ]


@dataclass
class _Design:
    lines: Matrix

    def logits(self, coefficients: Floats) -> Floats:
        return np.asarray(coefficients.astype(np.float32) @ self.lines, np.float64)

    def derivatives(self, residual: Floats, curvature: Floats) -> tuple[Floats, Floats]:
        gradient, hessian = np.zeros(len(self.lines)), np.zeros((len(self.lines),) * 2)
        # Single precision within a chunk is twice as fast. The chunks are added in double.
        for start in range(0, len(residual), _CHUNK):
            rows = slice(start, start + _CHUNK)
            gradient += self.lines[:, rows] @ residual[rows].astype(np.float32)
            scaled = self.lines[:, rows] * np.sqrt(curvature[rows], dtype=np.float32)
            hessian += scaled @ scaled.T
        return gradient, hessian + np.diag(1e-5 * hessian.diagonal())


def _lines(products: Sequence[tuple[Factor, ...]], matrix: Matrix) -> Matrix:
    lines = np.ones((len(products), matrix.shape[1]), np.float32)
    for line, product in zip(lines, products, strict=True):
        for factor in product:
            line *= factor.of(matrix)
    return lines


def by_promise(matrix: Matrix, label: Floats, weight: Floats) -> list[int]:
    """The features' indices, sorted by how much of the label each explains alone, most first."""
    residual, promise = weight * (label - np.average(label, weights=weight)), []
    for values in matrix:
        edges = np.unique(np.sort(values[:5_000])[:: max(min(len(values), 5_000) // 20, 1)])
        bins = np.searchsorted(edges, values)
        gain = ratio(sums_by(bins, residual, 0) ** 2, sums_by(bins, weight, 0))
        promise.append(gain.sum() - len(edges) * residual @ residual / weight.sum() / 2)
    return sorted(range(len(matrix)), key=lambda place: -promise[place])


def _factors(
    place: int, feature: Feature, values: Matrix, is_score: bool
) -> tuple[list[Factor], list[Factor]]:
    """A feature's basis functions: linear or indicator ones, and short ramps that let it bend."""
    present = values[~np.isnan(values)]
    if feature.categories is not None:
        counts = np.bincount(present.astype(np.int64))
        common = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
        return [Factor(place, "equals", float(v)) for v in common if counts[v] >= 5], []
    whole = [Factor(place, "missing")] if 0 < len(present) < len(values) else []
    shares = [0.004, 0.03, 0.1, 0.2, 0.34, 0.5, 0.66, 0.8, 0.9, 0.97, 0.996]
    knots = np.unique(np.quantile(present, shares, method="lower")) if len(present) else present
    if len(knots) < 2:
        return whole, []
    # A measurement's extremes may be errors, but a score's are meant.
    low, high = (present.min(), present.max()) if is_score else (knots[0], knots[-1])
    whole.append(Factor(place, "ramp", float(low), float(high)))
    ends = pairwise(knots) if len(knots) > 2 else ()
    return whole, [Factor(place, "ramp", float(low), float(high)) for low, high in ends]


def _promising_pairs(
    plain: list[Factor], matrix: Matrix, fit: Posterior
) -> Sequence[tuple[Factor, ...]]:
    """Select the pairwise interactions whose score test passes the universal threshold."""
    # Two categories together make a cohort or a lookup, so one of each pair is a ramp.
    ramps = [factor for factor in plain if factor.shape == "ramp"]
    plain = ramps + [factor for factor in plain if factor.shape != "ramp"]
    if not ramps:
        return []
    lines = _lines([(factor,) for factor in plain], matrix)
    lines -= lines.mean(axis=1, keepdims=True)
    surprise = (lines[: len(ramps)] * fit.residual.astype(np.float32)) @ lines.T
    lines *= lines
    # The prior's own precision keeps a product that few rows hold from looking certain.
    strength = surprise**2 / (
        (lines[: len(ramps)] * fit.curvature.astype(np.float32)) @ lines.T + 1
    )
    first, second = np.nonzero(np.triu(strength, 1) > 2 * log(max(len(plain) ** 2 / 2, 50)))
    order = np.argsort(-strength[first, second], kind="stable")
    pairs = ((plain[second[k]], plain[first[k]]) for k in order)
    return [pair for pair in pairs if pair[0].feature != pair[1].feature][:_MOST_PRODUCTS]
