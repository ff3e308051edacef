"""Certify a cohort's calibration (Definition 3) by pooling evidence over its score bins (cells).

A cohort misses the tolerance α only if some cells, holding more than α of it, are each off by over
α. That set is fixed before any label is seen, so the evidence against it adds up over its cells.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from betterworld.core.arrays import Floats, ratio
from betterworld.core.audit.intervals import BOLDEST_BET, weight_error
from betterworld.core.audit.residuals import Residuals

_STEP = 1.015
"""The ratio between neighbouring tolerances that are tried."""
_STEPS = 64
_BLOCK = 200_000
_STRAY = 2.5
"""Standard deviations by which the worst of many cells strays."""
_CONCLUSIVE = 1e6
"""The evidence of a cell that cannot be off by so much, whatever its labels."""


def pooled_alphas(
    cells: Residuals, known: Floats, alpha: float, risks: Sequence[float | Floats]
) -> list[Floats]:
    """At each risk, the least calibration tolerance shown for each cohort, searching below `known`.

    The steps lie on a fixed grid through `alpha`. To report too little, the test must pass at the
    one step that lies just under the truth, so the risk is not divided among them.
    """
    first = np.ceil(np.log(known / alpha) / np.log(_STEP)) - 1
    tried = alpha * _STEP ** (first - np.arange(_STEPS)[:, None])
    blocks = np.array_split(tried, min(_STEPS, 1 + tried.size * cells.sizes.max() // _BLOCK))
    surprise = -np.log(min(np.min(risk) for risk in risks))
    evidence = np.concatenate([least_evidence(cells, block, surprise) for block in blocks])
    shown = (np.logical_and.accumulate(evidence >= -np.log(risk)) for risk in risks)
    return [np.where(each, tried, known).min(axis=0) for each in shown]


def least_evidence(cells: Residuals, tried: Floats, surprise: float) -> Floats:
    """A lower bound on the log evidence that each cohort is calibrated to each tolerance `tried`.

    `tried` and the result have a column for each cohort. Finding the weakest set of score bins is a
    knapsack problem. Taking bins in order of evidence per person, with a fraction of the last and
    all whose evidence is negative, can only give less. `surprise` is the evidence that is needed.
    """
    alpha = np.repeat(tried, cells.sizes, axis=1)[:, None]
    off = alpha * np.maximum(cells.weight - weight_error(cells.swing, surprise), 0)
    # Half the bet that would be best with no noise, since the weakest cells are unlucky ones.
    bet = np.minimum(ratio(off, off * cells.reach + 2 * cells.variance), BOLDEST_BET / cells.reach)
    possible = np.stack([1 - cells.mean_score, cells.mean_score]) > alpha
    evidence = np.where(possible, bet * off - cells.cost(bet), _CONCLUSIVE).min(axis=1)

    # A cell that is larger than α breaks it alone, and none of its evidence can be left out.
    share = np.minimum(cells.share_range(surprise)[1], alpha[:, 0])
    evidence, share = _by_cohort(cells, evidence), _by_cohort(cells, share)
    order = np.argsort(ratio(evidence, share), axis=-1)
    evidence, share = (np.take_along_axis(each, order, -1) for each in (evidence, share))
    taken = np.clip(ratio(tried[..., None] - np.cumsum(share, axis=-1) + share, share), 0, 1)
    return np.asarray((np.where(evidence < 0, 1, taken) * evidence).sum(axis=-1))


def grown(cells: Residuals, known: Floats, growth: float) -> Residuals:
    """Project the residual sums to `growth` times the rows, if each bin's true bias is `known`."""
    # What the correction's own error adds shrinks with the root of the rows, as noise does.
    noise = np.sqrt(growth) * (_STRAY * np.sqrt(cells.variance) + cells.excess.mean(axis=0))
    weight, variance = growth * cells.weight, growth * np.maximum(cells.squares, cells.variance)
    return replace(
        cells,
        weight=weight,
        variance=variance,
        squares=variance,
        swing=growth * cells.swing,
        excess=np.tile(known * weight + noise, (2, 1)),
    )


def _by_cohort(cells: Residuals, values: Floats) -> Floats:
    """Reshape values for each cohort's score bins to a cohort axis and a zero-padded bin axis."""
    filled = np.arange(cells.sizes.max(initial=0)) < cells.sizes[:, None]
    padded = np.zeros((len(values), *filled.shape))
    padded[:, filled] = values
    return padded
