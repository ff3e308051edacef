"""Statistical parity: move each group's rate to a target, by a map that is affine in p."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask, ratio
from betterworld.core.errors import listing
from betterworld.core.groups import Crossed
from betterworld.core.transformations.groupwise import FEWEST_ROWS, Groupwise, Moments
from betterworld.core.transformations.protocol import LearnsFrom, Parameters

_LARGE = 400
"""Rows that hold a rate's standard error to 0.025."""
_STANDARD_ERRORS = 2.5


@dataclass
class StatisticalParity(Groupwise):
    """Below the target, p ↦ lift + (1 − lift) p with lift = (target − rate) / (1 − rate).

    The paper assumes that no rate is above the target. One that is stays as it is under "highest"
    or a reference, and is otherwise scaled by target / rate.
    """

    groups: Crossed
    target: Literal["highest", "overall"] | float = "highest"
    reference: Mask | None = None
    """Which groups of a stratum set its target. They are left as they are."""
    strata: int = 1
    """Groups are compared within each of this many consecutive runs of `groups.names`."""
    strength: float = 1.0
    learns_from: LearnsFrom = "outcomes"

    def curve(self, group: Ints, p: Floats, parameters: Parameters) -> Floats:
        lift, slope = self.lookup(parameters, "lift", 0), self.lookup(parameters, "slope", 1)
        return np.clip(lift[group] + slope[group] * p, 0, 1)

    def estimate(self, part: Moments, whole: Moments) -> dict[str, Floats]:
        part, whole = self._by_stratum(part), self._by_stratum(whole)
        overall = _pooled(part).rate
        rate = np.where(whole.estimable & (part.weight > 0), part.rate, overall)
        if self.reference is not None:
            sound = _pooled(whole, self.reference).exemplary
            wanted = np.where(sound & ~self.reference, _pooled(part, self.reference).rate, 0)
            target = np.maximum(wanted, rate)
        elif self.target == "highest":
            highest = np.where(_contenders(whole), rate, 0).max(axis=1, keepdims=True)
            target = np.maximum(highest, rate)
        else:
            target = np.broadcast_to(
                overall if self.target == "overall" else self.target, rate.shape
            )
        goal = rate + self.strength * (target - rate)
        goal = np.where(_pooled(part).weight > 0, goal, rate)
        lift = ratio(np.maximum(goal - rate, 0), 1 - rate)
        slope = np.where(goal < rate, ratio(goal, rate), 1 - lift)
        found = {"rate": rate, "target": goal, "lift": lift, "slope": slope}
        return {name: values.ravel() for name, values in found.items()}

    def cautions(self, whole: Moments, present: Mask) -> list[str]:
        def named(which: Mask) -> str:
            return listing((self.groups.names[g] for g in np.flatnonzero(which & present)), 40)

        pool = "the rate of its stratum" if self.strata > 1 else "the overall rate"
        said = []
        if small := named(~whole.estimable):
            said.append(
                f"Too small to estimate (under {FEWEST_ROWS} effective training rows): {small}. "
                f"Each is corrected as if it had {pool}, and nobody is lifted to its own."
            )
        if uniform := named(whole.estimable & ~whole.exemplary):
            said.append(f"Only one outcome value in: {uniform}. Nobody is lifted to that rate.")
        if self.reference is None and self.target == "highest":
            strata = self._by_stratum(whole)
            target = np.where(_contenders(strata), strata.rate, 0).max(axis=1, keepdims=True)
            if lucky := named((strata.exemplary & (strata.rate > target)).ravel()):
                said.append(
                    f"Above the target, but on too few rows to be sure: {lucky}. Each is left as "
                    "it is, and nobody is lifted to its rate. To use it, set a reference."
                )
        if self.reference is not None:
            unsound = ~_pooled(self._by_stratum(whole), self.reference).exemplary
            if stranded := named((unsound & ~self.reference).ravel()):
                said.append(
                    "The reference group is too small, or has one outcome value, so these are "
                    f"not corrected: {stranded}."
                )
        return said

    def _by_stratum(self, moments: Moments) -> Moments:
        return Moments(moments.sums.reshape(len(moments.sums), self.strata, -1))


def _contenders(whole: Moments) -> Mask:
    """The groups whose rate may be "the highest". The greatest of several noisy rates is mostly
    noise, so a small group counts only if it stays ahead when every small group's rate is taken
    at the low end of its (Wilson) interval."""
    rows, rate = whole.effective_rows, whole.rate
    doubt = _STANDARD_ERRORS**2 / np.maximum(rows, 1)
    low = (rate + doubt / 2 - np.sqrt(doubt * rate * (1 - rate) + doubt**2 / 4)) / (1 + doubt)
    large = rows >= _LARGE
    claim = np.where(whole.exemplary, np.where(large, rate, low), 0)
    return np.asarray(whole.exemplary & (large | (claim == claim.max(axis=1, keepdims=True))))


def _pooled(moments: Moments, among: Mask | bool = True) -> Moments:
    return Moments((moments.sums * among).sum(axis=-1, keepdims=True))
