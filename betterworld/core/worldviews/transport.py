"""The Wasserstein-1 distance between two groups, with Euclidean cost."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy  # which imports each of its packages only when that is first used

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.worldviews.rows import spaced

_ROUTES_A_ROUND = 5
_NO_SAVING = 1e-9


def wasserstein_distances(
    points: Floats, weight: Floats, splits: Sequence[Mask], most_rows: int, matched: bool
) -> list[float]:
    """The Wasserstein-1 distance between the two sides of each split of these points.

    In several dimensions a side of more than `most_rows` is sampled. With `matched`, both sides
    always are, to one size, which is much quicker to solve.
    """
    if points.shape[1] == 1:
        order = np.argsort(points[:, 0])
        steps, weight = np.diff(points[order, 0]), weight[order]
        return [_on_a_line(steps, weight, side[order]) for side in splits]

    def masses(side: Mask) -> tuple[Ints, Floats]:
        rows = np.flatnonzero(side)
        size = min(len(rows), len(side) - len(rows), most_rows) if matched else most_rows
        if matched or len(rows) > size:
            return rows[spaced(weight[rows], size)], np.full(size, 1 / size)
        return rows, weight[rows] / weight[rows].sum()

    return [
        _least_cost(scipy.spatial.distance.cdist(points[one], points[other]), supply, demand)
        for (one, supply), (other, demand) in ((masses(side), masses(~side)) for side in splits)
    ]


def _on_a_line(steps: Floats, weight: Floats, side: Mask) -> float:
    """The area between the two sides' distribution functions, for sorted rows `steps` apart."""
    one, other = np.cumsum(weight * side), np.cumsum(weight * ~side)
    return float((np.abs(one[:-1] / one[-1] - other[:-1] / other[-1]) * steps).sum())


def _least_cost(cost: Floats, supply: Floats, demand: Floats) -> float:
    """The optimal transport cost of moving `supply` onto `demand`, each of which adds up to 1."""
    if len(supply) == len(demand) and np.ptp([supply, demand]) == 0:
        return float(cost[scipy.optimize.linear_sum_assignment(cost)].mean())
    # The solver's tolerances are absolute, so it must not see very small or large numbers.
    unit, people = float(cost.max()) or 1.0, len(supply) + len(demand)
    return unit * _by_linear_programme(cost / unit, supply * people, demand * people) / people


def _by_linear_programme(cost: Floats, supply: Floats, demand: Floats) -> float:
    """Solve optimal transport exactly by column generation: start with a few routes, and add those
    that the dual prices show to be cheaper until none is. That is far quicker than using all."""
    # Filling the demands in order needs only these routes, so the first programme has a solution.
    filled = np.concatenate([np.cumsum(supply)[:-1], np.cumsum(demand)[:-1]])
    steps = np.argsort(filled, kind="stable") < len(supply) - 1
    routes = np.zeros(cost.shape, np.bool_)
    routes[np.cumsum([0, *steps]), np.cumsum([0, *~steps])] = True
    routes |= _cheapest(-_blurred_plan(cost, supply, demand))
    # The last total follows from the others, and its rounding would make them disagree.
    wanted = np.append(supply, demand[:-1])
    solve: Any = partial(scipy.optimize.linprog, b_eq=wanted, options={"presolve": False})
    while True:
        source, sink = np.nonzero(routes)
        ends = np.append(source, len(supply) + sink), np.tile(np.arange(len(source)), 2)
        totals: Any = scipy.sparse.csc_array((np.ones(2 * len(source)), ends))
        plan = solve(cost[source, sink], A_eq=totals[:-1])
        price = np.append(plan.eqlin.marginals, 0)
        excess = cost - price[: len(supply), None] - price[len(supply) :]
        excess[routes] = 0
        if excess.min() > -_NO_SAVING:
            return float(plan.fun)
        routes |= _cheapest(excess)


def _blurred_plan(cost: Floats, supply: Floats, demand: Floats) -> Floats:
    """An approximate (Sinkhorn) transport plan, whose busiest routes seed the exact solver."""
    kernel, sink_scale = np.exp(-cost / 0.003), np.ones(len(demand))
    for _ in range(200):
        source_scale = supply / (kernel @ sink_scale)
        sink_scale = demand / (source_scale @ kernel)
    return np.asarray(source_scale[:, None] * kernel * sink_scale)


def _cheapest(cost: Floats) -> Mask:
    """Mark the few cheapest transport routes out of each source and into each sink."""
    chosen = np.zeros(cost.shape, np.bool_)
    for axis, size in enumerate(cost.shape):
        kept = min(_ROUTES_A_ROUND, size)
        best = np.argpartition(cost, kept - 1, axis).take(np.arange(kept), axis)
        np.put_along_axis(chosen, best, True, axis)
    return chosen
