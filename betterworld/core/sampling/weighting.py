"""Weights that depend on the outcome, as when one good loan in 20 is kept at a weight of 20.

A row that would weigh w₁ with the favourable outcome and w₀ without it adds w₀w₁p(1 − p) to the
variance of a weighted total, and not w²p(1 − p). Only one of the two is recorded, so the other is
bounded by comparing the weights of the two outcomes over the whole table.
"""

from dataclasses import dataclass

import numpy as np

from betterworld.core.arrays import Floats, ratio
from betterworld.core.audit.sums import HEAVIEST, Sums

_DROPPED_BITS = 40
"""Of a weight's 64. Weights that agree in the rest, to 1 part in 4,096, share a bin."""
_OUTLIERS = 3
"""Rows of the rarer outcome that are passed over at each end, since extremes are noisy."""
_STRATUM_ROWS = 5
"""A weight that so many rows share is part of the sample's design, and never an outlier."""
_ENOUGH_ROWS = 30
"""Of each outcome, to show that a row would be lighter with the other."""


@dataclass(frozen=True)
class Weighting:
    """How much a row's weight can change with its outcome. Each pair is indexed by outcome."""

    factors: tuple[float, float]
    """The most that the weight is multiplied by if the outcome becomes this one."""
    heaviest: tuple[float, float]

    @classmethod
    def of(cls, histogram: Sums) -> "Weighting | None":
        """Estimate how weights follow outcomes from a `weight_histogram`; None if they do not.

        A sampling rate that follows the outcome moves the lightest weights, the heaviest or both.
        """
        sides = [histogram.keys % 2 == outcome for outcome in (0, 1)]
        if not (rarer := min(histogram["rows"][side].sum() for side in sides)):
            return None
        weights, ends = [histogram[HEAVIEST][side] for side in sides], []
        for weight, side in zip(weights, sides, strict=True):
            rows, tail = histogram["rows"][side], min(_OUTLIERS / rarer, 0.5)
            inner = np.quantile(weight, [tail, 1 - tail], weights=rows, method="inverted_cdf")
            usual = np.append(inner, weight[rows >= _STRATUM_ROWS])
            ends.append(np.array([usual.min(), usual.max()]))
        least = 0.0 if rarer >= _ENOUGH_ROWS else 1.0
        bad, good = (max(float(np.max(ends[y] / ends[1 - y])), least) for y in (0, 1))
        heaviest = float(weights[0][-1]), float(weights[1][-1])
        return None if bad == good == 1 else cls((bad, good), heaviest)

    def other_weight(self, weight: Floats, outcome: Floats) -> Floats:
        """For each row, the least and the most that it would weigh with the other outcome."""
        own, factors = outcome.astype(np.int64), np.array(self.factors)
        ceiling = np.maximum(np.take(self.heaviest, 1 - own), weight)
        most = np.minimum(weight * factors[1 - own], ceiling)
        return np.column_stack([np.minimum(weight / factors[own], most), most])


def weight_histogram(weight: Floats, outcome: Floats) -> Sums:
    """Count the rows of positive weight by weight bin and outcome. Batches' histograms add up."""
    keys = (weight.view(np.int64) >> _DROPPED_BITS) * 2 + outcome.astype(np.int64)
    return Sums.of(np.where(weight > 0, keys, -1), {"rows": np.ones(len(keys)), HEAVIEST: weight})


def weight_growth(weight: Floats, other_weight: Floats | None) -> Floats | float:
    """The factor, at least 1, by which each row could be heavier with the other outcome.

    Squared weights that are scaled by it give an effective size that suits any weighted mean.
    """
    return 1.0 if other_weight is None else np.maximum(ratio(other_weight[:, 1], weight), 1)
