"""Fit the smooth start: choose its curves and products, and shrink them by the evidence."""

from dataclasses import dataclass
from itertools import pairwise
from math import log

import numpy as np
from scipy.special import logit as logit_of

from betterworld.core.arrays import Floats, ratio, sums_by
from betterworld.core.fitting.shrinkage import Posterior, Prior, regress
from betterworld.core.model.features import Feature, Matrix
from betterworld.core.model.smooth import Factor, Smooth, product_of

_MOST_COLUMNS = 320
_MOST_VALUES = 24
_MOST_PRODUCTS = 40
_CHUNK = 16_384


def fit_smooth(
    features: tuple[Feature, ...], matrix: Matrix, label: Floats, weight: Floats
) -> Smooth:
    """`weight` must add up to the effective number of rows."""
    rate = float(np.clip(np.average(label, weights=weight), 1e-6, 1 - 1e-6))
    plain: list[Factor] = []
    products: list[tuple[Factor, ...]] = [()]
    priors = [Prior(100.0)]
    for place in _by_promise(matrix, weight * (label - rate), weight):
        whole, pieces = _factors(place, features[place], matrix[place])
        if len(products) + len(whole) + len(pieces) <= _MOST_COLUMNS:
            plain += whole
            products += [(factor,) for factor in (*whole, *pieces)]
            priors += [Prior(0.1, factor.shape, place) for factor in whole]
            priors += [Prior(0.003, "bend", place)] * len(pieces)
    design = _Design(np.stack([product_of(product, matrix) for product in products]))
    start = np.pad([logit_of(rate)], (0, len(products) - 1))
    fit = regress(design, label, weight, priors, start)
    if pairs := _promising_pairs(plain, matrix, fit):
        products += pairs
        design = _Design(np.vstack([design.lines, *(product_of(pair, matrix) for pair in pairs)]))
        priors = fit.priors + [Prior(0.3, "product", pair[0].shape) for pair in pairs]
        fit = regress(design, label, weight, priors, np.pad(fit.coefficients, (0, len(pairs))))
    kept = np.flatnonzero(np.abs(fit.coefficients[1:]) > 1e-3) + 1
    return Smooth(
        float(fit.coefficients[0]),
        tuple(products[place] for place in kept),
        tuple(fit.coefficients[kept].tolist()),
    )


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


def _by_promise(matrix: Matrix, residual: Floats, weight: Floats) -> list[int]:
    """The features, by how much of the label each explains alone. The first get the columns."""
    promise = []
    for values in matrix:
        edges = np.unique(np.sort(values[:5_000])[:: max(min(len(values), 5_000) // 20, 1)])
        bins = np.searchsorted(edges, values)
        gain = ratio(sums_by(bins, residual, 0) ** 2, sums_by(bins, weight, 0))
        promise.append(gain.sum() - len(edges) * residual @ residual / weight.sum() / 2)
    return sorted(range(len(matrix)), key=lambda place: -promise[place])


def _factors(place: int, feature: Feature, values: Matrix) -> tuple[list[Factor], list[Factor]]:
    """A feature's plain factors, and the short ramps that let its curve bend."""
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
    whole.append(Factor(place, "ramp", float(knots[0]), float(knots[-1])))
    ends = pairwise(knots) if len(knots) > 2 else ()
    return whole, [Factor(place, "ramp", float(low), float(high)) for low, high in ends]


def _promising_pairs(
    plain: list[Factor], matrix: Matrix, fit: Posterior
) -> list[tuple[Factor, ...]]:
    """Products of two plain factors whose score test passes the universal threshold."""
    if len(plain) < 2:
        return []
    lines = np.stack([factor.of(matrix) for factor in plain])
    lines -= lines.mean(axis=1, keepdims=True)
    surprise = (lines * fit.residual.astype(np.float32)) @ lines.T
    lines *= lines * np.sqrt(fit.curvature, dtype=np.float32)
    # The prior's own precision keeps a product that few rows hold from looking certain.
    strength = np.triu(surprise**2 / (lines @ lines.T + 1), 1)
    first, second = np.nonzero(strength > 2 * log(max(len(plain) ** 2 / 2, 50)))
    order = np.argsort(-strength[first, second], kind="stable")
    pairs = ((plain[first[k]], plain[second[k]]) for k in order)
    # Two categories together make a cohort, which is the business of the cohort effects.
    useful = [
        (a, b) if a.shape <= b.shape else (b, a)
        for a, b in pairs
        if a.feature != b.feature and "ramp" in (a.shape, b.shape)
    ]
    return list(useful[:_MOST_PRODUCTS])
