"""The canonical transformed predictor (Definition 6), from the instantiations' parameters."""

from collections.abc import Sequence

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.transformations.groupwise import Groupwise
from betterworld.core.transformations.protocol import Correction, Members, Parameters


def canonical(
    correction: Correction,
    members: Members,
    p: Floats,
    learned: Sequence[Parameters],
    rng: np.random.Generator,
) -> Floats:
    """τ(p), averaged over the learned parameters and over τ's coins."""
    total = np.zeros(len(members))
    for parameters in learned:
        total += correction.expected(members, p, parameters, rng)
    return total / len(learned)


def chord(
    correction: Correction,
    members: Members,
    learned: Sequence[Parameters],
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """The canonical predictor at p = 0 and at p = 1: all of τ that Algorithm 1 ever sees."""
    stand_ins, place = members, np.arange(len(members))
    if isinstance(correction, Groupwise):
        stand_ins, place = correction.everyone(), members.group
    low, high = (
        canonical(correction, stand_ins, np.full(len(stand_ins), end), learned, rng)[place]
        for end in (0.0, 1.0)
    )
    return low, high
