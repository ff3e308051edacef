"""Penalised logistic regression that chooses its own penalties, by the evidence (MacKay 1992).

Coefficients come in blocks, such as the shifts of one pair of columns. A block with real effects
earns a wide prior, and a block of noise is shrunk to nothing. So there is nothing to tune.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit

from betterworld.core.arrays import Floats, Ints, Mask, sums_by

_BORROWED = 2.0
"""How many coefficients' worth a block borrows from the other blocks of its kind."""
_NARROWEST, _WIDEST = 1e-6, 9.0
_NOTHING = 1e-12
_ENOUGH_EVIDENCE = 1.5
"""A kind with a smaller log Bayes factor is dropped. Noise reaches this about once in twenty."""
_MOST_STEPS = 12
_VARIANCES = np.geomspace(1e-4, 4, 24)


class Design(Protocol):
    """A design matrix X, known only by the products that Newton's method needs."""

    def logits(self, coefficients: Floats) -> Floats: ...

    def derivatives(self, residual: Floats, curvature: Floats) -> tuple[Floats, Floats]:
        """Xᵀ residual, and Xᵀ diag(curvature) X."""


@dataclass(frozen=True)
class Prior:
    """A normal prior about zero for one coefficient. With no `kind`, its variance is fixed."""

    variance: float
    kind: Hashable = None
    block: Hashable = None


@dataclass(frozen=True)
class Posterior:
    """A fitted regression, with a normal approximation to its uncertainty."""

    coefficients: Floats
    covariance: Floats
    priors: list[Prior]
    """The priors with the variances that the evidence chose, to start a later fit from."""
    residual: Floats
    curvature: Floats
    """Each row's residual and curvature, in the same quadratic approximation as `covariance`."""
    freedom: float
    """The effective number of coefficients."""


def regress(
    design: Design, label: Floats, weight: Floats, priors: Sequence[Prior], start: Floats
) -> Posterior:
    """Fit a logistic regression and its priors' variances together, by Newton's method.

    `weight` must add up to the effective number of rows.
    """
    variance = np.array([prior.variance for prior in priors])
    tuned = np.array([prior.kind is not None for prior in priors])
    kind = _numbered([prior.kind for prior in priors])
    block = _numbered([(prior.kind, prior.block) for prior in priors])

    def loss(logit: Floats) -> float:
        softplus = np.maximum(logit, 0) + np.log1p(np.exp(-np.abs(logit)))
        return float(weight @ (softplus - label * logit))

    coefficients, logit = start, design.logits(start)
    fitted = loss(logit)
    for number in range(_MOST_STEPS):
        expanded_at, p = logit, expit(logit)
        residual, curvature = weight * (label - p), weight * p * (1 - p)
        gradient, hessian = design.derivatives(residual, curvature)
        pull = hessian @ coefficients + gradient
        for _ in range(2):
            covariance = _inverse(hessian + np.diag(1 / variance))
            goal = covariance @ pull
            used = variance
            freedom = np.maximum(1 - covariance.diagonal() / variance, 1e-9)
            variance = np.where(tuned, _reestimated(goal**2, freedom, kind, block), variance)
        step = goal - coefficients
        before = fitted + coefficients**2 @ (0.5 / used)
        for _ in range(20):
            logit = design.logits(coefficients + step)
            fitted = loss(logit)
            if fitted + (coefficients + step) ** 2 @ (0.5 / used) <= before + 1e-3:
                break
            step /= 2
        coefficients = coefficients + step
        # The step's length, in squared standard errors summed over all coefficients.
        if number and step @ hessian @ step < 0.5 + 0.02 * freedom.sum():
            break
    for members in (kind == k for k in np.unique(kind[tuned])):
        if _log_bayes_factor(goal, covariance, used, members) < _ENOUGH_EVIDENCE:
            used = variance = np.where(members, _NOTHING, variance)
            covariance = _inverse(hessian + np.diag(1 / variance))
            coefficients = goal = covariance @ pull
    freedom = np.maximum(1 - covariance.diagonal() / used, 0)
    residual -= curvature * (design.logits(coefficients) - expanded_at)
    chosen = [
        Prior(_NOTHING) if v == _NOTHING else Prior(float(v), old.kind, old.block)
        for v, old in zip(variance, priors, strict=True)
    ]
    return Posterior(coefficients, covariance, chosen, residual, curvature, float(freedom.sum()))


def random_effects(pull: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """Shrink the effects of disjoint subgroups, which lie along the last axis, towards zero.

    Unshrunk, each would be `pull` / `precision`. They share the normal prior with the highest
    marginal likelihood. Returns its log Bayes factor and the posterior means.
    """
    variances = _VARIANCES.reshape(-1, *[1] * pull.ndim)
    posterior = precision + 1 / variances
    evidence = (pull**2 / posterior - np.log(posterior * variances)).sum(axis=-1) / 2
    best = precision + 1 / _VARIANCES[evidence.argmax(axis=0)][..., None]
    return evidence.max(axis=0), pull / best


def _log_bayes_factor(mean: Floats, covariance: Floats, variance: Floats, members: Mask) -> float:
    """The log Bayes factor for these coefficients against zeros (the Savage-Dickey ratio)."""
    scale = np.sqrt(variance[members])
    spread, centre = covariance[members][:, members] / np.outer(scale, scale), mean[members] / scale
    return float(centre @ np.linalg.solve(spread, centre) + np.linalg.slogdet(spread)[1]) / 2


def _reestimated(squares: Floats, freedom: Floats, kind: Ints, block: Ints) -> Floats:
    def total(index: Ints, values: Floats) -> Floats:
        return sums_by(index, values, 0)[index]

    usual = total(kind, squares) / total(kind, freedom)
    # Borrowing in proportion to what a block can tell lets an empty block still reach zero.
    borrowed = _BORROWED * total(block, freedom) / total(block, np.ones(len(block)))
    own = (total(block, squares) + borrowed * usual) / (total(block, freedom) + borrowed)
    return np.clip(own, _NARROWEST, _WIDEST)


def _inverse(matrix: Floats) -> Floats:
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        return np.asarray(np.linalg.pinv(matrix, hermitian=True), np.float64)
    lower, _ = lapack.dpotri(factor, lower=True)
    return np.asarray(lower + np.tril(lower, -1).T)


def _numbered(keys: Sequence[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
