"""The Wasserstein-1 distance between two groups, with Euclidean cost."""

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.worldviews.distances import Estimate
from betterworld.core.worldviews.rows import spaced


class Transport:
    """Distances between the two sides of any split of these rows, which are sorted only once.

    In several dimensions a side of more than `most_rows` is sampled. With `matched`, both sides
    always are, to one size, which needs only SciPy; POT takes seconds to import.
    """

    def __init__(self, points: Floats, weight: Floats, most_rows: int, matched: bool) -> None:
        self._points, self._weight = points, weight
        self._most_rows, self._matched = most_rows, matched
        if points.shape[1] == 1:
            self._order = np.argsort(points[:, 0])
            self._steps, self._weight = np.diff(points[self._order, 0]), weight[self._order]

    def between(self, side: Mask) -> Estimate:
        if self._points.shape[1] > 1:
            return self._in_several_dimensions(np.flatnonzero(side), np.flatnonzero(~side))
        inside = self._weight * side[self._order]
        one, other = np.cumsum(inside), np.cumsum(self._weight - inside)
        apart = np.abs(one[:-1] / one[-1] - other[:-1] / other[-1])
        return Estimate(float((apart * self._steps).sum()), True)

    def _in_several_dimensions(self, one: Ints, other: Ints) -> Estimate:
        from scipy.optimize import linear_sum_assignment
        from scipy.spatial.distance import cdist

        if self._matched:
            size = min(len(one), len(other), self._most_rows)
            one, other = (rows[spaced(self._weight[rows], size)] for rows in (one, other))
            cost = cdist(self._points[one], self._points[other])
            return Estimate(float(cost[linear_sum_assignment(cost)].mean()), False)

        from ot import emd2

        exact = max(len(one), len(other)) <= self._most_rows
        (one, supply), (other, demand) = self._bounded(one), self._bounded(other)
        cost = cdist(self._points[one], self._points[other])
        # The solver's tolerances are absolute, so it must not see very small or large costs.
        unit = float(cost.max()) or 1.0
        return Estimate(unit * float(emd2(supply, demand, cost / unit, numItermax=10**8)), exact)

    def _bounded(self, rows: Ints) -> tuple[Ints, Floats]:
        weight = self._weight[rows]
        if len(rows) > self._most_rows:
            rows, weight = rows[spaced(weight, self._most_rows)], np.ones(self._most_rows)
        return rows, weight / weight.sum()
