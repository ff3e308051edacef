"""The least costly shifts of the groups' scores that bring the lowest impact ratio up to a goal.

A linear programme chooses whom to select, and its dual prices are the shifts. It sees a sample,
and only the groups that a score can see, so its answer is then checked on everyone's true groups.
No outcome is read.
"""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import scipy  # which imports scipy.optimize only when that is first used
from scipy import sparse

from betterworld.core.arrays import Floats, Ints, Mask, ratio
from betterworld.core.model.anchored import shifted

_SAMPLE = 3_000
_STEPS, _DAMPING, _SETTLED = 8, 0.7, 0.002
_LARGEST_SHIFT = 10.0
"""What a group's members may be given, where the score knows for sure who they are."""
_NEAR = 0.1
"""The people who decide what a shift is worth are within about this share of the cut-off."""
_NOTICEABLE = 0.01


@dataclass(frozen=True)
class Applicants:
    """The people to select from. A matrix has a row for each, and a column for each group."""

    score: Floats
    """The highest are selected."""
    weight: Floats
    membership: sparse.csr_array
    """The probability of each group, as a score can know it. It is 0 or 1 unless blind."""
    counted: sparse.csr_array
    """A group's selection rate is the total of its column over the people selected."""
    gain: Floats
    loss: Floats
    """A selection is worth score × gain − (1 − score) × loss."""


