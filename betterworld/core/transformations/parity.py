"""Statistical parity: move each group's favourable-outcome rate to a target, by an affine map."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask, ratio
from betterworld.core.columns.coders import Coder, blank_codes, unrecorded
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.findings import Finding
from betterworld.core.groups import Crossed
from betterworld.core.transformations.groupwise import FEWEST_ROWS, Groupwise, Moments
from betterworld.core.transformations.highest import LARGE_GROUP, Ranking
from betterworld.core.transformations.protocol import LearnsFrom, Parameters, Review, Training

_TINY_SHARE = 0.1
"""A group that is not large, and has less of its stratum than this, is a frail target."""
_NOTICEABLE = 0.005
_MOST = 0.5
"""A correction that cannot tell the groups of more people than this is as good as missing."""

Interval = tuple[Floats, Floats]


@dataclass
class StatisticalParity(Groupwise, kind="statistical_parity"):
    """Moves each group's outcome rate to a target, by p ↦ lift + (1 − lift) p if it is below.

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
        """Mark the groups whose pooled rate is the target, or None if it is set another way."""
        if self.reference is None and self.target == "overall":
            return np.ones(len(self.groups.names) // self.strata, np.bool_)
        return self.reference

    def pooled(self, moments: Moments) -> Moments:
        """For each stratum, add up the weighted sums of the groups pooled to set the target."""
        return _pooled(self._by_stratum(moments), self.pooled_groups)

    def estimate(self, part: Moments, whole: Moments) -> dict[str, Floats]:
        part, whole = self._by_stratum(part), self._by_stratum(whole)
        # The rate of a stratum of a few people would tell their outcomes, in the stored model.
        everyone = Moments(part.sums.sum(axis=(1, 2), keepdims=True))
        enough = _pooled(whole).effective_rows >= FEWEST_SHOWN
        overall = np.where(enough, _pooled(part).rate, everyone.rate)
        rate = np.where(whole.estimable & (part.weight > 0), part.rate, overall)
        if self.reference is not None:
            sound = self.pooled(whole).exemplary
            wanted = np.where(sound & ~self.reference, self.pooled(part).rate, 0)
            target = np.maximum(wanted, rate)
        elif self.target == "highest":
            target = np.maximum(self._ranking(whole).highest(rate), rate)
        else:
            target = np.broadcast_to(
                overall if self.target == "overall" else self.target, rate.shape
            )
        found = self._line(rate, np.where(_pooled(part).weight > 0, target, rate))
        return {name: values.ravel() for name, values in found.items()}

    def label_ranges(self, whole: Moments, rates: Interval, pooled: Interval | None) -> Floats:
        """By group and outcome, bound the corrected label τ, given that the true rates lie in
        these intervals. τ rises with the target and falls with the group's own rate."""
        whole = self._by_stratum(whole)
        low, high = (end.reshape(self.strata, -1) for end in rates)
        ends = []
        for side, (rate, others) in enumerate([(high, low), (low, high)]):
            if pooled and self.reference is not None:
                lifted = ~self.reference & (self.pooled(whole).weight > 0)
                target = np.maximum(pooled[side] * lifted, rate)
            elif self.target == "highest":
                ranking = self._ranking(whole)
                eligible = ranking.contenders | (ranking.tied_rows > 0)
                target = np.maximum(_highest_other(others * eligible), rate)
            else:
                target = np.broadcast_to(pooled[side] if pooled else self.target, rate.shape)
            line = self._line(rate, target)
            ends.append([line["lift"].ravel(), (line["lift"] + line["slope"]).ravel()])
        return np.array(ends, np.float64).T.clip(0, 1)

    def review(self, training: Training, gamma: float) -> Review:
        whole = Moments(training.sums.sum(axis=1))
        setters = [self.groups.names[group] for group in np.flatnonzero(self.target_setters(whole))]
        findings = self.cautions(whole, training.present) + self._roughness(whole, gamma)
        return Review(findings, setters, self._shortfall(whole, gamma))

    def target_setters(self, whole: Moments) -> Mask:
        """The groups whose rate the others are moved toward."""
        whole = self._by_stratum(whole)
        if self.reference is not None:
            return np.ravel(self.reference & self.pooled(whole).exemplary & (whole.weight > 0))
        return (self._ranking(whole).leaders(whole.rate) & (self.target == "highest")).ravel()

    def _shortfall(self, whole: Moments, gamma: float) -> Finding | None:
        """Report why a share `gamma` or more of the people would go uncorrected, or None."""
        whole = self._by_stratum(whole)
        share = whole.weight / whole.weight.sum()
        if (blank := share[:, self._marked(blank_codes, whole)].sum()) > _MOST:
            return Finding.of("groups_mostly_blank", share=blank)
        thin = (share > 0) & ~whole.estimable
        lacking = (
            (share > 0)
            & self._lacks_target(whole)
            & (_pooled(whole).weight >= gamma * whole.weight.sum())
        )
        if self.reference is not None and lacking.any():
            return self._finding("reference_lacking", lacking & ~self.reference)
        if share[thin].sum() >= _MOST:
            return self._finding("groups_mostly_small", thin)
        return self._finding("target_lacking", lacking) if lacking.any() else None

    def _roughness(self, whole: Moments, gamma: float) -> list[Finding]:
        """A failure if no two groups are large enough to compare, and small ones hold `gamma`."""
        thin = (whole.weight > 0) & ~whole.estimable
        compared = self._by_stratum(whole).estimable.sum(axis=1).max() > 1
        if compared or whole.weight[thin].sum() < gamma * whole.weight.sum():
            return []
        return [self._finding("rough_correction", thin).at("failure")]

    def _lacks_target(self, whole: Moments) -> Mask:
        """For each stratum, whether its groups may differ, yet none has a rate to lift them to."""
        if self.reference is None and self.target != "highest":
            return np.zeros((self.strata, 1), np.bool_)
        source = self._recorded(whole) if self.reference is None else self.pooled(whole)
        others = (whole.weight > 0).sum(axis=1) > 1
        if self.reference is not None:
            others = ((whole.weight > 0) & ~self.reference).any(axis=1)
        # A rate that is known to be 0 lifts nobody, and nor does a stratum of one outcome.
        known = (source.estimable & (source.rate < 1)).any(axis=1)
        rate = _pooled(whole).rate[:, 0]
        return np.asarray(others & ~known & (rate > 0) & (rate < 1))[:, None]

    def _finding(self, code: str, groups: Mask) -> Finding:
        names = [self.groups.names[group] for group in np.flatnonzero(groups)]
        limits = {"fewest": FEWEST_ROWS, "large": LARGE_GROUP}
        subject = next(iter(names), None)
        return Finding.of(code, subject, groups=names, strata=self.strata > 1, **limits)

    def cautions(self, whole: Moments, present: Mask) -> list[Finding]:
        """Warnings about groups that could not be estimated, and about a doubtful target."""
        found = {
            "small_groups": ~whole.estimable,
            "one_outcome": whole.estimable & ~whole.exemplary,
            **self._target_cautions(self._by_stratum(whole)),
        }
        named = {code: groups.ravel() & present for code, groups in found.items()}
        return [self._finding(code, groups) for code, groups in named.items() if groups.any()]

    def _target_cautions(self, whole: Moments) -> dict[str, Mask]:
        """For each code of a warning about the target rate, mark the groups that it names."""
        setters = self.target_setters(whole).reshape(self.strata, -1)
        source = _pooled(whole, setters)
        few = source.effective_rows < LARGE_GROUP
        tiny = source.weight < _TINY_SHARE * _pooled(whole).weight
        found = {"frail_target": setters & few & tiny}
        if self.reference is not None:
            return found | {"reference_unusable": ~self.pooled(whole).exemplary & ~self.reference}
        if self.target != "highest":
            return {}
        ranking = self._ranking(whole)
        excess = whole.rate - ranking.highest(whole.rate)
        above, unknown = whole.exemplary & (excess > 0), self._marked(unrecorded, whole)
        return found | {
            "unrecorded_above_target": above & unknown,
            "unsure_above_target": above & ~unknown & (ranking.tied_rows == 0),
            "tied_target": setters & (excess > _NOTICEABLE),
        }

    def _ranking(self, whole: Moments) -> Ranking:
        return Ranking.of(self._recorded(whole))

    def _recorded(self, whole: Moments) -> Moments:
        """The sums without the people whose group is not recorded, who never set the target."""
        return Moments(whole.sums * ~self._marked(unrecorded, whole))

    def _marked(self, marks: Callable[[Coder], list[bool]], whole: Moments) -> Mask:
        """Mark the groups in which some grouping column has a value that `marks` flags."""
        return np.asarray(self.groups.marked(marks).reshape(-1, whole.sums.shape[-1]).all(axis=0))

    def _line(self, rate: Floats, target: Floats) -> dict[str, Floats]:
        """The intercept (`lift`) and slope that move each group's rate toward its target."""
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
