"""Euclidean distances over pairs of people, in time that does not grow with the pairs.

Points have a row for each person and a column for each dimension. A mean over pairs is wᵀ D w for
weights that add up to 1, so it counts each person paired with themselves.
"""

from typing import NamedTuple

import numpy as np

from betterworld.core.arrays import Floats, Ints
from betterworld.core.randomness import generator


class Pairs(NamedTuple):
    """Pairs of different rows, each with its weight in a mean over all pairs."""

    first: Ints
    second: Ints
    share: Floats
    exact: bool

    def distances(self, points: Floats) -> Floats:
        squares = np.zeros(len(self.first))
        for column in points.T:
            squares += (column[self.first] - column[self.second]) ** 2
        return np.sqrt(squares)

    def mean(self, values: Floats) -> float:
        return float((self.share * values).sum())


def pairs_of(weight: Floats, most: int, seed: int) -> Pairs:
    """List every pair of rows if there are at most `most`, and otherwise sample that many."""
    rows, share = len(weight), weight / weight.sum()
    count = rows * (rows - 1) // 2
    if count <= most:
        first, second = np.triu_indices(rows, 1)
        return Pairs(first, second, 2 * share[first] * share[second], True)
    random = generator(seed, "pairs")
    first = random.integers(rows, size=most)
    second = (first + random.integers(1, rows, size=most)) % rows
    drawn = share[first] * share[second]
    return Pairs(first, second, drawn * ((1 - (share**2).sum()) / drawn.sum()), False)


def mean_distance(points: Floats, weight: Floats, most_pairs: int, seed: int) -> float:
    """The weighted mean distance over pairs of points. Exact in one dimension, at any size."""
    if points.shape[1] == 1:
        return _mean_difference(points[:, 0], weight)
    pairs = pairs_of(weight, most_pairs, seed)
    return pairs.mean(pairs.distances(points))


def mean_distortion(
    source: Floats, target: Floats, weight: Floats, most_pairs: int, seed: int
) -> float:
    """The mean over pairs of |distance in the source − distance in the target|."""
    if source.shape[1] > 1 or target.shape[1] > 1:
        pairs = pairs_of(weight, most_pairs, seed)
        return pairs.mean(np.abs(pairs.distances(source) - pairs.distances(target)))
    # ||a| − |b|| = |a + b| + |a − b| − |a| − |b|, and the mean of each term takes one sort.
    before, after = source[:, 0] - source[0, 0], target[:, 0] - target[0, 0]
    mixed = _mean_difference(before + after, weight) + _mean_difference(before - after, weight)
    apart = _mean_difference(before, weight) + _mean_difference(after, weight)
    return max(mixed - apart, 0.0)


def _mean_difference(values: Floats, weight: Floats) -> float:
    """The weighted mean absolute difference over all pairs, from the gaps between neighbours."""
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    below = below[:-1] / below[-1]
    return 2 * float((np.diff(values[order]) * below * (1 - below)).sum())
