"""Turn a correction's two ends into data that a model can carry: a table, or trees."""

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Mask
from betterworld.core.fitting.trees import imitate
from betterworld.core.groups import Groups
from betterworld.core.model.chords import ChordTable, ChordTrees
from betterworld.core.model.features import Feature, matrix_of
from betterworld.core.model.typical import typical_values

_CLOSE_ENOUGH = 0.005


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
