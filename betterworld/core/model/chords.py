"""Corrections stored as data, so that scoring needs no user code and no learned parameters π.

A learnable τ is a line, its chord: p ↦ low(x) + (high(x) − low(x)) p. See also `anchored.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats
from betterworld.core.groups import Groups
from betterworld.core.model.features import Feature, matrix_of
from betterworld.core.model.predictor import LearnedScore
from betterworld.core.model.trees import Forest
from betterworld.core.model.typical import Typical


class StoredCorrection(ABC):
    """The base of corrections saved in a model. Each is a dataclass with its own `kind` tag."""

    if TYPE_CHECKING:

        @property
        def kind(self) -> str: ...

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The user's columns that `corrected` reads."""

    @property
    def learners(self) -> Sequence["LearnedScore | ByFeatures"]:
        """The components of this correction that were learned from features."""
        return ()

    @abstractmethod
    def corrected(self, people: pl.DataFrame, real: Floats) -> Floats:
        """Turn people's real-world scores into better-world ones."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        # A model's file may hold any of the subclasses.
        if cls is StoredCorrection:
            return handler.generate_schema(reduce(or_, cls._concrete()))
        return handler(source)

    @classmethod
    def _concrete(cls) -> list[Any]:
        below = [found for child in cls.__subclasses__() for found in child._concrete()]
        return [cls] * is_dataclass(cls) + below


class ByGroup(StoredCorrection):
    """A stored correction that reads only a person's group."""

    groups: Groups
    known: tuple[bool, ...]
    """Which groups training held."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.groups.columns


class ByFeatures(StoredCorrection):
    """A stored correction that imitates custom code, from the features that the code reads."""

    features: tuple[Feature, ...]
    typical: Typical

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(feature.column for feature in self.features)

    @property
    def learners(self) -> Sequence["ByFeatures"]:
        return [self]


@dataclass(frozen=True)
class ChordTable(ByGroup):
    """A linear correction, as each group's values at p = 0 and 1. Unseen groups get the mean."""

    groups: Groups
    low: tuple[float, ...]
    high: tuple[float, ...]
    known: tuple[bool, ...]
    kind: Literal["table"] = "table"

    def corrected(self, people: pl.DataFrame, real: Floats) -> Floats:
        group = self.groups.assign(people)
        low, high = np.array(self.low)[group], np.array(self.high)[group]
        return np.asarray(low + (high - low) * real)


@dataclass(frozen=True)
class ChordTrees(ByFeatures):
    """A linear custom correction, as trees that predict its values at p = 0 and at p = 1."""

    features: tuple[Feature, ...]
    low: Forest
    high: Forest
    kind: Literal["trees"] = "trees"
    typical: Typical = ()

    def corrected(self, people: pl.DataFrame, real: Floats) -> Floats:
        matrix = matrix_of(self.features, people)
        low, high = (np.clip(end.predict(matrix), 0, 1) for end in (self.low, self.high))
        return np.asarray(low + (high - low) * real)
