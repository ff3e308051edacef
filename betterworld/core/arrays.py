"""Names for the arrays that the statistics pass around, and a few operations on them."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def sums_by(index: Ints, values: Floats, size: int) -> Floats:
    """Add up values by index. Unlike a threaded group-by, this rounds alike on every run."""
    return np.bincount(index, values, size).astype(np.float64, copy=False)


def largest_by(index: Ints, values: Floats, size: int) -> Floats:
    """The largest of the values at each index, and at least 0."""
    largest = np.zeros(size)
    np.maximum.at(largest, index, values)
    return largest


def ratio(top: Floats, bottom: Floats, otherwise: float | Floats = 0.0) -> Floats:
    """Divide elementwise, giving `otherwise` wherever the divisor is not positive."""
    positive = bottom > 0
    return np.where(positive, top / np.where(positive, bottom, 1.0), otherwise)


def distinct(codes: Ints) -> tuple[Ints, Ints]:
    """The sorted unique columns of a matrix of codes, and each column's index among them."""
    rows = codes.shape[1]
    key, span = np.zeros(rows, np.int64), 1
    for line in codes:
        radix = int(line.max(initial=0)) + 2
        if span * radix >= 2**62:
            key, span = _ranked(key, span)
        key *= radix
        key += line
        key += 1
        span *= radix
    place, count = _ranked(key, span)
    example = np.zeros(count, np.int64)
    example[place] = np.arange(rows)
    return codes[:, example], place


def _ranked(key: Ints, span: int) -> tuple[Ints, int]:
    if span > 16 * len(key):
        found, place = np.unique(key, return_inverse=True)
        return place, len(found)
    taken = np.zeros(span, np.bool_)
    taken[key] = True
    ranks = np.cumsum(taken)
    return ranks[key] - 1, int(ranks[-1])
