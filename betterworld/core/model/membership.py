"""A prediction of each person's group, for a correction that may not read the group itself."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from betterworld.core.arrays import Floats
from betterworld.core.model.predictor import LearnedScore


@dataclass(frozen=True)
class GroupPredictor:
    """Predicts group membership: a classifier per group, and the remainder for the largest."""

    largest: str
    others: dict[str, LearnedScore]

    @property
    def names(self) -> tuple[str, ...]:
        """The groups, in the order of `predict`'s columns."""
        return (self.largest, *self.others)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(c for score in self.others.values() for c in score.columns))

    def predict(self, people: pl.DataFrame) -> Floats:
        """P(group | columns), with a row for each person and a column for each group."""
        others = [expit(np.add(*score.logits(people))) for score in self.others.values()]
        return np.column_stack([np.ones(people.height) - sum(others), *others])
