"""Distribution parity: give every group one distribution of scores, and keep each one's order."""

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
    """A distribution of scores, as the integral of its quantile function up to each rank."""

    ranks: Floats
    integral: Floats

    @classmethod
    def of(cls, members: Members) -> "_Quantiles":
        order = np.argsort(members.anchors, kind="stable")
        share = members.weight[order] / members.weight.sum()
        return cls(np.r_[0, np.cumsum(share)], np.r_[0, np.cumsum(share * members.anchors[order])])

    def means(self, edges: Floats) -> Floats:
        """The mean score between each two ranks."""
        return np.diff(np.interp(edges, self.ranks, self.integral)) / np.diff(edges)


@dataclass
class DistributionParity(AnchoredParity, kind="distribution_parity"):
    """Gives each person the score that their rank in their own group has in the target."""

    groups: Crossed
    target: Literal["highest", "overall"] | float = "highest"
    reference: Mask | None = None
    """Which groups of a stratum have the target distribution, when they are pooled."""
    strata: int = 1
    strength: float = 1.0

    @property
    def _rates(self) -> StatisticalParity:
        """The correction with the same keys, which decides whose distribution is the target."""
        return StatisticalParity(self.groups, self.target, self.reference, self.strata)

    def targets(
        self, members: Members, anchor: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        return along_curves(self._curves(parameters), members.group, anchor)

    def review(self, training: Training, gamma: float) -> Review:
        review = self._rates.review(training, gamma)
        return replace(review, findings=[f for f in review.findings if f.code in _SHARED_FINDINGS])

    def learn_from(self, members: Members, whole: Moments, like: Parameters | None) -> Parameters:
        size, learned = len(self.groups.names) // self.strata, {}
        setters = self._rates.target_setters(whole)
        for stratum in np.unique(members.group // size):
            everyone = members.take(members.group // size == stratum)
            people = {g: everyone.take(everyone.group == g) for g in np.unique(everyone.group)}
            # A small group's own ranks would be noise, and would tell its people's scores.
            ranked = {g: people[g] if whole.estimable[g] else everyone for g in people}
            sources = [(_Quantiles.of(ranked[g]), people[g].weight.sum()) for g in people]
            if isinstance(self.target, str) and setters[everyone.group].any():
                sources = [(_Quantiles.of(everyone.take(setters[everyone.group])), 1.0)]
            for group, some in ranked.items():
                rows = min(whole.effective_rows[np.unique(some.group)].sum(), len(some))
                learned[self.groups.names[group]] = self._knots(some, sources, rows)
        return learned

    def _knots(
        self, some: Members, sources: list[tuple[_Quantiles, float]], rows: float
    ) -> dict[str, float]:
        """Points of one group's curve. Each is the mean of at least ten people's scores."""
        if not (bins := min(int(rows // FEWEST_SHOWN), _MOST_KNOTS)):
            return {"score_0": 0.5, "target_0": 0.5}
        own = _Quantiles.of(some)
        edges = np.unique(own.ranks[np.linspace(0, len(some), bins + 1).astype(np.int64)])
        quantiles, mass = zip(*sources, strict=True)
        target = np.average([source.means(edges) for source in quantiles], axis=0, weights=mass)
        if not isinstance(self.target, str):
            target = line_through(target @ np.diff(edges), np.array(self.target), target)
        # People with one score stay together, at the mean of the targets of their ranks.
        score, knot = np.unique(own.means(edges).round(12).clip(0, 1), return_inverse=True)
        target = sums_by(knot, target * np.diff(edges), 0) / sums_by(knot, np.diff(edges), 0)
        target = score + self.strength * (1 - _TIE_BREAK) * (target.clip(0, 1) - score)
        points = {"score": score, "target": np.maximum.accumulate(target)}
        return {f"{n}_{k}": float(v) for n, line in points.items() for k, v in enumerate(line)}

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
        """Each group's curve, from (0, 0) to (1, 1)."""

        def line(knots: dict[str, float], name: str) -> tuple[float, ...]:
            return (0.0, *(knots[f"{name}_{k}"] for k in range(len(knots) // 2)), 1.0)

        each = (dict(parameters.get(name, {})) for name in self.groups.names)
        return [(line(knots, "score"), line(knots, "target")) for knots in each]
