"""How far one random run of a correction falls from the average run (Definitions 6 to 8)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil, sqrt

import numpy as np
import polars as pl
from scipy.special import ndtri, stdtrit

from betterworld.core.arrays import Floats, Ints, sums_by
from betterworld.core.cohorts import EVERYONE
from betterworld.core.randomness import generator
from betterworld.core.transformations.protocol import (
    COIN_DRAWS,
    MOST_SETS,
    Correction,
    Learned,
    Members,
    Parameters,
)

MOST_CURVES = 12
CURVE_POINTS = np.arange(21) / 20
_ROWS = 4_000
_COIN_ROWS = 20_000
_NOTICEABLE_SHARE = 0.01


@dataclass(frozen=True)
class Runs:
    """What a stability check needs: a correction, its parameters, a tolerance α and a risk β."""

    correction: Correction
    learned: Learned
    drawn: bool
    alpha: float
    beta: float
    seed: int


def stability(runs: Runs, members: Members, p: Floats) -> pl.DataFrame:
    """Tabulate how far a correction of the risks `p` varies between runs, overall and by group."""
    present = np.unique(members.group)
    rows, members = _thinned(members, _ROWS // len(present), runs.seed)
    p, place = p[rows], np.searchsorted(present, members.group)
    mass = sums_by(place, members.weight, len(present))

    def means(values: Floats) -> Floats:
        sums = sums_by(place, members.weight * values, len(present))
        return np.append(sums.sum() / mass.sum(), sums / mass)

    lines = len(present) + 1
    canonical, spread, error = _learner(runs, members, p, lambda q: np.append(means(q), q))
    distance, set_error = _coins(runs, members, p, means)
    global_error = means(distance + error[lines:])
    set_error = np.hypot(error[:lines], set_error)
    measured = {
        "share": np.append(1.0, mass / mass.sum()),
        "real_mean": means(p),
        "canonical_mean": canonical[:lines],
        "part_spread": spread[:lines],
        "coin_distance": means(distance),
        "global_error": global_error,
        "large_set_error": set_error,
    }
    names = [EVERYONE, *(runs.correction.groups.names[group] for group in present)]
    table = pl.DataFrame({"group": names} | {k: v.clip(0, 1) for k, v in measured.items()})
    table = table.fill_nan(None).with_columns(
        globally_stable=pl.col("global_error") <= runs.alpha,
        large_set_stable=pl.col("large_set_error") <= runs.alpha,
        washed_out=means(np.where(distance > runs.alpha, 1.0, 0.0)) >= _NOTICEABLE_SHARE,
    )
    return table.head(1) if names[1:] == [EVERYONE] else table


def correction_curves(runs: Runs, members: Members) -> pl.DataFrame:
    """Tabulate corrected against original risk for the largest groups, with error bands."""
    mass = np.bincount(members.group, members.weight)
    shown = np.sort(np.argsort(-mass, kind="stable")[: min(MOST_CURVES, np.sum(mass > 0))])
    each = 1 if runs.correction.by_group else 400 // len(shown)
    _, members = _thinned(members.take(np.isin(members.group, shown)), each, runs.seed)
    person, point = np.divmod(np.arange(len(members) * len(CURVE_POINTS)), len(CURVE_POINTS))
    members = members.take(person)
    cell = np.searchsorted(shown, members.group) * len(CURVE_POINTS) + point

    def means(values: Floats) -> Floats:
        return np.bincount(cell, members.weight * values) / np.bincount(cell, members.weight)

    corrected, _, error = _learner(runs, members, CURVE_POINTS[point], means)
    margin = np.nan_to_num(error)
    return pl.DataFrame(
        {
            "group": [runs.correction.groups.names[g] for g in shown for _ in CURVE_POINTS],
            "p": np.tile(CURVE_POINTS, len(shown)),
            "corrected": corrected.clip(0, 1),
            "lower": (corrected - margin).clip(0, 1),
            "upper": (corrected + margin).clip(0, 1),
        }
    )


def _learner(
    runs: Runs, members: Members, p: Floats, statistic: Callable[[Floats], Floats]
) -> tuple[Floats, Floats, Floats]:
    """A statistic of corrected risks: its mean over fits, their spread, and a margin of error."""
    correction, count = runs.correction, len(runs.learned.own)

    def mean_and_spread(sets: Sequence[Parameters]) -> tuple[Floats, Floats]:
        sets = sets if correction.by_group else sets[:MOST_SETS]
        answers = (correction.expected(members, p, s, generator(runs.seed, "coins")) for s in sets)
        values = np.array([statistic(each) for each in answers])
        return values.mean(axis=0), values.std(axis=0, ddof=min(len(sets) - 1, 1))

    canonical, spread = mean_and_spread(runs.learned.own)
    if count == 1:
        unknown = spread + (0 if correction.learns_from == "nothing" else np.nan)
        return canonical, unknown, unknown
    error = spread / sqrt(count)
    if not runs.drawn:
        # A learner's own coins do not shrink with its rows, and show between these large fits.
        canonical, floor = mean_and_spread(correction.distinct_fits(runs.learned.others))
        error = np.maximum(error, floor)
    return canonical, spread, error * stdtrit(count - 1, 1 - runs.beta / 2)


def _coins(
    runs: Runs, members: Members, p: Floats, means: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """A randomised correction's noise: each person's mean deviation, and group means' margins.

    Definition 8 averages over a population, so everyone is copied until the coins that each
    person tosses alone cancel out, and only those that people share remain.
    """
    if not runs.correction.randomised:
        return np.zeros(len(p)), means(np.zeros(len(p)))
    copies = ceil(_COIN_ROWS / len(p))
    rows = np.tile(np.arange(len(p)), copies)
    crowd, rng = members.take(rows), generator(runs.seed, "stability")
    parameters = runs.learned.used(runs.drawn)[0]
    draws = np.array(
        [runs.correction.apply(crowd, p[rows], parameters, rng) for _ in range(COIN_DRAWS)]
    ).reshape(COIN_DRAWS, copies, -1)
    sets = np.array([means(draw) for draw in draws.mean(axis=1)])
    distance = np.abs(draws - draws.mean(axis=(0, 1))).mean(axis=(0, 1))
    return distance, sets.std(axis=0, ddof=1) * ndtri(1 - runs.beta / 2)


def _thinned(members: Members, each: int, seed: int) -> tuple[Ints, Members]:
    """Sample at most `each` rows from every group, reweighted to keep the group's total weight."""
    order = np.lexsort((generator(seed, "thinning").random(len(members)), members.group))
    group = members.group[order]
    rows = order[np.arange(len(order)) - np.searchsorted(group, group) < max(each, 1)]
    kept = members.take(rows)
    whole, part = (np.bincount(m.group, m.weight)[kept.group] for m in (members, kept))
    return rows, replace(kept, weight=kept.weight * whole / part)
