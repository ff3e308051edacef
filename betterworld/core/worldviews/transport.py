"""The Wasserstein-1 distance between two groups, with Euclidean cost."""

from typing import Any

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.worldviews.distances import Distance
from betterworld.core.worldviews.rows import spaced

_ROUTES_A_ROUND = 5
_NO_SAVING = 1e-9
_NO_PRESOLVE: Any = {"presolve": False}


class Transport:
    """Distances between the two sides of any split of these rows, which are sorted only once.

    In several dimensions a side of more than `most_rows` is sampled. With `matched`, both sides
    always are, to one size, which is much quicker to solve.
    """

    def __init__(self, points: Floats, weight: Floats, most_rows: int, matched: bool) -> None:
        self._points, self._weight = points, weight
        self._most_rows, self._matched = most_rows, matched
        if points.shape[1] == 1:
            self._order = np.argsort(points[:, 0])
            self._steps, self._weight = np.diff(points[self._order, 0]), weight[self._order]

    def between(self, side: Mask) -> Distance:
        if self._points.shape[1] > 1:
            return self._in_several_dimensions(np.flatnonzero(side), np.flatnonzero(~side))
        inside = self._weight * side[self._order]
        one, other = np.cumsum(inside), np.cumsum(self._weight - inside)
        apart = np.abs(one[:-1] / one[-1] - other[:-1] / other[-1])
        return Distance(float((apart * self._steps).sum()), True)

    def _in_several_dimensions(self, one: Ints, other: Ints) -> Distance:
        from scipy.spatial.distance import cdist

        if self._matched:
            size = min(len(one), len(other), self._most_rows)
            one, other = (rows[spaced(self._weight[rows], size)] for rows in (one, other))
            exact, supply = False, np.full(size, 1 / size)
            demand = supply
        else:
            exact = max(len(one), len(other)) <= self._most_rows
            (one, supply), (other, demand) = self._bounded(one), self._bounded(other)
        cost = cdist(self._points[one], self._points[other])
        return Distance(least_cost(cost, supply, demand), exact)

    def _bounded(self, rows: Ints) -> tuple[Ints, Floats]:
        weight = self._weight[rows]
        if len(rows) > self._most_rows:
            rows, weight = rows[spaced(weight, self._most_rows)], np.ones(self._most_rows)
        return rows, weight / weight.sum()


def least_cost(cost: Floats, supply: Floats, demand: Floats) -> float:
    """The cheapest way to move `supply` onto `demand`, each of which adds up to 1."""
    from scipy.optimize import linear_sum_assignment

    if len(supply) == len(demand) and np.ptp([supply, demand]) == 0:
        return float(cost[linear_sum_assignment(cost)].mean())
    # The solver's tolerances are absolute, so it must not see very small or large numbers.
    unit, people = float(cost.max()) or 1.0, len(supply) + len(demand)
    return unit * _by_linear_programme(cost / unit, supply * people, demand * people) / people


def _by_linear_programme(cost: Floats, supply: Floats, demand: Floats) -> float:
    """Solve on a few routes, add those that the prices show to be cheaper, and repeat until none
    is (column generation). The answer is exact, at a small part of the whole programme's cost."""
    from scipy.optimize import linprog
    from scipy.sparse import csc_array

    # Filling the demands in order needs only these routes, so the first programme has a solution.
    filled = np.concatenate([np.cumsum(supply)[:-1], np.cumsum(demand)[:-1]])
    steps = np.argsort(filled, kind="stable") < len(supply) - 1
    routes = np.zeros(cost.shape, np.bool_)
    routes[np.cumsum([0, *steps]), np.cumsum([0, *~steps])] = True
    routes |= _cheapest(-_blurred_plan(cost, supply, demand))
    while True:
        source, sink = np.nonzero(routes)
        ends = np.append(source, len(supply) + sink), np.tile(np.arange(len(source)), 2)
        totals: Any = csc_array((np.ones(2 * len(source)), ends))
        # The last total follows from the others, and its rounding would make them disagree.
        wanted = np.append(supply, demand[:-1])
        plan: Any = linprog(cost[source, sink], A_eq=totals[:-1], b_eq=wanted, options=_NO_PRESOLVE)
        price = np.append(plan.eqlin.marginals, 0)
        excess = cost - price[: len(supply), None] - price[len(supply) :]
        excess[routes] = 0
        if excess.min() > -_NO_SAVING:
            return float(plan.fun)
        routes |= _cheapest(excess)


def _blurred_plan(cost: Floats, supply: Floats, demand: Floats) -> Floats:
    """A quick, approximate plan (Sinkhorn's), whose busiest routes are good ones to start from."""
    kernel, sink_scale = np.exp(-cost / 0.003), np.ones(len(demand))
    for _ in range(200):
        source_scale = supply / (kernel @ sink_scale)
        sink_scale = demand / (source_scale @ kernel)
    return np.asarray(source_scale[:, None] * kernel * sink_scale)


def _cheapest(cost: Floats) -> Mask:
    """The few cheapest routes out of each source and into each sink."""
    chosen = np.zeros(cost.shape, np.bool_)
    for axis, size in enumerate(cost.shape):
        kept = min(_ROUTES_A_ROUND, size)
        best = np.argpartition(cost, kept - 1, axis).take(np.arange(kept), axis)
        np.put_along_axis(chosen, best, True, axis)
    return chosen
