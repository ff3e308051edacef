"""The convex and concave envelopes of a correction's curve.

People with mean probability m have a mean τ between the two at m, and some world attains each end.
"""

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.learnability.curves import GRID

_HALVINGS = 30
_CHUNK = 2_000


def envelopes(curves: Floats, mean: Floats) -> tuple[Floats, Floats]:
    """For each curve along GRID, the least and the greatest mean answer at its `mean`."""
    (low, fall), (high, rise) = tangents(-curves, mean), tangents(curves, mean)
    return -(low + fall * mean), high + rise * mean


def tangents(curves: Floats, at: Floats, steepest: float = 1e6) -> tuple[Floats, Floats]:
    """The intercept and slope of the line that stays above each curve and is lowest `at`."""
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(at), _CHUNK)]
    lines = [_tangents(curves[chunk], at[chunk], steepest) for chunk in chunks]
    intercept, slope = np.concatenate(lines, axis=1)
    return intercept, slope


def _tangents(curves: Floats, at: Floats, steepest: float) -> Floats:
    # A line that rests on the curve to the right of `at` is lowered there by making it steeper.
    angle, step = np.zeros(len(at)), np.arctan(steepest)
    for _ in range(_HALVINGS):
        step /= 2
        rests = GRID[(curves - np.tan(angle)[:, None] * GRID).argmax(axis=1)]
        angle += np.where(rests > at, step, -step)
    slope = np.tan(angle)
    return np.stack([(curves - slope[:, None] * GRID).max(axis=1), slope])
