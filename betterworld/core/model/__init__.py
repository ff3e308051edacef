"""The model: a real-world predictor, the correction, and patches for the better world."""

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
    """Each row's score in the better world and in the real one."""

    better: Floats
    real: Floats


@dataclass(frozen=True)
class Model:
    """All that turns a person's columns into scores."""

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
        """The parts that were learned from features."""
        return [*self.real.learners, *self.correction.learners]

    @cached_property
    def typical(self) -> Typical:
        """The value that every part reads for a blank, in the columns that have one."""
        return tuple({n: v for part in self.learners[::-1] for n, v in part.typical}.items())

    def predict(self, people: pl.DataFrame) -> Prediction:
        """Score people in both worlds."""
        atoms, atom = self._atoms(people)
        unpatched = self.before_patches(people, atoms, atom)
        return Prediction(self._patched(unpatched.better, atoms, atom), unpatched.real)

    def before_patches(self, people: pl.DataFrame, atoms: Ints, atom: Ints) -> Prediction:
        """Score people in both worlds, but leave out the patches."""
        real = expit(self.real.logit(people, atoms, atom))
        return Prediction(self.corrected(people, real), real)

    @property
    def correction_columns(self) -> tuple[str, ...]:
        """The user's columns that `corrected` reads."""
        if isinstance(self.correction, Predictor):
            return (*self.cohorts.columns, *self.correction.base.columns)
        return self.correction.columns

    def corrected(self, people: pl.DataFrame, real: Floats) -> Floats:
        """Turn real-world scores into better-world ones, without the patches."""
        if isinstance(self.correction, Predictor):
            return np.asarray(expit(self.correction.logit(people, *self._atoms(people))))
        return self.correction.corrected(filled(people, self.typical), real).clip(0, 1)

    def patched(self, people: pl.DataFrame, corrected: Floats) -> Floats:
        """Apply the patches to better-world scores. `people` needs only the cohorts' columns."""
        return self._patched(corrected, *self._atoms(people))

    def _patched(self, score: Floats, atoms: Ints, atom: Ints) -> Floats:
        for patched in replay(self.patches, score, atoms, atom, self.levels):
            score = patched
        return score

    def _atoms(self, people: pl.DataFrame) -> tuple[Ints, Ints]:
        """The different combinations of cohort codes, and which of them each row has."""
        return distinct(self.cohorts.encode(filled(people, self.typical)))
