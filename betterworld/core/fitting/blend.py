"""Blend two fits: a smooth logistic model (the start) plus trees, and trees grown without it.

The start takes the main effects out of what is left to learn, and a greedy split finds an
interaction only through its main effects. So one set of trees starts from the cohort effects and
any existing score alone. The two fits err in different places, and the validation rows decide how
much to trust each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from betterworld.core.arrays import Floats, Mask
from betterworld.core.fitting.lookups import fit_lookups
from betterworld.core.fitting.smooth import fit_origin
from betterworld.core.fitting.trees import Booster, joined
from betterworld.core.model.features import Matrix
from betterworld.core.model.lookups import Lookup
from betterworld.core.model.predictor import LearnedScore
from betterworld.core.model.trees import Forest

_LOOKUP_ROWS = 300_000
_LEAST_WEIGHT = 0.08
"""A second fit with less weight than this is left out, which spares scoring its trees."""
_USUAL_TOTAL, _TOTAL_SPREAD = 1.02, 0.04
"""The prior for the sum of the two weights. Shrunk and averaged fits are a little too timid."""


@dataclass(frozen=True)
class Blend:
    """A fitted blend: a weight for the smooth model's logit, and lookups and trees to add."""

    smooth_weight: float
    lookups: tuple[Lookup, ...]
    forest: Forest | None
    logits: Floats
    """For the rows that it was fitted to."""


def blend(
    base: LearnedScore,
    matrix: Matrix,
    label: Floats,
    weight: Floats,
    watched: Mask,
    smooth: Floats,
    moves: Floats,
    optimism: float,
    threads: int,
    signs: Sequence[int] = (),
) -> Blend:
    """Fit and weigh two boosted models, with the `watched` rows held out for validation.

    Both fits include the cohort effects' `moves`. The logits `smooth` were fitted to all rows, and
    `optimism` is the log likelihood that they owe to having seen the watched ones. `weight` must
    add up to the effective number of rows. With `signs`, as for `Booster`, only trees are added.
    """
    features, start = base.features, smooth + moves
    if not (weight[watched].any() and weight[~watched].any() and features):
        return Blend(1.0, (), None, start)
    some = np.flatnonzero(~watched)[:: len(label) // _LOOKUP_ROWS + 1]
    rows = matrix[:, some], label[some], weight[some], start[some]
    lookups = () if signs else fit_lookups(features, *rows)
    booster = Booster(features, matrix, label, weight, watched, threads, signs)
    greedy, first = booster.grow(start + _added(lookups, matrix), "residual")
    # Splits at random thresholds stumble on interactions that show no main effect.
    at_random, first = booster.grow(first, "random")
    origin = fit_origin(matrix, label, weight, base.given is not None)
    if signs and origin[-1].times and signs[0] * origin[-1].values[0] < 0:
        origin = fit_origin(matrix, label, weight, False)
    plain, second = booster.grow(moves + _added(origin, matrix), "plain")

    centre = float(np.average(smooth, weights=weight))
    fixed = moves + centre
    fits = np.stack([first - fixed, second - fixed])
    a, b = _weights(fits[:, watched], fixed[watched], label[watched], weight[watched], optimism)
    if b < _LEAST_WEIGHT:
        a, b, plain = a + b, 0.0, None
    constant = Lookup((), None, ((1 - a - b) * centre + b * origin[0].values[0],))
    return Blend(
        a,
        (*_scaled(lookups, a), constant, *_scaled(origin[1:], b)),
        joined([(greedy, a), (at_random, a), (plain, b)]),
        fixed + np.array([a, b]) @ fits,
    )


def _added(lookups: Sequence[Lookup], matrix: Matrix) -> Floats:
    return sum((lookup.logit(matrix) for lookup in lookups), np.zeros(matrix.shape[1]))


def _scaled(lookups: Sequence[Lookup], weight: float) -> list[Lookup]:
    return [replace(one, values=tuple(weight * v for v in one.values)) for one in lookups]


def _weights(
    fits: Floats, fixed: Floats, label: Floats, weight: Floats, optimism: float
) -> tuple[float, float]:
    """The posterior mean weights of the two blended fits. With few rows, near 2/3 and 1/3."""
    share, total = np.meshgrid(np.linspace(0, 0.95, 20), np.linspace(0.8, 1.3, 51))
    tried = (np.stack([1 - share, share]) * total).reshape(2, -1)
    # The loss is all but quadratic in the weights.
    step, p = tried - 0.5, expit(fixed + fits.mean(axis=0))
    gradient, hessian = fits @ (weight * (p - label)), fits * (weight * p * (1 - p)) @ fits.T
    loss = gradient @ step + (step * (hessian @ step)).sum(axis=0) / 2 + optimism * tried[0]
    loss += ((total.ravel() - _USUAL_TOTAL) / _TOTAL_SPREAD) ** 2 / 2
    a, b = np.average(tried, axis=1, weights=(1 - share.ravel()) * np.exp(loss.min() - loss))
    return float(a), float(b)
