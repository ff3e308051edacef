"""Anchored corrections: nonlinear maps of a fixed real-world score, learnable from outcomes.

Theorem 11 needs τ to be a straight line in p for each person, and the line may depend on their
features. So a fixed real-world score r, the anchor, decides the target t that a person should
have, and τ is the line through (r, t) that stays within [0, 1]. The anchor that a model ships
defines the better world: outcomes cannot show how near it is to each person's true p.
"""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from betterworld.core.arrays import Floats, ratio
from betterworld.core.findings import Finding
from betterworld.core.model.chords import StoredCorrection
from betterworld.core.transformations.groupwise import Moments
from betterworld.core.transformations.protocol import (
    MOST_SETS,
    Correction,
    Learned,
    Members,
    Parameters,
    StoringContext,
    Training,
)


def line_through(anchor: Floats, target: Floats, p: Floats) -> Floats:
    """Evaluate at p the line through (anchor, target) that lifts toward 1 or scales toward 0."""
    slope = np.where(target > anchor, ratio(1 - target, 1 - anchor), ratio(target, anchor, 1.0))
    return np.clip(target + (p - anchor) * slope, 0, 1)


class Anchored(Correction):
    """A correction that maps each person's fixed real-world score (the anchor) to a target."""

    anchored = True

    @abstractmethod
    def targets(
        self, members: Members, anchor: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        """The score that each person should have, if their real-world score is the anchor."""

    def apply(
        self, members: Members, p: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        anchor = p if members.anchor is None else members.anchor
        return line_through(anchor, self.targets(members, anchor, parameters, rng), p)


class AnchoredParity(Anchored):
    """A parity correction learned from real-world scores and groups, without reading outcomes."""

    learns_from = "predictions"

    @property
    def probed(self) -> None:
        return None

    @abstractmethod
    def findings(self, members: Members, whole: Moments, learned: Parameters) -> list[Finding]:
        """Report where the learned parameters fall short of the parity the study asked for."""

    @abstractmethod
    def learn_from(self, members: Members, whole: Moments, like: Parameters | None) -> Parameters:
        """Learn parameters from these people's real-world scores. `whole` has the group sizes of
        all training rows, and `like` the parameters learned from all, if these are a subset."""

    def learn_each(self, training: Training, count: int, seed: int) -> Learned:
        """Learn one parameter set for all labels, and one per data split to show stability."""
        members, _, instantiation = training.rows(self.most_learning_rows)
        whole = Moments(training.sums.sum(axis=1))
        found = self.learn_from(members, whole, None)
        parts = (members.take(instantiation == place) for place in range(min(count, MOST_SETS)))
        own = [self.learn_from(part, whole, found) if len(part) else found for part in parts]
        findings = self.findings(members, whole, found)
        return Learned([own[i % len(own)] for i in range(count)], [found] * count, True, findings)

    def distinct_fits(self, others: Sequence[Parameters]) -> Sequence[Parameters]:
        return others[:1]


class Bent(Anchored):
    """Wraps any correction to act on a fixed real-world score, in place of the true probability."""

    def __init__(self, bent: Correction) -> None:
        self.bent, self.groups, self.learns_from = bent, bent.groups, bent.learns_from
        self.is_custom = bent.is_custom

    @property
    def columns(self) -> tuple[str, ...]:
        return self.bent.columns

    @property
    def probed(self) -> Correction:
        return self.bent

    def targets(
        self, members: Members, anchor: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        return self.bent.expected(members, anchor, parameters, rng)

    def learn_each(self, training: Training, count: int, seed: int) -> Learned:
        return self.bent.learn_each(training, count, seed)

    def stored(
        self, learned: Sequence[Parameters], context: StoringContext
    ) -> StoredCorrection | None:
        return self.bent.stored_bend(learned, context)
