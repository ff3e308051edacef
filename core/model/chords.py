"""The canonical correction as data, so that scoring needs neither the user's code nor π.

A learnable τ is its chord: p ↦ low(x) + (high(x) − low(x)) p.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Mask
from betterworld.core.groups import Groups
from betterworld.core.model.features import Feature, matrix_of
from betterworld.core.model.trees import Forest, imitate

_CLOSE_ENOUGH = 0.005


@dataclass(frozen=True)
class ChordTable:
    """By group. One that training did not hold gets the last entry: the average correction."""

    groups: Groups
    low: tuple[float, ...]
    high: tuple[float, ...]
    known: tuple[bool, ...]
    kind: Literal["table"] = "table"

    @classmethod
    def of(
        cls, groups: Groups, low: Floats, high: Floats, mass: Floats, known: Mask
    ) -> "ChordTable":
        def completed(ends: Floats) -> tuple[float, ...]:
            average = float(np.average(ends, weights=mass))
            return (*np.where(known, ends, average).tolist(), average)

        return cls(groups, completed(low), completed(high), tuple(known.tolist()))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.groups.columns

    def ends(self, people: pl.DataFrame) -> tuple[Floats, Floats]:
        group = self.groups.assign(people)
        return np.array(self.low)[group], np.array(self.high)[group]


@dataclass(frozen=True)
class ChordTrees:
    """For custom code, which may read any column: trees that imitate its two ends."""

    features: tuple[Feature, ...]
    low: Forest
    high: Forest
    kind: Literal["trees"] = "trees"

    @classmethod
    def of(
        cls, features: tuple[Feature, ...], people: pl.DataFrame, low: Floats, high: Floats
    ) -> "ChordTrees | None":
        """None if these columns do not determine the ends, as judged on rows held back."""

        def imitated(used: tuple[Feature, ...], rows: Mask) -> ChordTrees:
            matrix = matrix_of(used, people.filter(rows))
            return cls(used, imitate(used, matrix, low[rows]), imitate(used, matrix, high[rows]))

        tested = np.arange(people.height) % 5 == 0
        trial = imitated(features, ~tested)
        misses = np.array(trial.ends(people.filter(tested))) - [low[tested], high[tested]]
        if np.abs(misses).mean() > _CLOSE_ENOUGH:
            return None
        # Fitted again, so that scoring asks only for the columns that the code turned out to read.
        lines = sorted({*trial.low.lines_used, *trial.high.lines_used})
        return imitated(tuple(features[line] for line in lines) or features, np.ones_like(tested))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(feature.column for feature in self.features)

    def ends(self, people: pl.DataFrame) -> tuple[Floats, Floats]:
        matrix = matrix_of(self.features, people)
        return np.clip(self.low.predict(matrix), 0, 1), np.clip(self.high.predict(matrix), 0, 1)
