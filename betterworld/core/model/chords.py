"""The canonical correction as data, so that scoring needs neither the user's code nor π.

A learnable τ is its chord: p ↦ low(x) + (high(x) − low(x)) p.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats
from betterworld.core.groups import Groups
from betterworld.core.model.features import Feature, matrix_of
from betterworld.core.model.trees import Forest
from betterworld.core.model.typical import Typical


class StoredCorrection(ABC):
    """A correction as a model stores it. A subclass is a dataclass with its own tag in `kind`."""

    if TYPE_CHECKING:

        @property
        def kind(self) -> str: ...

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The user's columns that `ends` reads."""

    @abstractmethod
    def ends(self, people: pl.DataFrame) -> tuple[Floats, Floats]:
        """Each person's better-world chance after a sure failure, and after a sure success."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        # A model's file may hold any of the subclasses.
        if cls is StoredCorrection:
            return handler.generate_schema(reduce(or_, cls.__subclasses__()))
        return handler(source)


@dataclass(frozen=True)
class ChordTable(StoredCorrection):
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
class ChordTrees(StoredCorrection):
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
