"""The rule that selects people by their score."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from betterworld.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Rule:
    """Select everyone whose score reaches a threshold, or a share of people.

    With neither, the share is the recorded rate of favourable outcomes, as a stand-in.
    """

    threshold: float | None = None
    share: float | None = None
    select: Literal["highest", "lowest"] = "highest"

    @property
    def kind(self) -> str:
        if self.threshold is not None:
            return "threshold"
        return "stand-in" if self.share is None else "share"

    def positions(self, score: Floats) -> Ints:
        """Each score's position in the queue for selection: the lowest is selected first.

        A position is the score's bits, which sort as scores of 0 or more do, and lose nothing.
        """
        # Adding zero turns −0.0, whose bits would sort last, into 0.0.
        bits = (score + 0.0).view(np.int64)
        return -bits if self.select == "highest" else bits


def score_at(position: int) -> float:
    """Recover a score from the integer sort key that `Rule.positions` gave it."""
    return float(np.int64(abs(position)).view(np.float64))
