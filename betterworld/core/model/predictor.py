"""A predictor of one label: a starting logit, cohort effects on it, and trees for what is left."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import logit as logit_of

from betterworld.core.arrays import Floats, Ints
from betterworld.core.columns.values import numbers
from betterworld.core.model.effects import Effects
from betterworld.core.model.features import Feature, matrix_of
from betterworld.core.model.smooth import Smooth
from betterworld.core.model.trees import Forest
from betterworld.core.score_direction import ScoreIs, as_favourable

_NEAREST = 1e-6


@dataclass(frozen=True)
class GivenScore:
    """Start from the user's existing score."""

    column: str
    kind: Literal["score"] = "score"
    score_is: ScoreIs = "favourable"

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def probability(self, people: pl.DataFrame) -> Floats:
        """Each row's probability of the favourable outcome."""
        return as_favourable(numbers(people.get_column(self.column)), self.score_is)

    def logits(self, people: pl.DataFrame) -> tuple[Floats, Floats]:
        return logit(self.probability(people)), np.zeros(people.height)


@dataclass(frozen=True)
class LearnedScore:
    """Start from the features."""

    features: tuple[Feature, ...]
    smooth: Smooth
    forest: Forest | None
    kind: Literal["features"] = "features"

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(feature.column for feature in self.features)

    def logits(self, people: pl.DataFrame) -> tuple[Floats, Floats]:
        """The logit that cohort effects act on, and what the trees add after them."""
        matrix = matrix_of(self.features, people)
        trees = self.forest.predict(matrix) if self.forest else np.zeros(people.height)
        return self.smooth.logit(matrix), trees


@dataclass(frozen=True)
class Predictor:
    base: GivenScore | LearnedScore
    effects: Effects

    def logit(self, people: pl.DataFrame, atoms: Ints, atom: Ints) -> Floats:
        start, trees = self.base.logits(people)
        return self.effects.apply(start, atoms, atom) + trees


def logit(p: Floats) -> Floats:
    """Finite even for a score of exactly 0 or 1."""
    return np.asarray(logit_of(np.clip(p, _NEAREST, 1 - _NEAREST)))
