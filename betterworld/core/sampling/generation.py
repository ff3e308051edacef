"""Turn recorded outcomes into corrected, better-world labels (step 2 of Algorithm 1)."""

from collections.abc import Sequence

import numpy as np

from betterworld.core.arrays import Floats, Ints
from betterworld.core.randomness import generator, uniform
from betterworld.core.sampling.partition import HELD_OUT
from betterworld.core.transformations.protocol import Correction, Members, Parameters


def better_probabilities(
    correction: Correction,
    members: Members,
    outcome: Floats,
    row: Ints,
    instantiation: Ints,
    learned: Sequence[Parameters],
    *,
    drawn: bool,
    seed: int,
) -> Floats:
    """Apply the correction τ to each row's outcome, with parameters learned without that row.

    If `drawn`: the parameters of a random training subset other than the row's own, and one random
    run of τ. Otherwise: the parameters learned without the row's subset or, in the holdout, the
    average over all subsets; and the average over τ's randomness.
    """
    if len(learned) == 1:
        chosen = np.zeros(len(row), np.int64)
    elif drawn:
        chosen = _another(instantiation, len(learned), row, seed)
    else:
        learned = correction.distinct_fits(learned)
        chosen = np.where(instantiation == HELD_OUT, HELD_OUT, instantiation % len(learned))
    coins = generator(seed, "coins", int(row[0]))
    if correction.by_group and not (drawn and correction.randomised):
        asked, stand_in = correction.representatives(members)
        ends = np.array([correction.ends(asked, [one], coins) for one in learned])
        # HELD_OUT is -1, so it picks the average that is appended here.
        ends = np.concatenate([ends, ends.mean(axis=0, keepdims=True)])
        return np.asarray(ends[chosen, outcome.astype(np.int64), stand_in])
    better = np.empty(len(row))
    for place in np.unique(chosen):
        rows = chosen == place
        these = members.take(rows), outcome[rows]
        if drawn:
            better[rows] = correction.apply(*these, learned[place], coins)
        else:
            sets = learned if place == HELD_OUT else [learned[place]]
            better[rows] = correction.canonical(*these, sets, coins)
    return better


def better_outcomes(probability: Floats, row: Ints, seed: int) -> Ints:
    """Draw each row's 0/1 better-world outcome from its probability, reproducibly (step 2c)."""
    return (uniform(row, seed, "better outcome") < probability).astype(np.int64)


def _another(own: Ints, count: int, row: Ints, seed: int) -> Ints:
    choices = np.where(own == HELD_OUT, count, count - 1)
    return (own + 1 + (uniform(row, seed, "instantiation") * choices).astype(np.int64)) % count
