"""Candidates: the audited rows, reduced to the numbers that a decision depends on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask

R = TypeVar("R")


@dataclass(frozen=True)
class Candidates:
    """A batch of rows to select from: arrays of their scores, groups, weights and outcomes."""

    scores: dict[str, Floats]
    """Probabilities of the favourable outcome, by name. The first is the baseline."""
    groups: list[Ints]
    """For each attribute, the row's place among its groups, or UNSEEN."""
    weight: Floats
    person_rows: Floats
    favourable: Mask
    """Whether the recorded outcome was."""
    correction: Floats
    """The better-world label less the recorded outcome."""
    value: Floats
    """The worth of selecting the row: its gain if favourable, and otherwise minus its loss."""
    growth: Floats | float = 1.0
    """The factor by which the row could be heavier with the other outcome."""
    observed: Mask | bool = True
    """Whether the row has an outcome. If not, it is not `favourable`, and has no `value`."""
    person: Ints | int = 0
    """Rows of one person share this number, if the study has an id."""
    share: Floats | float = 1.0
    source: Ints | int = 0
    truth: Floats | float = np.nan
    """These three are those of `WeightedRows`, if some groups are probabilities."""

    @property
    def rows(self) -> Floats:
        """The fraction of a table row that each entry is: 1, unless split by group probability."""
        return np.broadcast_to(self.share, len(self.weight))


class OverAll(Protocol):
    """A map-reduce: applies a picklable function to every batch of rows, and adds the results."""

    def __call__(self, function: Callable[[Candidates], R], /) -> R: ...
