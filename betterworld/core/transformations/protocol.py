"""The paper's taxonomy of transformations (Definitions 4 and 5) as an interface."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.groups import Groups

LearnsFrom = Literal["nothing", "outcomes", "predictions"]
Parameters = Mapping[str, Mapping[str, float]]
"""π: for each group's name, its parameters by name."""

COIN_DRAWS = 32


class Transformation(Protocol):
    """What a custom object provides. It need not inherit from this. Beside `apply` it may have:

    - `learn(people, p, weight, rng)`, the learner L, which returns the parameters as
      `{"group": {"name": number}}` and keeps nothing on the object;
    - `learns_from`: "outcomes", the default if there is a `learn`, or "predictions" if `learn`
      is meant to see probabilities;
    - `randomised = True`, if `apply` tosses coins.

    Every random number must come from `rng`.
    """

    def apply(
        self, people: pl.DataFrame, p: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        """The map τ. A person's answer may depend only on their own row and their own p."""


@dataclass(frozen=True)
class Members:
    """People whose groups have been worked out once, for the many calls that follow."""

    people: pl.DataFrame
    group: Ints
    weight: Floats

    def __len__(self) -> int:
        return len(self.group)

    def take(self, rows: Ints | Mask) -> "Members":
        places = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        people = self.people[places] if self.people.width else pl.DataFrame(height=len(places))
        return Members(people, self.group[places], self.weight[places])


class Correction(ABC):
    """A transformation bound to one table's columns: what the pipeline works with."""

    groups: Groups
    learns_from: LearnsFrom = "nothing"
    randomised: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        """The user's columns that `members` must be given."""
        return self.groups.columns

    def members(self, people: pl.DataFrame, weight: Floats | None = None) -> Members:
        weight = np.ones(people.height) if weight is None else weight
        return Members(people, self.groups.assign(people), weight)

    def learn(self, members: Members, p: Floats, rng: np.random.Generator) -> Parameters:
        return {}

    @abstractmethod
    def apply(
        self, members: Members, p: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        """τ_π(x, p), with one toss of τ's coins."""

    def expected(
        self, members: Members, p: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        """τ_π(x, p), averaged over τ's coins."""
        draws = COIN_DRAWS if self.randomised else 1
        total = np.zeros(len(members))
        for _ in range(draws):
            total += self.apply(members, p, parameters, rng)
        return total / draws
