"""Put a user's existing score on a logit scale that the rest of the fit can work on."""

from dataclasses import replace

import numpy as np
import scipy  # which imports scipy.optimize only when that is first used

from betterworld.core.arrays import Floats, sums_by
from betterworld.core.fitting.examples import Batch
from betterworld.core.logistic import logistic_line
from betterworld.core.model.lookups import Lookup
from betterworld.core.model.predictor import TAIL, GivenScore, LearnedScore, logit
from betterworld.core.model.smooth import Factor

_CROWDED = 0.01
"""The share of logits beyond TAIL at which their sizes are no longer believed."""
_STEP_AT_ENDS = 0.25
_FURTHEST_LOGIT, _LEAST_SLOPE = 20.0, 0.01


def with_knots(score: GivenScore, some: Batch) -> GivenScore:
    """Fit the piecewise-linear map from the user's score to a logit, on a sample of rows.

    An ordinary score keeps its logit, and 0 and 1 lie just beyond all others. One that crowds
    near 0 or 1 keeps only its order, and takes its sizes from the outcomes.
    """
    logits = score.compressed_logit(some.people)
    if score.points:
        whole = logits.clip(-(2**53), 2**53).astype(np.int64)
        step = int(np.gcd.reduce(whole)) if (whole == logits).all() else 0
        return replace(score, knots=_knots_of_points(logits, some.label, some.evidence), step=step)
    finite = logits[np.isfinite(logits)]
    low, high = finite.min(initial=1 - TAIL) - 1, finite.max(initial=TAIL - 1) + 1
    given = fitted = np.array([low, high])
    if np.count_nonzero(np.abs(finite) > TAIL) > _CROWDED * len(logits):
        centres, rates = _centred_isotonic(logits.clip(low, high), some.label, some.evidence)
        given, fitted = np.r_[low - 1, centres, high + 1], np.pad(logit(rates), 1, "edge")
        fitted[[0, -1]] += -_STEP_AT_ENDS, _STEP_AT_ENDS
    return replace(score, knots=tuple(zip(given.tolist(), fitted.tolist(), strict=True)))


def with_tails(refined: LearnedScore, some: Batch) -> LearnedScore:
    """Make a model that refines the user's score follow that score beyond its training range.

    Curves and trees are flat there, so every declined applicant would score like the weakest
    who was approved. Inside the range, the two ramps cancel.
    """
    if refined.given is None:
        return refined
    logits, width = refined.given.logit(some.people), _FURTHEST_LOGIT
    low, high = float(logits.min()), float(logits.max())
    ramps = Factor(0, "ramp", low - width, low, 1.0), Factor(0, "ramp", high, high + width, -1.0)
    tails = (Lookup((), ramp, (width / 2,)) for ramp in ramps)
    return replace(refined, lookups=(*refined.lookups, *tails))


def _knots_of_points(x: Floats, label: Floats, weight: Floats) -> tuple[tuple[float, float], ...]:
    """Knots that map points to logits: a straight line, as in a scorecard, unless an isotonic curve
    fits better by Akaike's criterion. Beyond the outcomes seen, the line's slope continues."""
    middle, spread = np.average(x, weights=weight), float(x.std()) or 1.0
    intercept, slope = logistic_line((x - middle) / spread, weight * label, weight)
    given, rates = _centred_isotonic(x, label, weight)
    fitted, line = logit(rates), intercept + slope * (x - middle) / spread
    losses = [
        np.sum(weight * (np.logaddexp(0, logits) - label * logits))
        for logits in (np.nan_to_num(line), np.interp(x, given, fitted))
    ]
    if slope > 0 and losses[0] + 2 <= losses[1] + len(given):
        given, fitted = np.array([middle]), np.array([intercept])
    ends = np.array([-_FURTHEST_LOGIT, _FURTHEST_LOGIT])
    low, high = given[[0, -1]] + (ends - fitted[[0, -1]]) * spread / np.fmax(slope, _LEAST_SLOPE)
    knots = np.r_[low, given, high], np.r_[ends[0], fitted, ends[1]]
    return tuple(zip(*(side.tolist() for side in knots), strict=True))


def _centred_isotonic(x: Floats, label: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The mean x and the rate in each step of an isotonic regression on quantile bins of x.

    A line through these points has no ties, unlike the steps themselves.
    """
    edges = np.quantile(x, np.linspace(0, 1, round(2 * len(x) ** (1 / 3)) + 2), method="lower")
    # A value that many rows share is an edge, and gets a bin to itself.
    shared = np.isin(x, edges[1:][np.diff(edges) == 0])
    _, bins = np.unique(2 * np.searchsorted(edges, x, "right") - shared, return_inverse=True)
    mass, good = sums_by(bins, weight, 0), sums_by(bins, weight * label, 0)
    # Half an outcome of each kind keeps a pure bin's logit finite.
    fit = scipy.optimize.isotonic_regression((good + 0.5) / (mass + 1), weights=mass)
    starts = fit.blocks[:-1]
    return np.add.reduceat(sums_by(bins, weight * x, 0), starts) / fit.weights, fit.x[starts]
