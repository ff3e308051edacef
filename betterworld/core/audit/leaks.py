"""Columns that restate the outcome, such as an amount written off or an overfitted score."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints
from betterworld.core.randomness import uniform

LEAK = 0.8
"""The share of the outcome's variance that no honest column explains alone: an AUC near 0.99."""
_MOST_ROWS = 4_000
_RARE_ROWS = 200
_STANDARD_ERRORS = 4


def leaking_columns(
    people: pl.DataFrame, outcome: Floats, person: Ints, columns: Iterable[str], seed: int
) -> list[str]:
    """The columns that leak the outcome: each alone explains 80% of its variance, beyond chance.

    Rows are sorted by the column, with ties in random order, and neighbours whose outcomes differ
    are counted. That gives Chatterjee's ξ, which for a yes-or-no outcome is the share of variance
    that any function of the column explains. So it serves numbers, text, dates and gaps alike.
    """
    rows = _shuffled_sample(outcome, person, seed)
    outcome = outcome[rows]
    by_chance = 2 * outcome.sum() * (1 - outcome).sum() / max(len(rows), 1)

    def leaks(column: pl.Series) -> bool:
        ranks = column.alias("").gather(rows).rank("dense").fill_null(0).to_numpy()
        changes = np.count_nonzero(np.diff(outcome[np.argsort(ranks, kind="stable")]))
        at_most = changes + _STANDARD_ERRORS * np.sqrt(changes + 1)
        return bool(changes <= (1 - LEAK) * by_chance and at_most <= by_chance / 2)

    return [name for name in columns if leaks(people.get_column(name))]


def _shuffled_sample(outcome: Floats, person: Ints, seed: int) -> Ints:
    """Shuffled row indices, one per person for about 4,000 people, oversampling a rare outcome."""
    people, rows = np.unique(person, return_index=True)
    draw, kind = uniform(people, seed, "leak sample"), outcome[rows].astype(np.int64)
    enough = _RARE_ROWS / np.bincount(kind, minlength=2)[kind]
    kept = draw < np.maximum(_MOST_ROWS / max(len(rows), 1), enough)
    return rows[kept][np.argsort(uniform(people[kept], seed, "leak order"))]
