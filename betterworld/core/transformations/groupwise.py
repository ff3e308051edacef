"""The base of the built-in corrections, which see only a person's group and learn only from sums.

So they stream, any number of data splits costs one pass, and a model can store them as a table.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints, Mask, ratio, sums_by
from betterworld.core.fitting.stored_correction import with_average
from betterworld.core.model.chords import ChordTable
from betterworld.core.randomness import generator
from betterworld.core.transformations.protocol import (
    Correction,
    Learned,
    Members,
    Parameters,
    StoringContext,
    Training,
)

FEWEST_ROWS = 30
"""A group with fewer effective training rows is too small to estimate."""


@dataclass(frozen=True)
class Moments:
    """Weighted sums by group. The first axis is Σw, Σw², Σwp and Σwp², and the last the groups."""

    sums: Floats

    @classmethod
    def of(
        cls, group: Ints, p: Floats, weight: Floats, size: int, person_rows: Floats | float = 1.0
    ) -> "Moments":
        terms = (weight, person_rows * weight**2, weight * p, weight * p**2)
        return cls(np.stack([sums_by(group, term, size) for term in terms]))

    @property
    def weight(self) -> Floats:
        return np.asarray(self.sums[0])

    @property
    def effective_rows(self) -> Floats:
        return ratio(self.sums[0] ** 2, self.sums[1])

    @property
    def rate(self) -> Floats:
        return np.clip(ratio(self.sums[2], self.sums[0]), 0, 1)

    @property
    def positive_class_mean(self) -> Floats:
        """E p² / E p: the mean score of those who succeed."""
        return ratio(self.sums[3], self.sums[2], 1.0)

    @property
    def estimable(self) -> Mask:
        return self.effective_rows >= FEWEST_ROWS - 1e-9

    @property
    def exemplary(self) -> Mask:
        """Whether each group has enough rows, and both outcomes, to serve as a target."""
        return self.estimable & (self.rate > 1e-12) & (self.rate < 1 - 1e-12)


class Groupwise(Correction):
    """A correction that depends only on a person's group, and learns from sums by group."""

    by_group = True

    @abstractmethod
    def curve(self, group: Ints, p: Floats, parameters: Parameters) -> Floats:
        """The corrected probability τ_π(p) for these groups, averaged over any randomness."""

    def estimate(self, part: Moments, whole: Moments) -> dict[str, Floats]:
        """Estimate each group's parameters from the sums of one data split, `part`. Which groups
        are too small is read off all rows, `whole`, so it does not depend on the splitting."""
        return {}

    def learn(self, members: Members, p: Floats, rng: np.random.Generator) -> Parameters:
        moments = Moments.of(members.group, p, members.weight, len(self.groups.names))
        return self.named(self.estimate(moments, moments), moments.weight > 0)

    def learn_each(self, training: Training, count: int, seed: int) -> Learned:
        return self.learn_from_sums(training.sums, training.present)

    def learn_from_sums(self, sums: Floats, present: Mask) -> Learned:
        """Learn parameters from each data split's group sums, and from all the other splits'."""
        whole = Moments(sums.sum(axis=1))

        def each(parts: Floats) -> list[Parameters]:
            estimates = (self.estimate(Moments(part), whole) for part in parts.swapaxes(0, 1))
            return [self.named(estimate, present) for estimate in estimates]

        rest = np.maximum(whole.sums[:, None] - sums, 0) if sums.shape[1] > 1 else sums
        return Learned(each(sums), each(rest))

    def distinct_fits(self, others: Sequence[Parameters]) -> Sequence[Parameters]:
        return others

    def stored(self, learned: Sequence[Parameters], context: StoringContext) -> ChordTable | None:
        groups = self.groups
        if context.hides(groups.columns):
            return None
        ends = self.ends(self.everyone(), learned, generator(context.seed, "no coins"))
        known, mass = self.known_groups(learned[0]), context.mass(groups)
        low, high = (with_average(end, known, mass) for end in ends)
        return ChordTable(groups, low, high, tuple(known.tolist()))

    def representatives(self, members: Members) -> tuple[Members, Ints]:
        return self.everyone(), members.group

    def apply(
        self, members: Members, p: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        return self.curve(members.group, p, parameters)

    def expected(
        self, members: Members, p: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        return self.curve(members.group, p, parameters)

    def everyone(self) -> Members:
        """Make one placeholder person for each group, on whom to evaluate the correction."""
        count = len(self.groups.names)
        return Members(pl.DataFrame(height=count), np.arange(count), np.ones(count))

    def named(self, estimates: dict[str, Floats], present: Mask) -> Parameters:
        """Turn per-group arrays of estimates into {group name: {parameter name: value}}."""
        return {
            self.groups.names[group]: {name: float(v[group]) for name, v in estimates.items()}
            for group in np.flatnonzero(present & bool(estimates))
        }
