"""Deal people into the holdout and the ℓ instantiations."""

from math import ceil, floor, log, pi

import numpy as np
from numpy.typing import NDArray

from betterworld.core.arrays import Ints
from betterworld.core.randomness import scramble, uniform

HELD_OUT = -1
_SIZEABLE = 0.05


def deal(group: Ints, holdout: float, instantiations: int, seed: int) -> NDArray[np.int16]:
    """Each person's instantiation, or HELD_OUT. Every group is shared out evenly, to one person.

    People are shuffled within their groups and then dealt in turn, as from a pack of cards.
    """
    order = np.argsort(scramble(np.arange(len(group)), seed, "shuffle"))
    order = order[np.argsort(group.astype(np.uint16)[order], kind="stable")]
    start = uniform(np.arange(1), seed, "cut")[0]
    held = np.diff(np.floor(start + holdout * np.arange(len(group) + 1))) > 0
    dealt = np.full(len(group), HELD_OUT, np.int16)
    trained = order[~held]
    dealt[trained] = np.arange(len(trained)) % instantiations
    return dealt


def enough_instantiations(mu: float, rho: float) -> int:
    """Hoeffding's ln(2/ρ) / 2μ², which Claim 14 needs. The paper prints √log(1/ρ) / μ²."""
    return ceil(log(2 / rho) / (2 * mu**2))


def automatic_instantiations(group_rows: Ints, mu: float) -> int:
    """As many as keep each one's bias under μ, from 2 to 10.

    A learner that clips at zero is biased by about 0.2 / √n on n rows, and averaging removes no
    bias. Groups under 5% of the rows have no say, or they would set ℓ for everyone.
    """
    sizeable = group_rows[group_rows >= min(_SIZEABLE * group_rows.sum(), group_rows.max())]
    effective = 1 / (1 / sizeable.min() + 1 / sizeable.max())
    return min(10, max(2, floor(2 * pi * mu**2 * effective)))


def frozen(
    outcome: NDArray[np.int8], features: NDArray[np.uint64], instantiation: NDArray[np.int16]
) -> NDArray[np.int8]:
    """Step 1c as printed: within an instantiation, a feature vector keeps its first outcome.

    The holdout keeps its recorded outcomes, since an audit needs independent ones.
    """
    key = features ^ scramble(instantiation.astype(np.int64), 0, "instantiation")
    _, first, vector = np.unique(key, return_index=True, return_inverse=True)
    return np.where(instantiation == HELD_OUT, outcome, outcome[first][vector])
