"""A predictor of one label: a base logit, cohort adjustments to it, and trees for the residual."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import expit
from scipy.special import logit as logit_of

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.columns.values import numbers
from betterworld.core.model.effects import Effects
from betterworld.core.model.features import Feature, Matrix, matrix_of
from betterworld.core.model.lookups import Lookup
from betterworld.core.model.smooth import Smooth
from betterworld.core.model.trees import Forest
from betterworld.core.model.typical import Typical, filled
from betterworld.core.score_direction import ScoreIs, as_favourable

_NEAREST = 1e-6
_MOST_POINTS, _SQUEEZE = 1e50, 4
"""The inverse hyperbolic sine of the first, over the second, is a logit that a float can hold."""
TAIL = 13.8
"""The size of a logit, for a chance of about one in a million, beyond which it is compressed."""


@dataclass(frozen=True)
class GivenScore:
    """The user's existing score column, turned into the base logit of a predictor."""

    column: str
    kind: Literal["score"] = "score"
    score_is: ScoreIs = "favourable"
    knots: tuple[tuple[float, float], ...] = ()
    """Points on the rising line that takes `compressed_logit` to the start's logit. Before format
    3 there were none, and all scores within 10⁻⁶ of 0 or 1 were tied."""
    points: bool = False
    """Whether it is any ordered number. Without knots, its probability keeps only the order."""
    step: int = 0
    """The whole number of which all points in training were multiples, or 0 if there is none."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def probability(self, people: pl.DataFrame) -> Floats:
        """Each row's probability of the favourable outcome."""
        if self.points:
            return np.asarray(expit(self.logit(people)))
        return as_favourable(self._values(people), self.score_is)

    def accepts(self, values: Floats) -> Mask:
        """Mark the valid scores: probabilities or, for a points score, numbers of sane size."""
        return np.abs(values - 0.5) <= (_MOST_POINTS if self.points else 0.5 + _NEAREST)

    @property
    def sign(self) -> int:
        """1 if higher is better, and otherwise −1."""
        return 1 if self.score_is == "favourable" else -1

    def threshold(self, stated: float, select: str) -> float:
        """Convert a decision threshold to a probability, if the score is in points.

        It goes halfway between the last grade selected and the next. At a grade's own probability,
        the slightest recalibration would move everyone who holds that grade across it.
        """
        if not self.points:
            return stated
        if self.step:
            way = self.sign * (1 if select == "highest" else -1)
            stated = way * (np.ceil(way * stated / self.step) - 0.5) * self.step
        return float(self.probability(pl.DataFrame({self.column: [float(stated)]}))[0])

    def points_at(self, probability: Floats) -> Floats:
        """Convert probabilities back to the score's points, multiplied by `sign`."""
        if not self.knots:
            return np.asarray(np.sinh(_SQUEEZE * logit_of(probability)))
        return np.asarray(np.interp(logit_of(probability), *np.array(self.knots).T[::-1]))

    def logits(self, people: pl.DataFrame) -> tuple[Floats, Floats]:
        return self.logit(people), np.zeros(people.height)

    def logit(self, people: pl.DataFrame) -> Floats:
        """Each row's log odds of the favourable outcome, kept finite."""
        if self.points and not self.knots:
            return np.arcsinh(self.compressed_logit(people)) / _SQUEEZE
        if not self.knots:
            return logit(self.probability(people))
        given, fitted = np.array(self.knots).T
        return np.asarray(np.interp(self.compressed_logit(people), given, fitted))

    def compressed_logit(self, people: pl.DataFrame) -> Floats:
        """The score's log odds, compressed logarithmically past TAIL. Naive Bayes gives hundreds.

        A score in points only has its sign set, so that higher is better.
        """
        if self.points:
            return self.sign * numbers(people.get_column(self.column))
        logits = logit_of(self._values(people))
        size = np.abs(logits)
        size = np.minimum(size, TAIL) + TAIL * np.log(np.maximum(size / TAIL, 1))
        return np.asarray(np.copysign(size, self.sign * logits))

    def _values(self, people: pl.DataFrame) -> Floats:
        # Rounding can leave a probability just outside 0 to 1.
        return numbers(people.get_column(self.column)).clip(0, 1)


@dataclass(frozen=True)
class LearnedScore:
    """A score learned from the features and, in a refined model, from the user's score too."""

    features: tuple[Feature, ...]
    smooth: Smooth
    forest: Forest | None
    kind: Literal["features"] = "features"
    lookups: tuple[Lookup, ...] = ()
    given: GivenScore | None = None
    """The score that is refined. Its logit is the first feature."""
    typical: Typical = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(feature.column for feature in self.features)

    def matrix(self, people: pl.DataFrame) -> Matrix:
        matrix = matrix_of(self.features, filled(people, self.typical))
        if self.given:
            matrix[0] = self.given.logit(people)
        return matrix

    def logits(self, people: pl.DataFrame) -> tuple[Floats, Floats]:
        """The smooth model's logit, and separately what lookup tables and trees add to it."""
        matrix = self.matrix(people)
        added = self.forest.predict(matrix) if self.forest else np.zeros(people.height)
        for lookup in self.lookups:
            added += lookup.logit(matrix)
        return self.smooth.logit(matrix), added


@dataclass(frozen=True)
class Predictor:
    """Predicts a logit: `start_weight` × (base + cohort effects) + lookup tables and trees."""

    base: GivenScore | LearnedScore
    effects: Effects
    start_weight: float = 1.0

    @property
    def given(self) -> GivenScore | None:
        """The user's score, if the predictor reads one."""
        return self.base if isinstance(self.base, GivenScore) else self.base.given

    @property
    def learners(self) -> list[LearnedScore]:
        """The base score in a list if it was learned from features, or else an empty list."""
        return [self.base] if isinstance(self.base, LearnedScore) else []

    def logit(self, people: pl.DataFrame, atoms: Ints, atom: Ints) -> Floats:
        start, added = self.base.logits(people)
        return self.start_weight * self.effects.apply(start, atoms, atom) + added


def logit(p: Floats) -> Floats:
    """The log odds, kept finite for a score of exactly 0 or 1."""
    return np.asarray(logit_of(np.clip(p, _NEAREST, 1 - _NEAREST)))
