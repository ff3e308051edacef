"""Cross-fitting: predict each training row with a model that was fitted without it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.fitting.examples import Examples, Subset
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
        rows = examples.rows - examples.rows // self.count
        others = (partial(self._outside, fold + 1) for fold in range(self.count))
        return [fit(Subset(examples, kept, rows)) for kept in others]

    def _outside(self, fold: int, person: Ints) -> Mask:
        return np.asarray(self.of(person) != fold)


def out_of_fold(
    predictors: Sequence[Callable[[pl.DataFrame], Floats]], people: pl.DataFrame, fold: Ints
) -> Floats:
    """Predict each row with `predictors[fold]`, the model fitted without that row's fold."""
    order, folds = np.argsort(fold, kind="stable"), np.unique(fold) if len(fold) else [0]
    found = np.concatenate([predictors[k](people.filter(fold == k)) for k in folds])
    return found[np.argsort(order)]
