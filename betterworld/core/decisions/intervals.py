"""Intervals for selection rates, impact ratios and changes from the baseline.

They are large-sample intervals, from each row's influence on the estimate. When a share sets the
cut-off, a row has influence twice: by being selected, and by pushing out somebody at the margin.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from betterworld.core.arrays import Floats, Ints, Mask, ratio
from betterworld.core.audit.groups import FEW_PEOPLE
from betterworld.core.decisions.sums import Selections, Standing

_MOST_RIVALS = 30
"""A group is compared with this many others at most: those whose rate may be the highest."""
_UNSEEN_SWAPS = 2
"""Rows of each outcome that are added to a change's variance. A few swapped rows may hold none
of a rare and costly outcome, and would otherwise give an interval that is far too short."""

PEOPLE = ("rows", "weight", "squares", "squares")
VALUE = ("observed", "value", "squares × value", "squares × value²")
"""For a quantity v, which is 1 or the value: the columns with its rows, Σwv, Σw²v and Σw²v²."""


@dataclass(frozen=True)
class SelectionRates:
    """Each group's selection rate, with what its interval and its ratios need."""

    rate: Floats
    people: Floats
    """The effective number of people, given weights and repeated rows."""
    variance: Floats
    """The rate's variance, were the cut-off fixed."""
    covariance: Floats
    """Likewise, its covariance with the total weight selected."""
    total_variance: float
    """Likewise, the variance of that total."""
    slope: Floats
    """How the rate moves with that total when the cut-off moves."""
    discount: Floats
    """The share of those variances that is left once repeated people are measured."""

    @classmethod
    def of(cls, own: Selections, everyone: Selections, discount: Floats) -> "SelectionRates":
        weight, selected = own.total("weight"), own.score.selected
        rate = np.clip(ratio(own.total("weight", selected), weight), 0, 1)
        people = ratio(weight**2, own.total("largest squares"))
        deviation, share = selected - rate[own.group], _share(everyone, everyone.score)
        variance = ratio(own.total("squares", deviation**2), weight**2)
        covariance = ratio(own.total("squares", deviation * (selected - share)), weight)
        total_variance = everyone.total("squares", (everyone.score.selected - share) ** 2)
        marginal = everyone.total("weight", everyone.score.marginal)
        slope = ratio(own.total("weight", own.score.marginal), weight * marginal)
        return cls(rate, people, variance, covariance, float(total_variance[0]), slope, discount)

    def interval(self, risk: float) -> tuple[Floats, Floats]:
        """The lower and upper ends of each rate's interval."""
        group = np.arange(len(self.rate))
        moved = self._cutoff_effect(self.covariance, self.slope)
        widening = np.sqrt(np.maximum(1 + ratio(moved, self._steadied_variance), 0))
        return self._wilson(group, ndtri(1 - risk / 2) * widening)

    def impact(
        self, strata: int, controls: Mask, risk: float
    ) -> tuple[Ints, Floats, Floats, Floats]:
        """Each group's reference group (or −1), the ratio of their selection rates, and its bounds.

        The ratio is the least of a group's ratios to the `controls`. Its lower end need only
        cover the ratio to the one that is truly highest; its upper end must cover all at once.
        """
        group = np.arange(len(self.rate)).reshape(strata, -1)
        eligible = (self.people[group] >= FEW_PEOPLE - 1e-9) & controls[group]
        rates = np.where(eligible, self.rate[group], 0)
        highest = rates.max(axis=1, keepdims=True)
        # Rounded, so that the order of the rows cannot choose between equal rates.
        reference = group[:, :1] + rates.round(12).argmax(axis=1, keepdims=True)

        hope = np.where(eligible, self._wilson(group, ndtri(1 - risk / 2))[1], -1)
        order = np.argsort(-(hope + (group == reference)), axis=1, kind="stable")[:, :_MOST_RIVALS]
        own, rival = group[:, :, None], np.take_along_axis(group, order, axis=1)[:, None, :]
        counts = np.take_along_axis(eligible, order, axis=1)[:, None, :] & (own != rival)
        others = np.maximum(eligible.sum(axis=1, keepdims=True) - eligible, 1)[:, :, None]
        lower = self._least_ratio(own, rival, ndtri(1 - risk / 2))
        inverse = self._least_ratio(rival, own, ndtri(1 - risk / (2 * others)))
        ceiling = np.where(eligible, 1.0, np.inf)
        ends = (
            np.minimum(end.min(axis=2, where=counts, initial=np.inf), ceiling)
            for end in (lower, ratio(np.ones_like(inverse), inverse, np.inf))
        )
        found = ratio(self.rate[group], highest), *ends
        impact, low, high = (np.where((highest > 0) & (v < np.inf), v, np.nan) for v in found)
        reference = np.broadcast_to(np.where(highest > 0, reference, -1), group.shape)
        return reference.ravel(), impact.ravel(), low.ravel(), high.ravel()

    @property
    def _steadied_variance(self) -> Floats:
        """The variance plus one row's worth, so that a rate of 0 or 1 is not taken for certain."""
        return self.variance + ratio(self.discount, self.people**2, 1.0)

    def _wilson(self, group: Ints, deviations: Floats | float) -> tuple[Floats, Floats]:
        """Wilson's interval, on the number of plain rows that would give the rate's variance."""
        plain = self.rate * (1 - self.rate) + ratio(self.discount, self.people, 1.0)
        spread = self.discount * self._steadied_variance / plain
        rate, doubt = self.rate[group], deviations**2 * spread[group]
        centre, half = rate + doubt / 2, np.sqrt(doubt * rate * (1 - rate) + doubt**2 / 4)
        low, high = (centre - half) / (1 + doubt), (centre + half) / (1 + doubt)
        return np.clip(low, 0, rate), np.clip(high, rate, 1)

    def _least_ratio(self, top: Ints, bottom: Ints, deviations: Floats | float) -> Floats:
        """A lower bound on one rate over another: Fieller's, with each rate's variance read off
        the relevant end of its own interval."""
        a, b, variance = self.rate[top], self.rate[bottom], self._steadied_variance
        moved = self._cutoff_effect(
            b * self.covariance[top] - a * self.covariance[bottom],
            b * self.slope[top] - a * self.slope[bottom],
        )
        fixed = b**2 * variance[top] + a**2 * variance[bottom]
        deviations = deviations * np.sqrt(np.maximum(1 + ratio(moved, fixed), 0))
        low, high = self._wilson(top, deviations)[0], self._wilson(bottom, deviations)[1]
        constant, square = low * (2 * a - low), high * (2 * b - high)
        return ratio(constant, a * b + np.sqrt(np.maximum((a * b) ** 2 - constant * square, 0)))

    def _cutoff_effect(self, covariance: Floats, slope: Floats) -> Floats:
        """What estimating the cut-off adds to a variance. It can be negative."""
        return slope**2 * self.total_variance - 2 * slope * covariance


