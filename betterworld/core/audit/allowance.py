"""The error of a learned correction, as a range for each audited row's better-world label.

A model and its labels share one estimate of the correction, so its error cancels in a plain audit.
The claim, though, is about the true correction. Its labels are unknown, but they lie in these
ranges, and every bound is taken at its worst over them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import stdtrit

from betterworld.core.arrays import Floats
from betterworld.core.audit.intervals import kl_interval
from betterworld.core.groups import Groups
from betterworld.core.randomness import generator
from betterworld.core.transformations.groupwise import Moments
from betterworld.core.transformations.parity import StatisticalParity
from betterworld.core.transformations.protocol import Correction, Parameters


@dataclass(frozen=True)
class ExactAllowance:
    """Ranges for labels corrected to statistical parity, from finite-sample intervals of rates."""

    groups: Groups
    ranges: Floats
    """By group and outcome, the columns of `Scored.label_range`. The last is an unseen group."""

    @classmethod
    def of(cls, parity: StatisticalParity, rates: pl.DataFrame, risk: float) -> "ExactAllowance":
        """Compute the label ranges from `rates`, the sums of each group's training rows."""
        weight, squares, favourable, heaviest = rates.drop("group").to_numpy().T
        whole = Moments(np.stack([weight, squares, favourable, favourable]))
        pools = 0 if parity.pooled_groups is None else parity.strata
        each = risk / (int(np.count_nonzero(weight)) + pools)
        pooled = None
        if (among := parity.pooled_groups) is not None:
            largest = (heaviest.reshape(parity.strata, -1) * among).max(axis=1, keepdims=True)
            pooled = rate_interval(parity.pooled(whole), largest, each)
        ranges = parity.label_ranges(whole, rate_interval(whole, heaviest, each), pooled)
        # A group's rows of one outcome share their label. The label that matters most is marked.
        width = ranges[..., 1] - ranges[..., 0]
        stake = width * np.column_stack([weight - favourable, favourable])
        marked = np.arange(stake.size).reshape(stake.shape) == stake.argmax()
        unseen = [[[0, 1, 0], [0, 1, 0]]]
        return cls(parity.groups, np.concatenate([np.dstack([ranges, width * marked]), unseen]))

    def label_range(self, people: pl.DataFrame, outcome: Floats) -> Floats:
        """Bounds on each row's corrected label, allowing for error in the learned correction."""
        return self.ranges[self.groups.assign(people), outcome.astype(np.int64)]


@dataclass(frozen=True)
class SpreadAllowance:
    """Approximate ranges for corrected labels: t intervals from the spread between fits."""

    correction: Correction
    fits: Sequence[Parameters]
    independent: bool
    """Whether each fit saw a part of its own. Otherwise each left one out, as in a jackknife."""
    risk: float

    def label_range(self, people: pl.DataFrame, outcome: Floats) -> Floats:
        """Bounds on each row's corrected label, allowing for error in the learned correction."""
        members, count = self.correction.members(people), len(self.fits)
        mean, squares = np.zeros((2, len(outcome)))
        for seen, fit in enumerate(self.fits, 1):
            answer = self.correction.expected(members, outcome, fit, generator(0, "shared coins"))
            squares += (answer - mean) ** 2 * (seen - 1) / seen
            mean += (answer - mean) / seen
        variance = squares / count * (1 / (count - 1) if self.independent else count - 1)
        margin = np.sqrt(variance) * stdtrit(count - 1, 1 - self.risk / 2)
        return np.column_stack([mean - margin, mean + margin, np.zeros(len(mean))]).clip(0, 1)


Allowance = ExactAllowance | SpreadAllowance


def rate_interval(moments: Moments, heaviest: Floats, risk: float) -> tuple[Floats, Floats]:
    """An interval for weighted rates: KL's intersected with Hoeffding's (best for uneven weights).

    Both bound the same two tails, so the overlap needs no division of risk.
    """
    some = moments.weight > 0
    size = np.where(some, moments.weight / np.where(some, heaviest, 1), 1)
    low, high = kl_interval(moments.rate, size, risk)
    margin = np.sqrt(np.log(2 / risk) / 2 / np.maximum(moments.effective_rows, 1))
    low, high = np.maximum(low, moments.rate - margin), np.minimum(high, moments.rate + margin)
    return np.where(some, low, 0), np.where(some, high, 1)
