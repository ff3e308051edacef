"""Containers for a batch of people's rows as arrays, with scores and labels if it is audited."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints, Mask

WORLDS = ("better", "real")


@dataclass(frozen=True)
class PersonRows:
    """A batch of a table's rows, with arrays of each row's person and sample weight."""

    people: pl.DataFrame
    person: Ints
    """Rows of one person share this number."""
    person_rows: Floats
    """How many rows this person has in the whole table."""
    weight: Floats

    @property
    def repeated(self) -> bool:
        """Whether anybody has several rows."""
        return bool((self.person_rows > 1).any())

    def filter(self, keep: Mask) -> Self:
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        arrays = {name: values[rows] for name, values in self._arrays().items()}
        return type(self)(self.people.filter(keep), **arrays)

    @classmethod
    def concat(cls, batches: Sequence[Self]) -> Self:
        names = batches[0]._arrays()
        arrays = {name: np.concatenate([getattr(b, name) for b in batches]) for name in names}
        return cls(pl.concat((b.people for b in batches), how="vertical_relaxed"), **arrays)

    def _arrays(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


@dataclass(frozen=True)
class Scored(PersonRows):
    """A batch of audited rows, with their scores and labels."""

    real_outcome: Floats
    better_label: Floats
    """The better-world sample: in [0, 1] if labels are expected, 0 or 1 if drawn."""
    score: Floats
    """The score under audit."""
    real_score: Floats
    """The model's real-world score; `score` itself when that came from elsewhere."""
    label_range: Floats | None = None
    """The least and the most that `better_label` would be if a learned correction had no error of
    its own; None if nothing was learned. A third column repeats the range's width for the rows
    whose true labels are all one and the same number, and is 0 for the others."""
    other_weight: Floats | None = None
    """The least and the most that the row would weigh with the other outcome; None if weights do
    not depend on outcomes."""
    observed: Mask | None = None
    """Which rows have an outcome, if some may not. The labels of the others mean nothing."""
    share: Floats | None = None
    source: Ints | None = None
    truth: Floats | None = None
    """These three are those of `WeightedRows`, if some groups are probabilities."""

    def __len__(self) -> int:
        return len(self.score)

    @property
    def rows(self) -> Floats:
        """The fraction of a table row that each entry is: 1, unless split by group probability."""
        return np.ones(len(self)) if self.share is None else self.share

    @property
    def with_outcomes(self) -> Self:
        """The rows that have an outcome."""
        return self if self.observed is None else self.filter(self.observed)

    @property
    def sampled_score(self) -> Floats:
        """`real_score` adjusted to the unweighted sample, where one outcome is undersampled."""
        if self.other_weight is None:
            return self.real_score
        change = (self.other_weight[:, 1] / self.weight) ** (2 * self.real_outcome - 1)
        return self.real_score * change / (self.real_score * change + 1 - self.real_score)

    def label(self, world: str) -> Floats:
        """The labels: corrected ones if `world` is "better", otherwise the recorded outcomes."""
        return self.better_label if world == "better" else self.real_outcome
