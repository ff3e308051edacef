"""Orderings and samples of rows that depend only on the rows' content."""

from collections.abc import Iterable

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.randomness import scramble


def content_keys(columns: Iterable[Floats], rows: int, seed: int) -> Ints:
    """Hash each row's values to a pseudo-random integer. Equal rows get equal numbers."""
    keys = np.zeros(rows, np.int64)
    for column in columns:
        # Adding zero gives -0.0 the bits of 0.0.
        keys = scramble(keys ^ (column + 0.0).view(np.int64), seed, "worldviews").view(np.int64)
    return keys


def members(group: Ints, keys: Ints) -> list[Ints]:
    """List each group's row indices, sorted by `keys`, with the largest group first."""
    order = np.argsort(keys)
    order = order[np.argsort(group[order], kind="stable")]
    parts = np.split(order, np.flatnonzero(np.diff(group[order])) + 1)
    return sorted(parts, key=lambda rows: (-len(rows), int(keys[rows].sum())))


def pooled(one: Ints, other: Ints) -> tuple[Ints, Mask]:
    """Two groups' rows together, and which of them are the first group's."""
    return np.concatenate([one, other]), np.arange(len(one) + len(other)) < len(one)


def spaced(weight: Floats, count: int) -> Ints:
    """Systematic sampling: `count` rows at even steps of cumulative weight. If the rows are in
    hashed order, that is a random sample in which each stands for the same weight."""
    reach = np.cumsum(weight)
    steps: Floats = (np.arange(count) + 0.5) * (reach[-1] / count)
    return np.searchsorted(reach, steps)
