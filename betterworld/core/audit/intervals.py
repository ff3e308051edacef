"""Confidence intervals that hold at any sample size, for labels anywhere in [0, 1]."""

import numpy as np
from scipy.special import rel_entr

from betterworld.core.arrays import Floats, ratio
from betterworld.core.audit.sums import HEAVIEST, SWING, Sums

_HALVINGS = 32
BOLDEST_BET = 0.9
CORRECTION_RISK = 0.2
"""The share of β that goes to the error of a learned correction."""


def bias_columns(sums: Sums, world: str, risk: float) -> dict[str, Floats]:
    """Each set's mean score minus mean label, with intervals that all hold but for chance `risk`.

    Each is the overlap of two. The KL interval is the tighter for plain 0/1 labels, but must count
    everyone as if they weighed as much as the heaviest person. The empirical Bernstein interval
    takes over when weights are uneven, people repeat, or labels vary less than coins do.
    It stands alone if weights depend on outcomes, which makes the mean score uncertain too.
    """
    each = risk / (2 * max(len(sums), 1))
    score, label = sums.mean("score"), sums.mean(world)
    lowest, highest = np.clip(np.array(label_totals(sums, world)) / sums["weight"], 0, 1)
    surprise, margin = np.log(2 / each), _bernstein_margin(sums, world, each)
    lower, upper = score - (highest + margin), score - (lowest - margin)
    if SWING in sums.columns:
        error = weight_error(sums[SWING], surprise) / sums["weight"]
        lower, upper = -_largest_mean(-lower, error), _largest_mean(upper, error)
        low, high = np.zeros(len(sums)), np.ones(len(sums))
    else:
        allowed = surprise * sums[HEAVIEST] / sums["weight"]
        low, high = _kl_floor(lowest, allowed), 1 - _kl_floor(1 - highest, allowed)
    return {
        "mean_score": score,
        "mean_label": label,
        "bias": score - label,
        "lower": np.maximum(lower, score - high),
        "upper": np.minimum(upper, score - low),
    }


def weight_error(swing: Floats, surprise: float | Floats) -> Floats:
    """Hoeffding's margin for a total of weights that depend on outcomes, at a risk of e^−surprise.

    By Hölder's inequality it can be added to another margin of that risk with no division of it.
    """
    return np.sqrt(swing * surprise / 2)


def label_totals(sums: Sums, world: str) -> tuple[Floats, Floats]:
    """Bounds on each set's sum of labels, allowing for error in the learned correction."""
    total = sums[world]
    if f"{world}_lowest" not in sums.columns:
        return total, total
    return np.minimum(sums[f"{world}_lowest"], total), np.maximum(sums[f"{world}_highest"], total)


def risk_left(sums: Sums, world: str, beta: float) -> float:
    """The error rate β, less the share that is spent on a learned correction's error, if any."""
    return beta * (1 - CORRECTION_RISK) if f"{world}_lowest" in sums.columns else beta


def penalty(bet: Floats) -> Floats:
    """ψ(b) = −b − ln(1 − b): the coefficient of squared residuals in empirical Bernstein bounds."""
    return -bet - np.log1p(-bet)


def kl_interval(mean: Floats, size: Floats, risk: float) -> tuple[Floats, Floats]:
    """The Chernoff interval for a mean: all m with size · KL(mean, m) ≤ ln(2 / risk)."""
    allowed = np.log(2 / risk) / size
    return _kl_floor(mean, allowed), 1 - _kl_floor(1 - mean, allowed)


def divergence(seen: Floats, expected: Floats) -> Floats:
    """The Kullback–Leibler divergence between Bernoulli distributions with these means."""
    return np.asarray(rel_entr(seen, expected) + rel_entr(1 - seen, 1 - expected))


def _largest_mean(mean: Floats, error: Floats) -> Floats:
    """The most that a mean can be if its total weight may be off by the share `error`."""
    return ratio(mean, 1 - np.sign(mean) * error, 1.0)


def _kl_floor(mean: Floats, allowed: Floats) -> Floats:
    floor, step = np.zeros_like(mean), mean
    for _ in range(_HALVINGS):
        step = step / 2
        floor += step * (divergence(mean, floor + step) > allowed)
    return floor


def _bernstein_margin(sums: Sums, world: str, risk: float) -> Floats:
    """Half the width of the empirical Bernstein interval, by the inequality in `residuals`.

    The bet must be chosen before the labels are seen, so it is tuned to the variance that the
    scores predict. A wrong score makes the interval wider, never invalid.
    """
    surprise, unit = np.log(2 / risk), sums[HEAVIEST]
    bet = np.minimum(1 / (1 + np.sqrt(sums["variance"] / (2 * surprise)) / unit), BOLDEST_BET)
    paid = penalty(bet) * sums[f"{world}_squares"] / unit
    return np.asarray((surprise * unit + paid) / (bet * sums["weight"]))
