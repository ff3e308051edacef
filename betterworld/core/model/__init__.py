"""The trained model: a real-world predictor, a correction, and multicalibration patches."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import expit

from betterworld.core.arrays import Floats, Ints, distinct
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.model import anchored as anchored  # Importing its kinds lets them be loaded.
from betterworld.core.model.chords import ByFeatures, ByGroup, StoredCorrection
from betterworld.core.model.patches import Patch, replay
from betterworld.core.model.predictor import LearnedScore, Predictor
from betterworld.core.model.typical import Typical, filled


@dataclass(frozen=True)
class Prediction:
    """Each row's corrected (better-world) score and uncorrected (real-world) score."""

    better: Floats
    real: Floats


@dataclass(frozen=True)
class Model:
    """A trained model, which turns a person's columns into real-world and better-world scores."""

    cohorts: Cohorts
    levels: Levels
    real: Predictor
    correction: StoredCorrection | Predictor
    """τ as data or, where τ reads a blind column, a predictor of the better-world labels."""
    patches: tuple[Patch, ...] = ()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The user's columns that `predict` reads."""
        read = (*self.real.base.columns, *self.cohorts.columns, *self.correction_columns)
        return tuple(dict.fromkeys(read))

    @property
    def group_columns(self) -> tuple[str, ...]:
        """The user's columns that define the groups of a correction that is stored by group."""
        return self.correction.columns if isinstance(self.correction, ByGroup) else ()

    @property
    def learners(self) -> list[LearnedScore | ByFeatures]:
        """The components of the predictor and correction that were learned from features."""
        return [*self.real.learners, *self.correction.learners]

    @cached_property
    def typical(self) -> Typical:
        """The training median that replaces a missing value, for each column that has one."""
        return tuple({n: v for part in self.learners[::-1] for n, v in part.typical}.items())

    def predict(self, people: pl.DataFrame) -> Prediction:
        """Compute each person's better-world and real-world score."""
        atoms, atom = self._atoms(people)
        unpatched = self.before_patches(people, atoms, atom)
        return Prediction(self._patched(unpatched.better, atoms, atom), unpatched.real)

    def before_patches(self, people: pl.DataFrame, atoms: Ints, atom: Ints) -> Prediction:
        """Compute real-world and better-world scores, without the multicalibration patches."""
        real = expit(self.real.logit(people, atoms, atom))
        return Prediction(self.corrected(people, real), real)

    @property
    def correction_columns(self) -> tuple[str, ...]:
        """The user's columns that `corrected` reads."""
        if isinstance(self.correction, Predictor):
            return (*self.cohorts.columns, *self.correction.base.columns)
        return self.correction.columns

    def corrected(self, people: pl.DataFrame, real: Floats) -> Floats:
        """Apply the correction to real-world scores, without the multicalibration patches."""
        if isinstance(self.correction, Predictor):
            return np.asarray(expit(self.correction.logit(people, *self._atoms(people))))
        return self.correction.corrected(filled(people, self.typical), real).clip(0, 1)

    def patched(self, people: pl.DataFrame, corrected: Floats) -> Floats:
        """Apply the multicalibration patches to corrected scores. Reads only cohort columns."""
        return self._patched(corrected, *self._atoms(people))

    def _patched(self, score: Floats, atoms: Ints, atom: Ints) -> Floats:
        for patched in replay(self.patches, score, atoms, atom, self.levels):
            score = patched
        return score

    def _atoms(self, people: pl.DataFrame) -> tuple[Ints, Ints]:
        """The different combinations of cohort codes, and which of them each row has."""
        return distinct(self.cohorts.encode(filled(people, self.typical)))
