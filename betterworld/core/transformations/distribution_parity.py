"""Distribution parity: give all groups one score distribution, keeping the order within each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from betterworld.core.arrays import Floats, Mask, sums_by
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.findings import Finding
from betterworld.core.groups import Crossed
from betterworld.core.model.anchored import Curve, GroupCurves, along_curves
from betterworld.core.transformations.anchored import AnchoredParity, line_through
from betterworld.core.transformations.groupwise import FEWEST_ROWS, Moments
from betterworld.core.transformations.parity import StatisticalParity
from betterworld.core.transformations.protocol import (
    KNOT,
    Members,
    Parameters,
    Review,
    StoringContext,
    Training,
)

_MOST_KNOTS = 200
_TIE_BREAK = 1e-6
"""The share of a person's own score that stays in the target, so that no new ties are made."""
_NOTICEABLE_TIE = 0.05
_SHARED_FINDINGS = ("frail_target", "rough_correction")
"""Those of statistical parity that hold here too."""


@dataclass(frozen=True)
class _Quantiles:
    """A distribution of scores, as bins in rising order. Each holds at least ten people."""

    shares: Floats
    scores: Floats
    """Each bin's mean."""

    @classmethod
    def of(cls, members: Members, people: float) -> "_Quantiles":
        """Bin these rows' real-world scores by quantile. `people` is their effective number."""
        bins = int(np.clip(min(people, len(members)) // FEWEST_SHOWN, 1, _MOST_KNOTS))
        order, place = np.argsort(members.anchors), np.arange(len(members)) * bins // len(members)
        weight = members.weight[order]
        mass = sums_by(place, weight, bins)
        return cls(mass / mass.sum(), sums_by(place, weight * members.anchors[order], bins) / mass)

    @property
    def ranks(self) -> Floats:
        """The quantile rank, from 0 to 1, of the middle of each bin."""
        return np.cumsum(self.shares) - self.shares / 2


@dataclass
class DistributionParity(AnchoredParity, kind="distribution_parity"):
    """Quantile matching: maps a person's rank in their group to the target distribution's score."""

    groups: Crossed
    target: Literal["highest", "overall"] | float = "highest"
    reference: Mask | None = None
    """Which groups of a stratum have the target distribution, when they are pooled."""
    strata: int = 1
    strength: float = 1.0

    @property
    def _rates(self) -> StatisticalParity:
        """Statistical parity with the same settings, used to choose the target groups."""
        return StatisticalParity(self.groups, self.target, self.reference, self.strata)

    def targets(
        self, members: Members, anchor: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        return along_curves(self._curves(parameters), members.group, anchor)

    def review(self, training: Training, gamma: float) -> Review:
        review = self._rates.review(training, gamma)
        return replace(review, findings=[f for f in review.findings if f.code in _SHARED_FINDINGS])

    def learn_from(self, members: Members, whole: Moments, like: Parameters | None) -> Parameters:
        size, learned = len(self.groups.names) // self.strata, dict[str, dict[str, float]]()
        setters = self._rates.target_setters(whole)

        def people(some: Members) -> float:
            return float(whole.effective_rows[np.unique(some.group)].sum())

        for stratum in np.unique(members.group // size):
            everyone = members.take(members.group // size == stratum)
            groups = np.unique(everyone.group)
            if min(people(everyone), len(everyone)) < FEWEST_SHOWN:
                learned |= {self.groups.names[group]: {"mean_move": 0.0} for group in groups}
                continue
            # A small group's own ranks would be noise, and would tell its people's scores.
            own = dict.fromkeys(groups, _Quantiles.of(everyone, people(everyone)))
            for group in groups[whole.estimable[groups]]:
                some = everyone.take(everyone.group == group)
                own[group] = _Quantiles.of(some, people(some))
            sources = [(own[group], whole.weight[group]) for group in groups]
            if len(leaders := everyone.take(setters[everyone.group])):
                sources = [(_Quantiles.of(leaders, people(leaders)), 1.0)]
            learned |= {self.groups.names[g]: self._knots(own[g], sources) for g in groups}
        return learned

    def _knots(self, own: _Quantiles, sources: list[tuple[_Quantiles, float]]) -> dict[str, float]:
        """The points that map one group's quantiles toward the sources' weighted mean ones."""
        each = [np.interp(own.ranks, source.ranks, source.scores) for source, _ in sources]
        target = np.average(each, axis=0, weights=[mass for _, mass in sources])
        if not isinstance(self.target, str):
            target = line_through(target @ own.shares, np.array(self.target), target)
        # People with one score stay together, at the mean of the targets of their ranks.
        score, knot = np.unique(own.scores.round(12).clip(0, 1), return_inverse=True)
        shares = sums_by(knot, own.shares, 0)
        target = np.clip(sums_by(knot, target * own.shares, 0) / shares, 0, 1)
        move = self.strength * (1 - _TIE_BREAK) * (target - score)
        points = {"score": score, "target": np.maximum.accumulate(score + move)}
        knots = {f"{KNOT}{k}_{n}": v for n, line in points.items() for k, v in enumerate(line)}
        return {"mean_move": float(move @ shares), **knots}

    def findings(self, members: Members, whole: Moments, learned: Parameters) -> list[Finding]:
        names, found = np.array(self.groups.names, object), []
        if (small := (whole.weight > 0) & ~whole.estimable).any():
            found.append(Finding.of("ranked_with_others", groups=names[small], rows=FEWEST_ROWS))
        ties = {}
        for group in np.flatnonzero(whole.estimable):
            some = members.take(members.group == group)
            tied = sums_by(np.unique(some.anchors, return_inverse=True)[1], some.weight, 1)
            ties[names[group]] = tied.max() / some.weight.sum() * (len(tied) < len(some) / 2)
        if ties and ties[worst := max(ties, key=ties.__getitem__)] > _NOTICEABLE_TIE:
            found.append(Finding.of("tied_scores", worst, share=ties[worst]))
        return found

    def stored(self, learned: Sequence[Parameters], context: StoringContext) -> GroupCurves | None:
        if context.hides(self.groups.columns):
            return None
        curves, known = self._curves(learned[0]), self.known_groups(learned[0])
        mass, grid = context.mass(self.groups), np.linspace(0, 1, _MOST_KNOTS + 1)
        mean = np.average([np.interp(grid, *curve) for curve in curves], axis=0, weights=mass)
        average = tuple(grid.tolist()), tuple(mean.tolist())
        each = (curve if has else average for curve, has in zip(curves, known, strict=True))
        return GroupCurves(self.groups, (*each, average), tuple(known.tolist()))

    def _curves(self, parameters: Parameters) -> list[Curve]:
        """Each group's map from real-world to corrected score, running from (0, 0) to (1, 1)."""

        def line(knots: dict[str, float], name: str) -> tuple[float, ...]:
            return (0.0, *(knots[f"{KNOT}{k}_{name}"] for k in range(len(knots) // 2)), 1.0)

        each = (dict(parameters.get(name, {})) for name in self.groups.names)
        return [(line(knots, "score"), line(knots, "target")) for knots in each]
