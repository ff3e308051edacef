"""Turn a correction's two ends into data that a model can carry: a table, or trees."""

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Mask
from betterworld.core.fitting.trees import imitate
from betterworld.core.groups import Groups
from betterworld.core.model.anchored import CurveTrees, at_knot
from betterworld.core.model.chords import ChordTable, ChordTrees
from betterworld.core.model.features import Feature, matrix_of
from betterworld.core.model.typical import typical_values
from betterworld.core.randomness import uniform

_CLOSE_ENOUGH = 0.005
KNOTS = tuple((np.sin(np.linspace(0, np.pi / 2, 41)) ** 2).tolist())
"""The scores at which a bent correction is imitated. They are closest where odds change most."""
_MOST_PAIRS = 200_000


def chord_table(groups: Groups, low: Floats, high: Floats, mass: Floats, known: Mask) -> ChordTable:
    """Tabulate the two ends by group. A group that is not `known` gets the average, by `mass`."""

    def completed(ends: Floats) -> tuple[float, ...]:
        average = float(np.average(ends, weights=mass))
        return (*np.where(known, ends, average).tolist(), average)

    return ChordTable(groups, completed(low), completed(high), tuple(known.tolist()))


def chord_trees(
    features: tuple[Feature, ...], people: pl.DataFrame, low: Floats, high: Floats
) -> ChordTrees | None:
    """Trees that imitate the two ends, or None if they miss them on rows held back."""
    matrix, tested = matrix_of(features, people), np.arange(people.height) % 5 == 0
    for end in (low, high):
        trial = imitate(features, matrix[:, ~tested], end[~tested])
        if np.abs(trial.predict(matrix[:, tested]) - end[tested]).mean() > _CLOSE_ENOUGH:
            return None
    ends = imitate(features, matrix, low), imitate(features, matrix, high)
    return ChordTrees(features, *ends, typical=typical_values(features, people, people.columns))


def curve_trees(
    features: tuple[Feature, ...], people: pl.DataFrame, answers: Floats
) -> CurveTrees | None:
    """Trees that imitate the answers at each of KNOTS, or None if they miss on rows held back."""
    knot, person = np.divmod(np.arange(answers.size), people.height)
    kept = uniform(np.arange(answers.size), 0, "pairs") < _MOST_PAIRS / answers.size
    knot, person = knot[kept], person[kept]
    matrix = at_knot(matrix_of(features, people)[:, person], knot)
    moves, tested = answers[knot, person] - np.array(KNOTS)[knot], person % 5 == 0
    trial = imitate(features, matrix[:, ~tested], moves[~tested])
    if np.abs(trial.predict(matrix[:, tested]) - moves[tested]).mean() > _CLOSE_ENOUGH:
        return None
    typical = typical_values(features, people, people.columns)
    return CurveTrees(features, KNOTS, imitate(features, matrix, moves), typical)
