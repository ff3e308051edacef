"""Stored forms of anchored corrections, which map a real-world score to a corrected score.

Their input, the anchor, is the model's own real-world score; their output is not yet patched.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints
from betterworld.core.groups import Groups, Selection
from betterworld.core.model.chords import ByFeatures, ByGroup, StoredCorrection
from betterworld.core.model.features import Feature, Matrix, matrix_of
from betterworld.core.model.membership import GroupPredictor
from betterworld.core.model.predictor import LearnedScore
from betterworld.core.model.trees import Forest
from betterworld.core.model.typical import Typical

Curve = tuple[tuple[float, ...], tuple[float, ...]]
"""A line through some points: their real-world scores in rising order, and their targets."""

_KEPT = 0.01
"""A shift leaves at least this share of a score's distance from 0 and from 1."""


def shifted(score: Floats, shift: Floats) -> Floats:
    """Add a shift to scores. They stop short of 0 and 1, where different people would be tied."""
    return np.clip(score + shift, _KEPT * score, 1 - _KEPT * (1 - score))


def along_curves(curves: tuple[Curve, ...] | list[Curve], group: Ints, score: Floats) -> Floats:
    """Map each score through the piecewise-linear curve of that person's group."""
    moved = np.empty(len(score))
    for place in np.unique(group):
        rows = group == place
        moved[rows] = np.interp(score[rows], *curves[place])
    return moved


def mixed(membership: Floats, shifts: Floats) -> Floats:
    """Average shifts by each person's group probabilities. Unlike BLAS, any batch rounds alike."""
    return np.asarray(sum(line * shift for line, shift in zip(membership.T, shifts, strict=True)))


@dataclass(frozen=True)
class GroupCurves(ByGroup):
    """A correction by one rising score curve per group. Unseen groups get the last, the average."""

    groups: Groups
    curves: tuple[Curve, ...]
    known: tuple[bool, ...]
    kind: Literal["curves"] = "curves"

    def corrected(self, people: pl.DataFrame, real: Floats) -> Floats:
        return along_curves(self.curves, self.groups.assign(people), real)


@dataclass(frozen=True)
class GroupShifts(ByGroup):
    """A correction that adds a shift per group. Unseen groups get the last, the average."""

    groups: Groups
    shifts: tuple[float, ...]
    known: tuple[bool, ...]
    kind: Literal["shifts"] = "shifts"

    def corrected(self, people: pl.DataFrame, real: Floats) -> Floats:
        return shifted(real, np.array(self.shifts)[self.groups.assign(people)])


@dataclass(frozen=True)
class PredictedShifts(StoredCorrection):
    """A correction that adds the groups' shifts, weighted by predicted group probabilities."""

    predictor: GroupPredictor
    shifts: tuple[float, ...]
    kind: Literal["predicted shifts"] = "predicted shifts"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.predictor.columns

    @property
    def learners(self) -> list[LearnedScore]:
        return list(self.predictor.others.values())

    def corrected(self, people: pl.DataFrame, real: Floats) -> Floats:
        return shifted(real, mixed(self.predictor.predict(people), np.array(self.shifts)))


@dataclass(frozen=True)
class Bend(ByGroup):
    """A correction that multiplies selected people's odds by `ratio`, then adds `amount`."""

    groups: Selection
    ratio: float = 1.0
    amount: float = 0.0
    known: tuple[bool, ...] = (True, True)
    kind: Literal["bend"] = "bend"

    def corrected(self, people: pl.DataFrame, real: Floats) -> Floats:
        moved = self.ratio * real / (1 - real + self.ratio * real) + self.amount
        return np.where(self.groups.assign(people) == 1, moved.clip(0, 1), real)


@dataclass(frozen=True)
class CurveTrees(ByFeatures):
    """A custom correction approximated by trees, which predict its change at a grid of scores.

    Between those real-world scores the change is interpolated.
    """

    features: tuple[Feature, ...]
    knots: tuple[float, ...]
    moves: Forest
    typical: Typical = ()
    kind: Literal["curve trees"] = "curve trees"

    def corrected(self, people: pl.DataFrame, real: Floats) -> Floats:
        matrix = matrix_of(self.features, people)
        below, onward = np.divmod(np.interp(real, self.knots, np.arange(len(self.knots))), 1)
        low, high = (self.moves.predict(at_knot(matrix, knot)) for knot in (below, below + 1))
        return np.clip(real + low + onward * (high - low), 0, 1)


def at_knot(matrix: Matrix, knot: Floats | Ints) -> Matrix:
    """Append the index of a grid score (a knot) to the feature matrix, as one more feature."""
    return np.vstack([matrix, knot.astype(np.float32)])
