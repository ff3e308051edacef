"""Approximate a correction by data that a saved model can hold: values by group, or trees."""

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Mask
from betterworld.core.fitting.trees import imitate
from betterworld.core.model.anchored import CurveTrees, at_knot
from betterworld.core.model.chords import ChordTrees
from betterworld.core.model.features import Feature, Matrix, matrix_of
from betterworld.core.model.typical import typical_values
from betterworld.core.randomness import uniform

_CLOSE_ENOUGH = 0.005
KNOTS = tuple((np.sin(np.linspace(0, np.pi / 2, 41)) ** 2).tolist())
"""The scores at which a bent correction is imitated. They are closest where odds change most."""
_MOST_PAIRS = 200_000


def with_average(values: Floats, known: Mask, mass: Floats) -> tuple[float, ...]:
    """The groups' values, then their `mass`-weighted mean, which also replaces any not `known`."""
    average = float(np.average(values, weights=mass))
    return (*np.where(known, values, average).tolist(), average)


def chord_trees(
    features: tuple[Feature, ...], people: pl.DataFrame, low: Floats, high: Floats
) -> ChordTrees | None:
    """Fit trees to a correction's values at p = 0 and p = 1. None if poor on held-out rows."""
    matrix, tested = matrix_of(features, people), np.arange(people.height) % 5 == 0
    if not all(_can_imitate(features, matrix, end, tested) for end in (low, high)):
        return None
    ends = imitate(features, matrix, low), imitate(features, matrix, high)
    return ChordTrees(features, *ends, typical=typical_values(features, people, people.columns))


def curve_trees(
    features: tuple[Feature, ...], people: pl.DataFrame, answers: Floats
) -> CurveTrees | None:
    """Fit trees to a correction's values at the scores KNOTS. None if poor on held-out rows."""
    knot, person = np.divmod(np.arange(answers.size), people.height)
    kept = uniform(np.arange(answers.size), 0, "pairs") < _MOST_PAIRS / answers.size
    knot, person = knot[kept], person[kept]
    matrix = at_knot(matrix_of(features, people)[:, person], knot)
    moves, tested = answers[knot, person] - np.array(KNOTS)[knot], person % 5 == 0
    if not _can_imitate(features, matrix, moves, tested):
        return None
    typical = typical_values(features, people, people.columns)
    return CurveTrees(features, KNOTS, imitate(features, matrix, moves), typical)


def _can_imitate(features: tuple[Feature, ...], matrix: Matrix, goal: Floats, tested: Mask) -> bool:
    """Whether trees fitted without the `tested` rows predict `goal` closely enough on them."""
    trial = imitate(features, matrix[:, ~tested], goal[~tested])
    return bool(np.abs(trial.predict(matrix[:, tested]) - goal[tested]).mean() <= _CLOSE_ENOUGH)
