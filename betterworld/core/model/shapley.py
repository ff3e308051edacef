"""Shapley values of any score, against reference rows (Štrumbelj and Kononenko 2014).

Each reference row is turned into the person one player at a time, in an order of its own, and each
player is credited with its step. The orders are fixed, so no result depends on the batch.
"""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats
from betterworld.core.randomness import uniform

Score = Callable[[pl.DataFrame], Floats]
_CELLS_AT_ONCE = 1_000_000


def shapley_values(
    score: Score, people: pl.DataFrame, references: pl.DataFrame, players: Sequence[Sequence[str]]
) -> Floats:
    """Each player's Shapley value for each person's score, from the reference rows' mean score.

    A player is a set of columns. The cost is one prediction for each person, reference and player.
    The values are exact for a score that is a sum over the players, and otherwise an estimate.
    """
    values, count = np.zeros((people.height, len(players))), len(players)
    player_of = {column: place for place, columns in enumerate(players) for column in columns}
    both = {name: _joined(people[name], references[name]) for name in player_of}
    size = max(_CELLS_AT_ONCE // (count * len(both)), 1)
    for reference in range(references.height):
        # Every second order reverses the one before, which cancels most of the sampling error.
        turn = uniform(np.arange(count), reference // 2, "Shapley order").argsort()
        turn = count - 1 - turn if reference % 2 else turn
        for rows in np.split(np.arange(people.height), range(size, people.height, size)):
            own = np.arange(count + 1)[:, None, None] > turn[:, None]
            taken = np.where(own, rows, people.height + reference)
            mixed = pl.DataFrame({n: both[n][taken[:, p].ravel()] for n, p in player_of.items()})
            values[rows] += np.diff(score(mixed).reshape(count + 1, -1), axis=0)[turn].T
    return values / references.height


def _joined(own: pl.Series, references: pl.Series) -> pl.Series:
    # A 32-bit 0.1 would no longer be the category 0.1 if it were widened.
    dtype = own.dtype if own.dtype.is_float() else references.dtype
    return pl.concat([own.cast(dtype), references.cast(dtype)]).alias("")
