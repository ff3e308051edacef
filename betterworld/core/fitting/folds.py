"""Cross-fitting: predict each training row with a model that was fitted without it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.fitting.examples import Among, Batch, Examples
from betterworld.core.randomness import uniform

R = TypeVar("R")


@dataclass(frozen=True)
class Folds:
    """A random division of people into folds, numbered from 1. Fold 0 stands for no fold."""

    count: int
    seed: int

    def of(self, person: Ints) -> Ints:
        """The fold of each person."""
        return 1 + (uniform(person, self.seed, "fold") * self.count).astype(np.int64)

    def fit(self, fit: Callable[[Examples], R], examples: Examples) -> list[R]:
        """One model for each fold, fitted to the other folds."""
        return [fit(_Without(examples, self, fold + 1)) for fold in range(self.count)]


def out_of_fold(
    predictors: Sequence[Callable[[pl.DataFrame], Floats]], people: pl.DataFrame, fold: Ints
) -> Floats:
    """Predict each row with the predictor whose place is the row's fold."""
    order, folds = np.argsort(fold, kind="stable"), np.unique(fold) if len(fold) else [0]
    found = np.concatenate([predictors[k](people.filter(fold == k)) for k in folds])
    return found[np.argsort(order)]


@dataclass(frozen=True)
class _Without:
    """The same examples without one fold."""

    examples: Examples
    folds: Folds
    fold: int

    @property
    def rows(self) -> int:
        return self.examples.rows - self.examples.rows // self.folds.count

    def map(
        self, function: Callable[[Batch], R], columns: Sequence[str], among: Among | None = None
    ) -> Iterator[R]:
        return self.examples.map(function, columns, partial(_outside, self.folds, self.fold, among))


def _outside(folds: Folds, fold: int, among: Among | None, person: Ints) -> Mask:
    return np.asarray((folds.of(person) != fold) & (among(person) if among else True))
