"""The canonical correction as data, so that scoring needs neither the user's code nor π.

A learnable τ is its chord: p ↦ low(x) + (high(x) − low(x)) p.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats
from betterworld.core.groups import Groups
from betterworld.core.model.features import Feature, matrix_of
from betterworld.core.model.trees import Forest
from betterworld.core.model.typical import Typical


@dataclass(frozen=True)
class ChordTable:
    """The correction's two ends for each group. An unseen group gets the last, their average."""

    groups: Groups
    low: tuple[float, ...]
    high: tuple[float, ...]
    known: tuple[bool, ...]
    kind: Literal["table"] = "table"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.groups.columns

    def ends(self, people: pl.DataFrame) -> tuple[Floats, Floats]:
        group = self.groups.assign(people)
        return np.array(self.low)[group], np.array(self.high)[group]


@dataclass(frozen=True)
class ChordTrees:
    """Trees that imitate the two ends of a custom correction, which may read any column."""

    features: tuple[Feature, ...]
    low: Forest
    high: Forest
    kind: Literal["trees"] = "trees"
    typical: Typical = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(feature.column for feature in self.features)

    def ends(self, people: pl.DataFrame) -> tuple[Floats, Floats]:
        matrix = matrix_of(self.features, people)
        return np.clip(self.low.predict(matrix), 0, 1), np.clip(self.high.predict(matrix), 0, 1)
