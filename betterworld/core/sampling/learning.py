"""Step 1 of Algorithm 1: one set of parameters for each instantiation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import stdtr

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.randomness import generator
from betterworld.core.transformations.groupwise import Groupwise, Moments
from betterworld.core.transformations.protocol import Correction, Members, Parameters

MOST_FOLDS = 20
"""A custom learner reads rows, so leaving out each of ℓ parts would read the table ℓ times. Past
this many, instantiation i is left out together with the others that equal it modulo this."""


@dataclass(frozen=True)
class Learned:
    """For each instantiation, parameters from it alone, and from all the others together.

    The first are independent, as the paper has them. The second keep the whole table's accuracy
    however large ℓ is. With ℓ = 1 there are no others, and the two are the same.
    """

    own: Sequence[Parameters]
    others: Sequence[Parameters]

    def used(self, drawn: bool) -> Sequence[Parameters]:
        return self.own if drawn else self.others


def learn_from_sums(correction: Groupwise, sums: Floats, present: Mask) -> Learned:
    """`sums` holds the moments by instantiation and group."""
    whole = Moments(sums.sum(axis=1))

    def each(parts: Floats) -> list[Parameters]:
        estimates = (correction.estimate(Moments(part), whole) for part in parts.swapaxes(0, 1))
        return [correction.named(estimate, present) for estimate in estimates]

    rest = np.maximum(whole.sums[:, None] - sums, 0) if sums.shape[1] > 1 else sums
    return Learned(each(sums), each(rest))


def learn_from_rows(
    correction: Correction,
    members: Members,
    outcome: Floats,
    instantiation: Ints,
    count: int,
    seed: int,
) -> Learned:
    """A learner that asks for predictions gets outcomes too, as the fictitious p** (step 1d)."""

    def on(rows: Mask, purpose: str, place: int) -> Parameters:
        return correction.learn(members.take(rows), outcome[rows], generator(seed, purpose, place))

    own = [on(instantiation == i, "own", i) for i in range(count)]
    if count == 1:
        return Learned(own, own)
    fold = instantiation % MOST_FOLDS
    others = [on(fold != i, "others", i) for i in range(min(count, MOST_FOLDS))]
    return Learned(own, [others[i % MOST_FOLDS] for i in range(count)])


def distinct_fits(correction: Correction, others: Sequence[Parameters]) -> Sequence[Parameters]:
    """Each of the fits that left rows out, once. Instantiation i uses the one at i modulo their
    number."""
    return others if isinstance(correction, Groupwise) else others[:MOST_FOLDS]


def parameter_error(
    correction: Correction, members: Members, rate: float, learned: Learned, drawn: bool, rho: float
) -> float | None:
    """The μ that Claim 14 achieves here: what the samples' error exceeds with chance ρ, over
    people and over the learner's data. None if one instantiation leaves nothing to compare."""
    count = len(learned.own)
    if count == 1:
        return None

    def answers(sets: Sequence[Parameters]) -> Floats:
        def at(end: float, parameters: Parameters) -> Floats:
            coins = generator(0, "shared coins")
            return correction.expected(members, np.full(len(members), end), parameters, coins)

        return np.array([(1 - rate) * at(0, one) + rate * at(1, one) for one in sets])

    others = answers(distinct_fits(correction, learned.others))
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
    """The ℓ sets of parameters, or one empty set if nothing was learned."""
    sets: list[dict[str, dict[str, float]]] = [{} for _ in range(count if table.height else 1)]
    known = table.select("instantiation", "group", "parameter", column).drop_nulls()
    for place, group, name, value in known.iter_rows():
        sets[place].setdefault(group, {})[name] = value
    return list(sets)
