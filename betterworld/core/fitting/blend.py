"""Blend two fits to the features: the smooth start, improved, and trees grown without it.

The start takes the main effects out of what is left to learn, and a greedy split finds an
interaction only through its main effects. So one set of trees starts from nothing, or from the
existing score alone. The two fits err in different places, and the validation rows decide how much
to trust each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from betterworld.core.arrays import Floats, Mask
from betterworld.core.fitting.lookups import fit_lookups
from betterworld.core.fitting.smooth import fit_origin
from betterworld.core.fitting.trees import Booster, joined
from betterworld.core.model.features import Matrix
from betterworld.core.model.lookups import Lookup
from betterworld.core.model.predictor import LearnedScore
from betterworld.core.model.trees import Forest

_LOOKUP_ROWS = 300_000
_SHARES = np.linspace(0, 0.95, 20)
"""The shares of the blend that the second fit may have."""
_LEAST_SHARE = 0.08


@dataclass(frozen=True)
class Blend:
    """The logit is `start_weight` times the start, plus the lookups and the forest."""

    start_weight: float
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
    start: Floats,
    optimism: float,
    threads: int,
) -> Blend:
    """Learn from the rows that are not `watched`, and validate on those that are.

    The logits `start` were fitted to both. `optimism` is the log likelihood that they owe to
    having seen the watched rows. `weight` must add up to the effective number of rows.
    """
    features = base.features
    if not (weight[watched].any() and weight[~watched].any() and features):
        return Blend(1.0, (), None, start)
    some = np.flatnonzero(~watched)[:: len(label) // _LOOKUP_ROWS + 1]
    lookups = fit_lookups(features, matrix[:, some], label[some], weight[some], start[some])
    first = start + _added(lookups, matrix)
    booster = Booster(features, matrix, label, weight, watched, threads)
    greedy, first = booster.grow(first, "residual")
    # Splits at random thresholds stumble on interactions that show no main effect.
    at_random, first = booster.grow(first, "random")

    origin = fit_origin(matrix, label, weight, base.given is not None)
    plain, second = booster.grow(_added(origin, matrix), "plain")
    share = _share(first[watched], second[watched], label[watched], weight[watched], optimism)
    if share < _LEAST_SHARE:
        return Blend(1.0, lookups, joined([(greedy, 1.0), (at_random, 1.0)]), first)
    rest = 1 - share
    return Blend(
        rest,
        (*_scaled(lookups, rest), *_scaled(origin, share)),
        joined([(greedy, rest), (at_random, rest), (plain, share)]),
        rest * first + share * second,
    )


def _added(lookups: Sequence[Lookup], matrix: Matrix) -> Floats:
    return sum((lookup.logit(matrix) for lookup in lookups), np.zeros(matrix.shape[1]))


def _scaled(lookups: Sequence[Lookup], weight: float) -> list[Lookup]:
    return [replace(one, values=tuple(weight * v for v in one.values)) for one in lookups]


def _share(first: Floats, second: Floats, label: Floats, weight: Floats, optimism: float) -> float:
    """The posterior mean of the second fit's share. Few rows leave it near the prior's third."""
    mixed = (first + share * (second - first) for share in _SHARES)
    loss = np.array([weight @ (np.logaddexp(0, z) - label * z) for z in mixed])
    loss += (1 - _SHARES) * optimism
    return float(np.average(_SHARES, weights=(1 - _SHARES) * np.exp(loss.min() - loss)))
