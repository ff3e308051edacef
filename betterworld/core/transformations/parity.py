"""Statistical parity: move each group's rate to a target, by a map that is affine in p."""

from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask, ratio
from betterworld.core.columns.coders import unrecorded
from betterworld.core.errors import listing
from betterworld.core.groups import Crossed
from betterworld.core.transformations.groupwise import FEWEST_ROWS, Groupwise, Moments
from betterworld.core.transformations.highest import LARGE_GROUP, Ranking
from betterworld.core.transformations.protocol import LearnsFrom, Parameters

_TINY_SHARE = 0.1
"""A group that is not large, and has less of its stratum than this, is a frail target."""
_NOTICEABLE = 0.005

Interval = tuple[Floats, Floats]


@dataclass
class StatisticalParity(Groupwise):
    """Moves each group's rate to a target, by p ↦ lift + (1 − lift) p for a group below it.

    The lift is (target − rate) / (1 − rate). The paper assumes that no rate is above the target.
    One that is stays as it is under "highest" or a reference, and is otherwise scaled by
    target / rate.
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

    @property
    def pooled_groups(self) -> Mask | None:
        """The groups of a stratum whose pooled rate is its target, if that is how it is set."""
        if self.reference is None and self.target == "overall":
            return np.ones(len(self.groups.names) // self.strata, np.bool_)
        return self.reference

    def pooled(self, moments: Moments) -> Moments:
        """For each stratum, the sums of `pooled_groups`."""
        return _pooled(self._by_stratum(moments), self.pooled_groups)

    def estimate(self, part: Moments, whole: Moments) -> dict[str, Floats]:
        part, whole = self._by_stratum(part), self._by_stratum(whole)
        overall = _pooled(part).rate
        rate = np.where(whole.estimable & (part.weight > 0), part.rate, overall)
        if self.reference is not None:
            sound = self.pooled(whole).exemplary
            wanted = np.where(sound & ~self.reference, self.pooled(part).rate, 0)
            target = np.maximum(wanted, rate)
        elif self.target == "highest":
            target = np.maximum(Ranking.of(whole).highest(rate), rate)
        else:
            target = np.broadcast_to(
                overall if self.target == "overall" else self.target, rate.shape
            )
        found = self._line(rate, np.where(_pooled(part).weight > 0, target, rate))
        return {name: values.ravel() for name, values in found.items()}

    def label_ranges(self, whole: Moments, rates: Interval, pooled: Interval | None) -> Floats:
        """By group and outcome, the least and the most that τ can be if the true rates lie in
        these intervals. τ rises with the target and falls with the group's own rate."""
        whole = self._by_stratum(whole)
        low, high = (end.reshape(self.strata, -1) for end in rates)
        ends = []
        for side, (rate, others) in enumerate([(high, low), (low, high)]):
            if pooled and self.reference is not None:
                lifted = ~self.reference & (self.pooled(whole).weight > 0)
                target = np.maximum(pooled[side] * lifted, rate)
            elif self.target == "highest":
                ranking = Ranking.of(whole)
                eligible = ranking.contenders | (ranking.tied_rows > 0)
                target = np.maximum(_highest_other(others * eligible), rate)
            else:
                target = np.broadcast_to(pooled[side] if pooled else self.target, rate.shape)
            line = self._line(rate, target)
            ends.append([line["lift"].ravel(), (line["lift"] + line["slope"]).ravel()])
        return np.array(ends, np.float64).T.clip(0, 1)

    def target_setters(self, whole: Moments) -> Mask:
        whole = self._by_stratum(whole)
        if self.reference is not None:
            return np.ravel(self.reference & self.pooled(whole).exemplary & (whole.weight > 0))
        return (Ranking.of(whole).leaders(whole.rate) & (self.target == "highest")).ravel()

    def cautions(self, whole: Moments, present: Mask) -> list[str]:
        pool = "the rate of its stratum" if self.strata > 1 else "the overall rate"
        found = {
            f"Too small to estimate (under {FEWEST_ROWS} effective training rows): {{}}. Each is "
            f"corrected as if it had {pool}, and nobody is lifted to its own.": ~whole.estimable,
            "Only one outcome value in: {}. Nobody is lifted to that rate.": (
                whole.estimable & ~whole.exemplary
            ),
            **self._target_cautions(self._by_stratum(whole)),
        }
        places = {text: np.flatnonzero(which.ravel() & present) for text, which in found.items()}
        return [
            text.format(listing((self.groups.names[group] for group in groups), 40))
            for text, groups in places.items()
            if len(groups)
        ]

    def _target_cautions(self, whole: Moments) -> dict[str, Mask]:
        """Each warning about the target, and the groups that it would name."""
        setters = self.target_setters(whole).reshape(self.strata, -1)
        source = _pooled(whole, setters)
        few = source.effective_rows < LARGE_GROUP
        cure = "Set transformation.reference to the group that you mean, or transformation.target."
        found = {
            f"The target is set by few people (under {LARGE_GROUP} effective training rows): {{}}. "
            f"Everyone else's correction follows their rate. {cure}": (
                setters & few & (source.weight < _TINY_SHARE * _pooled(whole).weight)
            )
        }
        if self.reference is not None:
            return found | {
                "The reference group is too small, or has one outcome value, so these are not "
                "corrected: {}.": ~self.pooled(whole).exemplary & ~self.reference
            }
        if self.target != "highest":
            return {}
        ranking = Ranking.of(whole)
        excess = whole.rate - ranking.highest(whole.rate)
        return found | {
            f"The target is set by people whose group is not recorded: {{}}. {cure}": (
                setters & self._unrecorded()
            ),
            "Above the target, but on too few rows to be sure: {}. Each is left as it is, and "
            "nobody is lifted to its rate. To use it, set a reference.": (
                whole.exemplary & (excess > 0) & (ranking.tied_rows == 0)
            ),
            "The highest rate is that of {}, but other groups are too close to tell apart, so "
            "the target is drawn toward their average, and those above it are left as they are. "
            "To use one group's own rate, set a reference.": setters & (excess > _NOTICEABLE),
        }

    def _unrecorded(self) -> Mask:
        """The groups of a stratum that stand for a missing value in some `by` column."""
        by_group = np.array([any(codes) for codes in product(*map(unrecorded, self.groups.coders))])
        return np.asarray(by_group.reshape(self.strata, -1).all(axis=0))

    def _line(self, rate: Floats, target: Floats) -> dict[str, Floats]:
        """The parameters that take each rate toward its target."""
        goal = rate + self.strength * (target - rate)
        lift = ratio(np.maximum(goal - rate, 0), 1 - rate)
        slope = np.where(goal < rate, ratio(goal, rate), 1 - lift)
        return {"rate": rate, "target": goal, "lift": lift, "slope": slope}

    def _by_stratum(self, moments: Moments) -> Moments:
        return Moments(moments.sums.reshape(len(moments.sums), self.strata, -1))


def _highest_other(rates: Floats) -> Floats:
    """For each group, the highest rate among the other groups of its stratum."""
    second, first = np.sort(np.pad(rates, ((0, 0), (1, 0))), axis=1)[:, -2:].T[..., None]
    return np.asarray(np.where(rates == first, second, first))


def _pooled(moments: Moments, among: Mask | None = None) -> Moments:
    sums = moments.sums if among is None else moments.sums * among
    return Moments(sums.sum(axis=-1, keepdims=True))
