"""Split people at random, by group, into a holdout and ℓ training subsets (instantiations)."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Seating:
    """The offsets that let one block of people be dealt out as part of the whole table."""

    first_person: int
    """The number of the block's first person."""
    shift: Ints
    """By group: a person's place in the whole line, less their place in the block's own."""


def seatings(people: Ints) -> list[Seating]:
    """Each block's offsets in the line of all people, sorted by group and then block, from a
    matrix of head counts with a row for each block and a column for each group."""
    in_whole = (np.cumsum(people.T) - people.T.ravel()).reshape(people.T.shape).T
    in_block = np.cumsum(people, axis=1) - people
    firsts = np.cumsum(people.sum(axis=1)) - people.sum(axis=1)
    return list(map(Seating, firsts.tolist(), in_whole - in_block))


def deal(
    group: Ints,
    holdout: float,
    instantiations: int,
    seed: int,
    seating: Seating | None = None,
    fold: int | None = None,
) -> NDArray[np.int16]:
    """Assign each person a training subset or HELD_OUT, splitting every group evenly to one person.

    People are shuffled within their groups and then dealt in turn, as from a pack of cards. With
    a `seating`, these are one block of many, and the deal goes on where the last block left it.
    With a `holdout` of 1/k, each `fold` from 0 to k − 1 holds out other people.
    """
    seating = seating or Seating(0, np.zeros(group.max(initial=0) + 1, np.int64))
    # One plain sort of (group, draw, person), packed into 64 bits, is several times faster than
    # sorting indices, and working a stretch at a time keeps the memory to that one array.
    stretches = [slice(at, min(at + _STRETCH, len(group))) for at in range(0, len(group), _STRETCH)]
    person_bits = np.uint64((1 << len(group).bit_length()) - 1)
    pack = np.empty(len(group), np.uint64)
    for stretch in stretches:
        person = np.arange(stretch.start, stretch.stop)
        draw = scramble(seating.first_person + person, seed, "shuffle") >> np.uint64(_GROUP_BITS)
        first = group[stretch].astype(np.uint64) << np.uint64(64 - _GROUP_BITS)
        pack[stretch] = first | draw & ~person_bits | person.view(np.uint64)
    pack.sort()
    cut = uniform(np.arange(1), seed, "cut")[0] if fold is None else (fold + 0.5) * holdout
    dealt = np.empty(len(group), np.int16)
    for stretch in stretches:
        shift = seating.shift[(pack[stretch] >> np.uint64(64 - _GROUP_BITS)).view(np.int64)]
        place = np.arange(stretch.start, stretch.stop) + shift
        held_before = (cut + holdout * place).astype(np.int64)
        held = (cut + holdout * (place + 1)).astype(np.int64) > held_before
        person = (pack[stretch] & person_bits).view(np.int64)
        dealt[person] = np.where(held, HELD_OUT, (place - held_before) % instantiations)
    return dealt


def enough_instantiations(mu: float, rho: float) -> int:
    """The training subsets needed for error μ at risk ρ (Claim 14): Hoeffding's ln(2/ρ) / 2μ².

    The paper prints √log(1/ρ) / μ².
    """
    return ceil(log(2 / rho) / (2 * mu**2))


def automatic_instantiations(group_rows: Ints, mu: float) -> int:
    """The most training subsets, from 2 to 10, that keep the bias of each estimate under μ.

    A learner that clips at zero is biased by about 0.2 / √n on n rows, and averaging removes no
    bias. Groups under 5% of the rows have no say, or they would set ℓ for everyone.
    """
    sizeable = group_rows[group_rows >= min(_SIZEABLE * group_rows.sum(), group_rows.max())]
    effective = 1 / (1 / sizeable.min() + 1 / sizeable.max())
    return min(MOST_AUTOMATIC, max(2, floor(2 * pi * mu**2 * effective)))


def frozen(
    outcome: NDArray[np.int8], features: NDArray[np.uint64], instantiation: NDArray[np.int16]
) -> NDArray[np.int8]:
    """Give rows with equal features in a training subset the outcome of the first one (step 1c).

    The holdout keeps its recorded outcomes, since an audit needs independent ones.
    """
    key = features ^ scramble(instantiation.astype(np.int64), 0, "instantiation")
    _, first, vector = np.unique(key, return_index=True, return_inverse=True)
    return np.where(instantiation == HELD_OUT, outcome, outcome[first][vector])
