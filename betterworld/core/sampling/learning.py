"""A correction's learned parameters (Algorithm 1, step 1): their error, and their stored table."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import stdtr

from betterworld.core.arrays import Floats
from betterworld.core.randomness import generator
from betterworld.core.transformations.protocol import Correction, Learned, Members, Parameters


def parameter_error(
    correction: Correction, members: Members, rate: float, learned: Learned, drawn: bool, rho: float
) -> float | None:
    """The error that estimated parameters add to labels (μ in Claim 14), exceeded with chance ρ
    over people and training data. None if a single training subset leaves nothing to compare."""
    count = len(learned.own)
    if count == 1:
        return None

    def answers(sets: Sequence[Parameters]) -> Floats:
        def at(end: float, parameters: Parameters) -> Floats:
            coins = generator(0, "shared coins")
            return correction.expected(members, np.full(len(members), end), parameters, coins)

        return np.array([(1 - rate) * at(0, one) + rate * at(1, one) for one in sets])

    others = answers(correction.distinct_fits(learned.others))
    freedom = len(others) - 1
    bias, spread = np.zeros(len(members)), np.sqrt(freedom * others.var(axis=0))  # jackknife
    if drawn:
        own, freedom = answers(learned.own), count - 1
        bias = np.abs(own.mean(axis=0) - others.mean(axis=0))
        spread = own.std(axis=0, ddof=1) / np.sqrt(count)
    low, high = 0.0, 1.0
    for _ in range(20):
        error = (low + high) / 2
        beyond = 2 * stdtr(freedom, -(error - bias) / np.maximum(spread, 1e-12))
        low, high = (error, high) if np.minimum(beyond, 1).mean() > rho else (low, error)
    return round(high, 5)


def as_table(used: Sequence[Parameters], own: Sequence[Parameters]) -> pl.DataFrame:
    """Tabulate each training subset's parameters: those it uses, and those learned on it alone."""
    rows = []
    for place, (first, second) in enumerate(zip(used, own, strict=True)):
        for group in {**first, **second}:
            a, b = first.get(group, {}), second.get(group, {})
            rows += [(place, group, name, a.get(name), b.get(name)) for name in {**a, **b}]
    schema = {
        "instantiation": pl.UInt16,
        "group": pl.String,
        "parameter": pl.String,
        "value": pl.Float64,
        "own_value": pl.Float64,
    }
    # A custom learner's dictionaries may come in any order.
    return pl.DataFrame(rows, schema, orient="row").sort("instantiation", "group", "parameter")


def from_table(table: pl.DataFrame, count: int, column: str = "value") -> list[Parameters]:
    """Read each training subset's parameters from their table; one empty set if it has no rows."""
    sets: list[dict[str, dict[str, float]]] = [{} for _ in range(count if table.height else 1)]
    known = table.select("instantiation", "group", "parameter", column).drop_nulls()
    for place, group, name, value in known.iter_rows():
        sets[place].setdefault(group, {})[name] = value
    return list(sets)
