"""Fixed corrections with nothing to learn, which change only selected people's probabilities."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betterworld.core.arrays import Floats, Ints
from betterworld.core.groups import Selection
from betterworld.core.model.anchored import Bend
from betterworld.core.transformations.groupwise import Groupwise
from betterworld.core.transformations.protocol import Members, Parameters, StoringContext


@dataclass
class _Explicit(Groupwise):
    groups: Selection

    @abstractmethod
    def moved(self, p: Floats) -> Floats: ...

    def curve(self, group: Ints, p: Floats, parameters: Parameters) -> Floats:
        return np.where(group == 1, np.clip(self.moved(p), 0, 1), p)


@dataclass
class Identity(_Explicit, kind="identity"):
    """Leaves every probability as it is."""

    def moved(self, p: Floats) -> Floats:
        return p


@dataclass
class Affine(_Explicit, kind="affine"):
    """Corrects the selected people's probability p to intercept + slope · p."""

    intercept: float
    slope: float

    def moved(self, p: Floats) -> Floats:
        return self.intercept + self.slope * p


@dataclass
class CappedBoost(_Explicit, kind="capped_boost"):
    """Adds `amount` to p, clipped to [0, 1]. The clipping makes it nonlinear, so unlearnable."""

    amount: float

    def moved(self, p: Floats) -> Floats:
        return p + self.amount

    def stored_bend(self, learned: Sequence[Parameters], context: StoringContext) -> Bend | None:
        return None if context.hides(self.columns) else Bend(self.groups, amount=self.amount)


@dataclass
class OddsRatio(_Explicit, kind="odds_ratio"):
    """Multiplies the odds by `ratio`. As 0 and 1 stay put, recorded outcomes show nothing of it."""

    ratio: float

    def moved(self, p: Floats) -> Floats:
        return self.ratio * p / (1 - p + self.ratio * p)

    def stored_bend(self, learned: Sequence[Parameters], context: StoringContext) -> Bend | None:
        return None if context.hides(self.columns) else Bend(self.groups, ratio=self.ratio)


@dataclass
class RandomAssignment(_Explicit, kind="random_assignment"):
    """Replaces p by 0 or 1 at even odds (section 3.2): large-set but not globally stable."""

    randomised = True

    def moved(self, p: Floats) -> Floats:
        return np.full_like(p, 0.5)

    def apply(
        self, members: Members, p: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        return np.where(members.group == 1, rng.random(len(p)) < 0.5, p)
