"""Which way a user's score points: toward the favourable outcome, or away from it."""

from typing import Literal

from betterworld.core.arrays import Floats

ScoreIs = Literal["favourable", "unfavourable"]
"""The outcome whose probability a score is."""


def as_favourable(score: Floats, score_is: ScoreIs) -> Floats:
    """The probability of the favourable outcome."""
    # Unrounded, 1 − 0.07 would fall just short of a threshold of 0.93.
    return score if score_is == "favourable" else (1 - score).round(15)
