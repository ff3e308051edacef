"""Intervals that hold at any sample size, for labels anywhere in [0, 1]."""

import numpy as np
from scipy.special import rel_entr

from betterworld.core.arrays import Floats
from betterworld.core.audit.sums import HEAVIEST, Sums

_HALVINGS = 32
_STRAY = 2.0
"""Standard deviations by which the worst of many estimates strays."""


def bias_columns(sums: Sums, world: str, risk: float) -> dict[str, Floats]:
    """Score minus label in each set, with intervals that all hold except with probability `risk`.

    Each is the overlap of two. The KL interval is the tighter for plain 0/1 labels, but must count
    everyone as if they weighed as much as the heaviest person. The empirical Bernstein interval
    takes over when weights are uneven, people repeat, or labels vary less than coins do.
    """
    each = risk / (2 * max(len(sums), 1))
    score, label = sums.mean("score"), sums.mean(world)
    low, high = kl_interval(label, sums["weight"] / sums[HEAVIEST], each)
    margin = _bernstein_margin(sums, world, each)
    return {
        "mean_score": score,
        "mean_label": label,
        "bias": score - label,
        "lower": score - np.minimum(high, label + margin),
        "upper": score - np.maximum(low, label - margin),
    }


def large_sample_noise(sums: Sums, risk: float) -> Floats:
    """How far from the truth an interval's far end tends to lie, by the normal approximation.

    A small cell's interval is cramped by 0 and 1, so scaling it would promise a pass too early.
    """
    deviations = np.sqrt(2 * np.log(4 * max(len(sums), 1) / risk)) + _STRAY
    return np.asarray(deviations * np.sqrt(sums["variance"]) / sums["weight"])


def kl_interval(mean: Floats, size: Floats, risk: float) -> tuple[Floats, Floats]:
    """The means m with size · KL(mean, m) ≤ ln(2 / risk)."""
    allowed = np.log(2 / risk) / size
    return _kl_floor(mean, allowed), 1 - _kl_floor(1 - mean, allowed)


def divergence(seen: Floats, expected: Floats) -> Floats:
    """The Kullback–Leibler divergence between two coins."""
    return np.asarray(rel_entr(seen, expected) + rel_entr(1 - seen, 1 - expected))


def _kl_floor(mean: Floats, allowed: Floats) -> Floats:
    floor, step = np.zeros_like(mean), mean
    for _ in range(_HALVINGS):
        step = step / 2
        floor += step * (divergence(mean, floor + step) > allowed)
    return floor


def _bernstein_margin(sums: Sums, world: str, risk: float) -> Floats:
    """From exp(bx + (b + ln(1 − b))x²) ≤ 1 + bx, for x ≥ −1 and a bet b in [0, 1).

    The bet must be chosen before the labels are seen, so it is tuned to the variance that the
    scores predict. A wrong score makes the interval wider, never invalid.
    """
    surprise, unit = np.log(2 / risk), sums[HEAVIEST]
    bet = np.minimum(1 / (1 + np.sqrt(sums["variance"] / (2 * surprise)) / unit), 0.9)
    penalty = -(bet + np.log1p(-bet)) * sums[f"{world}_squares"] / unit
    return np.asarray((surprise * unit + penalty) / (bet * sums["weight"]))
