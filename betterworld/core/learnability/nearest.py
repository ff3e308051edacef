"""Suggest a learnable substitute for a nonlinear correction: the nearest straight line."""

from dataclasses import dataclass
from math import prod

import numpy as np
import polars as pl
from scipy.special import betainc

from betterworld.core.arrays import Mask
from betterworld.core.columns.coders import Categories
from betterworld.core.groups import MOST_GROUPS, Selection
from betterworld.core.learnability.curves import GRID, Curves
from betterworld.core.learnability.subjects import Rows

_THOUSANDTHS = np.arange(1001) / 1000


@dataclass(frozen=True)
class Line:
    """A linear substitute for a correction, and the most it changes any corrected probability."""

    intercept: float
    slope: float
    distance: float
    shared: bool
    """Whether everyone selected had the same curve."""


def nearest_line(curves: Curves, selected: Mask, rows: Rows) -> Line:
    """Fit a line within [0, 1] to the correction, by least squares over likely probabilities.

    Those are unknown, so take the beta distribution with the selected people's recorded rate as its
    mean, flat when that is ½. Joining the curve's ends would make an odds ratio the identity.
    """
    weight = rows.weight[selected]
    mass = np.bincount(curves.place[selected], weight, len(curves.values))
    curve = np.average(curves.values, axis=0, weights=mass)
    rate = np.clip(np.average(rows.outcome[selected], weights=weight), 0.02, 0.98)
    edges = np.concatenate([[0], (GRID[1:] + GRID[:-1]) / 2, [1]])
    likely = np.diff(betainc(2 * rate, 2 * (1 - rate), edges))

    # A line is its values at 0 and at 1, and each is tried to three decimals.
    low, high = _THOUSANDTHS[:, None], _THOUSANDTHS
    left, right = 1 - GRID, GRID
    loss = (
        low * (low * np.sum(likely * left**2) - 2 * np.sum(likely * left * curve))
        + high * (high * np.sum(likely * right**2) - 2 * np.sum(likely * right * curve))
        + 2 * low * high * np.sum(likely * left * right)
    )
    start, end = (float(_THOUSANDTHS[i]) for i in np.unravel_index(loss.argmin(), loss.shape))
    own = curves.values[mass > 0]
    distance = float(np.abs(own - start * left - end * right).max())
    return Line(start, round(end - start, 3), distance, len(own) == 1)


def moved_people(curves: Curves, people: pl.DataFrame, listed: list[Categories]) -> Selection:
    """The narrowest filter on column values that selects everyone whom the correction changes."""
    moved, narrowed = (np.abs(curves.values - GRID).max(axis=1) > 1e-9)[curves.place], []
    for coder in listed:
        codes = coder.encode(people)
        values = tuple(coder.values[code] for code in np.unique(codes[moved]))
        if values and None not in values and len(values) < len(np.unique(codes)):
            narrowed.append(Categories(coder.column, values))
    return Selection(tuple(narrowed))


def coarsest_columns(listed: list[Categories]) -> tuple[str, ...]:
    """The one or two columns with the fewest values, to suggest as groups."""
    few = sorted(listed, key=lambda coder: len(coder.values))[:2]
    few = few if prod(len(coder.values) for coder in few) <= MOST_GROUPS else few[:1]
    return tuple(coder.column for coder in few)
