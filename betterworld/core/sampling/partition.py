"""Deal people into the holdout and the ℓ instantiations."""

from math import ceil, floor, log, pi

import numpy as np
from numpy.typing import NDArray

from betterworld.core.arrays import Ints
from betterworld.core.groups import MOST_GROUPS
from betterworld.core.randomness import scramble, uniform

HELD_OUT = -1
MOST_AUTOMATIC = 10
_SIZEABLE = 0.05
_GROUP_BITS = MOST_GROUPS.bit_length()
_STRETCH = 1 << 16


def deal(group: Ints, holdout: float, instantiations: int, seed: int) -> NDArray[np.int16]:
    """Each person's instantiation, or HELD_OUT. Every group is shared out evenly, to one person.

    People are shuffled within their groups and then dealt in turn, as from a pack of cards.
    """
    # One plain sort of (group, luck, person), packed into 64 bits, is several times faster than
    # sorting indices, and working a stretch at a time keeps the memory to that one array.
    stretches = [slice(at, min(at + _STRETCH, len(group))) for at in range(0, len(group), _STRETCH)]
    person_bits = np.uint64((1 << len(group).bit_length()) - 1)
    pack = np.empty(len(group), np.uint64)
    for stretch in stretches:
        person = np.arange(stretch.start, stretch.stop)
        luck = scramble(person, seed, "shuffle") >> np.uint64(_GROUP_BITS) & ~person_bits
        first = group[stretch].astype(np.uint64) << np.uint64(64 - _GROUP_BITS)
        pack[stretch] = first | luck | person.astype(np.uint64)
    pack.sort()
    cut, dealt = uniform(np.arange(1), seed, "cut")[0], np.empty(len(group), np.int16)
    for stretch in stretches:
        place = np.arange(stretch.start, stretch.stop + 1)
        held_before = (cut + holdout * place).astype(np.int64)
        turn = (place - held_before)[:-1] % instantiations
        person = (pack[stretch] & person_bits).astype(np.int64)
        dealt[person] = np.where(np.diff(held_before), HELD_OUT, turn)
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
    return min(MOST_AUTOMATIC, max(2, floor(2 * pi * mu**2 * effective)))


def frozen(
    outcome: NDArray[np.int8], features: NDArray[np.uint64], instantiation: NDArray[np.int16]
) -> NDArray[np.int8]:
    """Step 1c as printed: within an instantiation, a feature vector keeps its first outcome.

    The holdout keeps its recorded outcomes, since an audit needs independent ones.
    """
    key = features ^ scramble(instantiation.astype(np.int64), 0, "instantiation")
    _, first, vector = np.unique(key, return_index=True, return_inverse=True)
    return np.where(instantiation == HELD_OUT, outcome, outcome[first][vector])
