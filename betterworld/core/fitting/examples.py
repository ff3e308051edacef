"""Batches of labelled training rows, and the interface through which fitting reads them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask, ratio, sums_by
from betterworld.core.holdout import PersonRows
from betterworld.core.randomness import uniform

R = TypeVar("R")
Among = Callable[[Ints], Mask]
"""Marks some people, by their numbers."""

_WATCHED = 0.15
_PRIOR_PAIRS = 30
"""Imagined pairs of rows that move together, which decide where few people repeat."""


@dataclass(frozen=True)
class Batch(PersonRows):
    """Some training rows, with their labels."""

    label: Floats
    real_score: Floats | None = None
    """The real-world score, once the predictor has been fitted."""
    better_score: Floats | None = None
    """The better-world score before patches, once the correction has been applied."""
    other_weight: Floats | None = None
    """The most that the row would weigh with the other outcome, if weights depend on it."""

    @property
    def design_effect(self) -> Floats:
        """What each row's squared weight is multiplied by in an effective number of rows."""
        return self.person_rows * (self._heaviest / self.weight)

    def design_effect_at(self, correlation: float) -> Floats:
        """`design_effect`, given this correlation between the errors of one person's rows."""
        return self.design_effect * (correlation + (1 - correlation) / self.person_rows)

    def correlation(self, score: Floats) -> float:
        """The within-person correlation of residuals, 0 to 1. Needs all of a person's rows."""
        _, person, rows = np.unique(self.person, return_inverse=True, return_counts=True)
        error = self.weight * (self.label - score)
        alone, together = np.sum(error**2), np.sum(sums_by(person, error, 0) ** 2)
        most, prior = np.sum(rows[person] * error**2), _PRIOR_PAIRS * alone / max(len(error), 1)
        excess, largest = np.array([together, most])[:, None] - alone + prior
        return float(ratio(excess, largest, 1.0).clip(0, 1)[0])

    @property
    def _heaviest(self) -> Floats:
        """Each row's larger weight under either outcome, as a fit can follow one heavy row."""
        other = self.other_weight
        return self.weight if other is None else np.maximum(self.weight, other)

    @property
    def evidence(self) -> Floats:
        """The weights, scaled to add up to the effective number of independent rows.

        A person's rows count for less the more alike their labels are, and copies count as one.
        """
        scaled = self.weight * float(self.weight.sum() / (self.weight @ self._heaviest))
        if not self.repeated:
            return scaled
        residual = self.weight * (self.label - np.average(self.label, weights=self.weight))
        by_person = sums_by(np.unique(self.person, return_inverse=True)[1], residual, 0)
        return scaled / max(float(ratio(by_person @ by_person, residual @ residual)), 1)


class Examples(Protocol):
    """Batched access to the training rows, with real-world or with better-world labels."""

    @property
    def rows(self) -> int: ...

    def map(
        self, function: Callable[[Batch], R], columns: Sequence[str], among: Among | None = None
    ) -> Iterator[R]:
        """Apply a function that can be pickled to each batch, and yield the results in order.

        With `among`, a batch holds only the people that it marks.
        """


@dataclass(frozen=True)
class Subset:
    """A view of the training rows of the people whom `kept` marks; `rows` is its rough size."""

    examples: Examples
    kept: Among
    rows: int

    def map(
        self, function: Callable[[Batch], R], columns: Sequence[str], among: Among | None = None
    ) -> Iterator[R]:
        kept = self.kept  # The workers are sent this, and not all the examples with it.
        both = (lambda person: kept(person) & among(person)) if among else kept
        return self.examples.map(function, columns, both)


def is_watched(person: Ints, seed: int) -> Mask:
    """Mark the 15% of people held out to stop boosting, weigh the blend and confirm patches."""
    return uniform(person, seed, "watched") < _WATCHED


def is_sampled(person: Ints, share: float, seed: int) -> Mask:
    """Mark a random share of the people. A small sample lies within any larger one."""
    return uniform(person, seed, "training sample") < share


def sample(examples: Examples, columns: Sequence[str], rows: int, seed: int) -> Batch:
    """Draw a random sample of about `rows` training rows, or all if there are fewer."""
    among = partial(is_sampled, share=rows / examples.rows, seed=seed)
    return Batch.concat(list(examples.map(lambda batch: batch, columns, among)))
