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
        """None if trees cannot follow the ends, as judged on rows held back."""
        matrix, tested = matrix_of(features, people), np.arange(people.height) % 5 == 0
        for end in (low, high):
            trial = imitate(features, matrix[:, ~tested], end[~tested])
            if np.abs(trial.predict(matrix[:, tested]) - end[tested]).mean() > _CLOSE_ENOUGH:
                return None
        return cls(features, imitate(features, matrix, low), imitate(features, matrix, high))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(feature.column for feature in self.features)

    def ends(self, people: pl.DataFrame) -> tuple[Floats, Floats]:
        matrix = matrix_of(self.features, people)
        return np.clip(self.low.predict(matrix), 0, 1), np.clip(self.high.predict(matrix), 0, 1)
