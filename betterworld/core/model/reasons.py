"""Each feature's contribution to a row's base score, measured from a typical training row."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from betterworld.core.arrays import Floats
from betterworld.core.model.predictor import GivenScore, LearnedScore, Predictor

_RANKED = pl.List(pl.Struct({"feature": pl.String, "moved": pl.Float64}))


@dataclass(frozen=True)
class Reasons:
    """Feature attributions: `typical` plus a row's entries in `moved` gives the explained value."""

    typical: float
    features: tuple[str, ...]
    moved: Floats
    """A line for each row, and an entry on it for each feature."""

    def ranked(self) -> pl.Series:
        """For each row, list every `feature` and its contribution, `moved`, largest first."""
        rows, width = self.moved.shape
        if not self.moved.size:
            return pl.Series([[]] * rows, dtype=_RANKED)
        order = np.argsort(-np.abs(self.moved), axis=1, kind="stable")
        names = pl.Series(self.features).gather(order.ravel())
        moved = np.take_along_axis(self.moved, order, axis=1).ravel()
        entries = pl.DataFrame({"feature": names, "moved": moved}).to_struct()
        return entries.reshape((rows, width)).cast(_RANKED)


def reasons(predictor: Predictor, people: pl.DataFrame, base: Floats) -> Reasons:
    """Attribute the gap between the typical score and `base` to features, in proportion to their
    contributions on the logit. A user's score that is not refined is its own single reason."""
    start = predictor.base
    if isinstance(start, GivenScore):
        typical = float(expit(predictor.effects.centre))
        return Reasons(typical, start.columns, (base - typical)[:, None])
    return shared_out(start, people, base, predictor.start_weight)


def shared_out(
    start: LearnedScore, people: pl.DataFrame, base: Floats, start_weight: float = 1.0
) -> Reasons:
    """Split `base` minus the typical score among features, in proportion to their logit terms."""
    origin, steps = contributions(start, people, start_weight)
    typical, total = float(expit(origin)), steps.sum(axis=1)
    scale = np.divide(base - typical, total, out=base * (1 - base), where=abs(total) > 1e-4)
    moved = steps * scale[:, None]
    if start.features:
        # The start rounds in single precision. What that leaves over goes to the largest reason.
        moved[np.arange(len(base)), np.abs(moved).argmax(axis=1)] += base - typical - moved.sum(1)
    return Reasons(typical, start.columns, moved)


def contributions(
    score: LearnedScore, people: pl.DataFrame, start_weight: float = 1.0
) -> tuple[float, Floats]:
    """The baseline logit, and each feature's additive contribution to each row's logit."""
    matrix = score.matrix(people)
    origin, steps = score.smooth.contributions(matrix)
    origin, steps = start_weight * origin, start_weight * steps
    for lookup in score.lookups:
        # Random effects are centred on zero already. A lookup's features share it equally.
        mean = 0 if lookup.keys else lookup.values[0] * (lookup.times.mean if lookup.times else 1)
        origin += mean
        for feature in lookup.features:
            steps[feature] += (lookup.logit(matrix) - mean) / len(lookup.features)
    if score.forest:
        mean, by_trees = score.forest.contributions(matrix)
        origin, steps = origin + mean, steps + by_trees
    return origin, np.ascontiguousarray(steps.T)
