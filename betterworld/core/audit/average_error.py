"""Confidence bounds on a cohort's calibration error, E = Σ share × |bias| over its score bins."""

import numpy as np
from scipy.special import logsumexp

from betterworld.core.arrays import Floats, ratio
from betterworld.core.audit.residuals import Residuals


def error_at_most(cells: Residuals, risk: float | Floats) -> Floats:
    """An upper bound on each cohort's mean calibration error, wrong with chance `risk` at most.

    Only the true sign of each cell's bias needs covering, and it is fixed before any label is
    seen. So each cell is charged for the costlier sign, and the risk is not divided.

    A label that many rows share cannot be too high in one cell and too low in the next. The cost
    is convex in it, so it is tried at each end of its range for the whole cohort.
    """
    surprise = -np.log(risk)
    bet = cells.cohort_bet(surprise)
    each = np.repeat(bet, cells.sizes)
    (too_low, too_high), saved = cells.cost(each), each * cells.shared
    at_top = cells.total(np.maximum(too_low, too_high - saved))
    at_bottom = cells.total(np.maximum(too_low - saved, too_high))
    cost: Floats = np.maximum(at_top, at_bottom) + surprise
    return np.minimum(ratio(cost, bet * cells.weight_range(surprise)[0], 1.0), 1)


def error_at_least(cells: Residuals, risk: float) -> Floats:
    """A lower bound on each cohort's mean calibration error E, wrong with chance `risk` at most.

    E is at least the signed total of the biases, for any choice of +, − or 0 in each cell. The
    evidence is averaged over all such choices, so none is picked after seeing the labels.
    """
    surprise = -np.log(risk)
    bet = cells.cohort_bet(surprise + np.log(2) * cells.sizes)
    # The least error one way is minus the most error the other way.
    signed = -cells.cost(np.repeat(bet, cells.sizes))
    evidence = logsumexp([*signed, np.zeros_like(cells.weight)], axis=0) - np.log(3)
    shown: Floats = cells.total(evidence) - surprise
    return np.clip(shown / (bet * cells.weight_range(surprise)[1]), 0, 1)
