"""The result of testing whether a correction can be learned from recorded outcomes."""

from dataclasses import dataclass
from typing import Literal

Learnable = Literal["yes", "no", "unsure"]

TOLERANCE = 0.02
"""The ε of Definition 10. Its δ is 0 here: any share of people could hide a whole group."""


@dataclass(frozen=True)
class Witness:
    """A counterexample to learnability: two worlds with the same data but different corrections.

    In the first, some people in `group` each have this `probability`. In the second, that share
    of them is sure to succeed and the rest are sure to fail. Algorithm 1 gives the second world's
    answer in both.
    """

    group: str
    probability: float
    answer_if_chance: float
    answer_if_certain: float
    setting: str | None = None
    """Everyone's probabilities in the first world, if they matter to what is learned."""


@dataclass(frozen=True)
class ProbeResult:
    """A learnability verdict, with the worst counterexample found and its Monte Carlo `margin`."""

    learnable: Learnable
    witness: Witness
    margin: float = 0.0
    move: float = 0.0
    """The most that any probe's probability was changed."""

    @property
    def gap(self) -> float:
        return abs(self.witness.answer_if_chance - self.witness.answer_if_certain)