@dataclass(frozen=True)
class Programme:
    """Finds per-group score shifts that lift every impact ratio to `goal` at the least cost."""

    people: Applicants
    share: float | None
    threshold: float | None
    goal: float
    comparable: Mask
    """The groups whose rate the others may be measured against."""

    def selected(self, shifts: Floats) -> Floats:
        """Each person's selection, 0 to 1, after these group shifts. Ties split the last places."""
        score, weight = self._scores(shifts), self.people.weight
        if self.share is None:
            return np.asarray(score >= (self.threshold or 0), np.float64)
        cut = np.quantile(score, 1 - self.share, weights=weight, method="inverted_cdf")
        above, tied = score > cut, score == cut
        left = self.share * weight.sum() - weight[above].sum()
        return np.asarray(above + tied * left / weight[tied].sum())

    def impact_ratio(self, shifts: Floats) -> float:
        """The lowest group selection rate over the highest after these shifts; 0 if that is 0."""
        rates = self.selected(shifts) @ self.people.counted
        return float(ratio(rates.min(initial=1), rates[self.comparable].max(initial=0)))

    @property
    def has_highest_rate(self) -> bool:
        """Whether the uncorrected score selects anybody from a comparable group."""
        rates = self.selected(np.zeros(len(self.comparable))) @ self.people.counted
        return bool(rates[self.comparable].any())

    def solve(self) -> Floats:
        """Each group's score shift toward the target impact ratio; 0s if met or if none helps."""
        shifts = np.zeros(len(self.comparable))
        if self.impact_ratio(shifts) >= self.goal or not self.has_highest_rate:
            return shifts
        rows, weight = self._sample()
        rate_of = self.people.membership[rows].T * weight
        rate_of = sparse.csr_array(rate_of / np.maximum(rate_of.sum(axis=1), 1e-12)[:, None])
        chosen = self.selected(shifts)
        missed = chosen @ self.people.counted - rate_of @ chosen[rows]
        for _ in range(_STEPS):
            shifts, planned = self._duals(rows, weight, rate_of, missed, self._amounts(shifts))
            surprise = self.selected(shifts) @ self.people.counted - planned
            missed += _DAMPING * surprise
            if np.abs(surprise).max() < _SETTLED * planned.max():
                break
        return self.rescaled(shifts)

    def rescaled(self, shifts: Floats) -> Floats:
        """The least multiple of the shifts that meets the target impact ratio, or gets nearest."""
        scales, before = np.linspace(0, 2, 9), self.impact_ratio(0 * shifts)
        for _ in range(4):
            reached = np.array([self.impact_ratio(scale * shifts) for scale in scales])
            best = int(np.argmax(reached >= min(self.goal, reached.max())))
            scale, step = scales[best], scales[1] - scales[0]
            scales = np.linspace(max(scale - step, 0), scale + step, 9)
        helps = reached[best] >= min(self.goal, before + _NOTICEABLE)
        return np.asarray(scale * shifts * helps + 0.0)

    def _scores(self, shifts: Floats) -> Floats:
        return shifted(self.people.score, self.people.membership @ shifts)

    def _sample(self) -> tuple[Ints, Floats]:
        """Rows that are evenly spread over each group's scores, and the shares that they stand for.

        Every group gets about as many, so that a small one has a cut-off of its own.
        """
        people = self.people
        likeliest = np.asarray(people.membership.argmax(axis=1))
        order = np.lexsort((people.score, likeliest))
        mass = np.bincount(likeliest, people.weight)[likeliest[order]]
        each = max(_SAMPLE // len(self.comparable), 100)
        running = np.cumsum(people.weight[order] / mass) * each
        picked, times = np.unique(
            np.searchsorted(running, np.arange(0.5, running[-1])), return_counts=True
        )
        weight = times * mass[picked]
        return order[picked], weight / weight.sum()

    def _amounts(self, shifts: Floats) -> tuple[Floats, Floats]:
        """By group, the stake (gain + loss) and the loss of the people near the cut-off.

        A score cannot follow each person's own amounts, so only these averages can guide it.
        """
        people = self.people
        order = np.argsort(-self._scores(shifts), kind="stable")
        rank = np.empty(len(order))
        rank[order] = np.cumsum(people.weight[order]) / people.weight.sum()
        cut = np.average(self.selected(shifts), weights=people.weight)
        near = people.weight * np.exp(-np.abs(rank - cut) / _NEAR)
        stake, loss = (
            ratio((near * amount) @ people.membership, near @ people.membership)
            for amount in (people.gain + people.loss, people.loss)
        )
        if not (stake > 0).all():
            # Where a better outcome is worth no more, the amounts do not explain the ranking.
            stake, loss = np.ones(len(stake)), np.zeros(len(stake))
        loss = loss if self.threshold is None else stake * self.threshold
        return stake / stake.mean(), loss / stake.mean()

    def _duals(
        self,
        rows: Ints,
        weight: Floats,
        rate_of: sparse.csr_array,
        missed: Floats,
        amounts: tuple[Floats, Floats],
    ) -> tuple[Floats, Floats]:
        """Solve the programme once, and return the shifts and the rates that it expects.

        Its variables are each row's selection, the highest rate, and each group's shortfall,
        whose price is what bounds a shift. `missed` is how far true rates exceed `rate_of`'s.
        """
        membership, (stake, loss) = self.people.membership[rows], amounts
        size, top = weight @ membership, self.comparable
        # People in no compared group have the average amounts.
        worth = self.people.score[rows] * (1 + membership @ (stake - 1))
        worth -= loss.mean() + membership @ (loss - loss.mean())
        ones, slack = np.ones((len(size), 1)), -sparse.eye_array(len(size))
        limits: Any = [[-rate_of, self.goal * ones, slack], [rate_of[top], -ones[top], None]]
        total = np.r_[weight, np.zeros(len(size) + 1)][None]
        found: Any = scipy.optimize.linprog(
            np.r_[-weight * worth, 0, _LARGEST_SHIFT * size] * len(rows),
            cast("Any", sparse.block_array(limits)),
            np.r_[missed, -missed[top]],
            A_eq=None if self.share is None else total,
            b_eq=None if self.share is None else [self.share],
            bounds=[(0, 1)] * len(rows) + [(0, None)] * (len(size) + 1),
        )
        up, down = np.split(-found.ineqlin.marginals / len(rows), [len(size)])
        up[top] -= down
        cutoffs = (loss - found.eqlin.marginals.sum() / len(rows) - ratio(up, size)) / stake
        common = np.average(cutoffs, weights=size) if self.threshold is None else self.threshold
        return common - cutoffs, rate_of @ found.x[: len(rows)] + missed
