"""Logistic regression on one variable, for many sets of binned outcomes at once."""

import numpy as np
from scipy.special import expit

from betterworld.core.arrays import Floats, ratio


def logistic_line(x: Floats, good: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Fit a logistic intercept and slope along the last axis, by Newton's method. Both are NaN if
    constant or separates the outcomes. `good` is the favourable part of each bin's `weight`."""

    def mean(values: Floats, weights: Floats) -> Floats:
        return ratio((weights * values).sum(-1, keepdims=True), weights.sum(-1, keepdims=True))

    rate, intercept, slope = ratio(good, weight), 0 * x[..., :1], 0 * x[..., :1]
    for _ in range(15):
        p = expit(intercept + slope * x)
        curvature, error = weight * p * (1 - p), ratio(rate - p, p * (1 - p))
        centre = mean(x, curvature)
        spread = mean((x - centre) ** 2, curvature)
        step = ratio(mean((x - centre) * error, curvature), spread - 1e-18)
        intercept, slope = intercept + mean(error, curvature) - step * centre, slope + step
    settled = (np.abs(step) * np.sqrt(spread) < 1e-6) & (spread > 1e-18)
    settled &= np.abs(mean(error, curvature)) < 1e-6
    return np.where(settled, intercept, np.nan)[..., 0], np.where(settled, slope, np.nan)[..., 0]