def change(
    own: Selections, everyone: Selections, quantity: tuple[str, ...], risk: float
) -> tuple[Floats, Floats]:
    """Each group's change from the baseline score in the number or value selected, and the
    half-width of its interval. The scores are compared on the same rows, so most noise cancels."""
    rows, weighted, times_squares, squared = quantity
    swapped = own.score.selected - own.baseline.selected
    estimate = own.total(weighted, swapped)
    shares = [_share(everyone, standing) for standing in (everyone.score, everyone.baseline)]

    def pushes(rows: Selections) -> Floats:
        """What a row adds to all the weight, and to that selected by each of the two scores."""
        selected = np.stack([rows.score.selected, rows.baseline.selected], axis=1) - shares
        return np.column_stack([np.ones(len(selected)), selected * [1, -1]])

    def at_margin(mine: Standing, everyones: Standing) -> Floats:
        marginal = everyone.total("weight", everyones.marginal)
        return ratio(own.total(weighted, mine.marginal), marginal)

    # A row's influence is its own swap, less each of its pushes times the response to that push.
    responses = np.column_stack(
        [
            estimate / everyone.total("weight"),
            at_margin(own.score, everyone.score),
            at_margin(own.baseline, everyone.baseline),
        ]
    )
    together = np.column_stack([own.total(times_squares, swapped * p) for p in pushes(own).T])
    spread = np.einsum("k,ki,kj->ij", everyone.sums["squares"], *[pushes(everyone)] * 2)
    variance = (
        own.total(squared, swapped**2)
        - 2 * np.einsum("gi,gi->g", responses, together)
        + np.einsum("gi,ij,gj->g", responses, spread, responses)
    )
    unseen = sum(
        ratio(everyone.total(squared, outcome), everyone.total(rows, outcome))
        for outcome in (everyone.favourable, ~everyone.favourable)
    )
    deviation = np.sqrt(np.maximum(variance, 0) + _UNSEEN_SWAPS * unseen)
    return estimate, ndtri(1 - risk / 2) * deviation


def _share(everyone: Selections, standing: Standing) -> float:
    """The weighted share of all people that a score selects."""
    return float((everyone.total("weight", standing.selected) / everyone.total("weight"))[0])
