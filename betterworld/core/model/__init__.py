"""The model: a real-world predictor, the correction, and patches for the better world."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl
from scipy.special import expit

from betterworld.core.arrays import Floats, Ints, distinct
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.model.chords import ChordTable, ChordTrees
from betterworld.core.model.patches import Patch, replay
from betterworld.core.model.predictor import Predictor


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
    correction: ChordTable | ChordTrees | Predictor
    """τ as data or, where τ reads a blind column, a predictor of the better-world labels."""
    patches: tuple[Patch, ...] = ()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The user's columns that `predict` reads."""
        corrected = (
            self.correction.base if isinstance(self.correction, Predictor) else self.correction
        )
        read = (*self.real.base.columns, *self.cohorts.columns, *corrected.columns)
        return tuple(dict.fromkeys(read))

    def predict(self, people: pl.DataFrame) -> Prediction:
        atoms, atom = distinct(self.cohorts.encode(people))
        unpatched = self.before_patches(people, atoms, atom)
        better = unpatched.better
        for patched in replay(self.patches, better, atoms, atom, self.levels):
            better = patched
        return Prediction(better, unpatched.real)

    def before_patches(self, people: pl.DataFrame, atoms: Ints, atom: Ints) -> Prediction:
        real = expit(self.real.logit(people, atoms, atom))
        if isinstance(self.correction, Predictor):
            return Prediction(expit(self.correction.logit(people, atoms, atom)), real)
        low, high = self.correction.ends(people)
        return Prediction((low + (high - low) * real).clip(0, 1), real)
