"""Which way a user's score points: toward the favourable outcome, or away from it."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from betterworld.core.arrays import Floats, sums_by
from betterworld.core.findings import Finding

ScoreIs = Literal["favourable", "unfavourable"]
"""The outcome whose probability a score is."""

_REVERSED_AUC = 0.45
_STANDARD_ERRORS = 3
_TINY, _WIDEST_LOGARITHM = 1e-9, 750


def as_favourable(score: Floats, score_is: ScoreIs) -> Floats:
    """A score as the favourable outcome's probability: 1 − score if need be, adding no ties."""
    if score_is == "favourable":
        return score
    # 1 − 10⁻²⁰ is 1 in floating point, so tiny scores are first spread out by their logarithm.
    tiny = (score > 0) & (score < _TINY)
    turned = 1 - score
    turned[tiny] = 1 - _TINY * (1 + np.log(score[tiny] / _TINY) / _WIDEST_LOGARITHM)
    # Unrounded, 1 − 0.07 would fall just short of a threshold of 0.93.
    return np.where(turned < _TINY, turned, turned.round(15))


def reversal_hints(
    scores: Mapping[str, Floats], outcome: Floats, weight: Floats, score_is: ScoreIs
) -> list[Finding]:
    """A warning for each score column whose AUC is so far under 0.5 that it seems reversed."""
    sides = weight * outcome, weight * (1 - outcome)
    if not all(side.any() for side in sides):
        return []
    noise = np.sqrt(sum(np.square(side).sum() / side.sum() ** 2 for side in sides) / 12)
    return [
        Finding.of("reversed_score", column, auc=auc, turned=score_is == "unfavourable")
        for column, score in scores.items()
        if (auc := _auc(score, *sides)) < min(_REVERSED_AUC, 0.5 - _STANDARD_ERRORS * noise)
    ]


def _auc(score: Floats, favourable: Floats, unfavourable: Floats) -> float:
    values, rank = np.unique(score, return_inverse=True)
    good, bad = (sums_by(rank, side, len(values)) for side in (favourable, unfavourable))
    return float(np.sum(good * (np.cumsum(bad) - bad / 2)) / (good.sum() * bad.sum()))
