"""Comparisons between two runs: a change, the part of it that could be noise, and a limit.

Noise is bounded for all the subjects of a measure together, so a study with many small groups is
held back by chance no more often than one with two large ones.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log, sqrt

import numpy as np
from scipy.special import chdtri, ndtri, stdtrit

from betterworld.core.arrays import Floats, sums_by
from betterworld.core.cohorts import EVERYONE
from betterworld.core.columns.coders import Bands, Coder
from betterworld.core.columns.values import numbers
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.drift.weighted_sums import WeightedSums
from betterworld.core.holdout import Scored

CHANCE = 0.001
"""How often, at most, one measure's changes should exceed their noise when nothing has moved."""
VANISHED = "groups that are no longer present"


@dataclass(frozen=True)
class Change:
    """One figure's change between two training runs, with its allowance for noise and its limit."""

    measure: str
    subject: str
    current: float | None
    new: float | None
    change: float
    noise: float
    limit: float | None

    @property
    def exceeded(self) -> bool:
        return self.limit is not None and bool(self.change > self.noise + self.limit)


@dataclass(frozen=True)
class Parameter:
    """A learned parameter: its value, each training subset's own, and its group size."""

    value: float
    own_values: Floats
    size: float


def row_change(current: int, new: int, most_lost: float, most_gained: float) -> Change:
    """Compare two runs' row counts, against limits on the share of rows lost or gained."""
    limit = current * (most_lost if new < current else most_gained)
    return Change("rows", EVERYONE, current, new, abs(new - current), 0, limit)


def rate_changes(
    current: WeightedSums, new: WeightedSums, names: Sequence[str], limit: float
) -> list[Change]:
    """Compare two runs' outcome rates by group. The limit holds at a rate of 1/2, and narrows as
    √(p(1 − p)) does: from 3% to 6% is a doubling, and from 50% to 53% is little."""
    changes = []
    for name, before, after, sizes in _by_group(current, new, names):
        scaled = limit * 2 * _spread((before + after) / 2)
        noise = _noise(before, after, sizes, len(names) + 1)
        changes.append(
            Change("outcome_rate", name, before, after, abs(after - before), noise, scaled)
        )
    return changes


def share_changes(
    current: WeightedSums, new: WeightedSums, names: Sequence[str], most_lost: float
) -> list[Change]:
    """Compare groups' shares of two runs' rows: a small one can vanish and barely move the mix."""
    changes = []
    others = VANISHED if current.shares[-1] else "groups that are new"
    lines = [*names, others], current.shares, new.shares, np.maximum(current.sizes, new.sizes)
    for name, before, after, size in zip(*lines, strict=True):
        if _can_be_shown(size):
            noise = _noise(before, after, (current.size, new.size), len(names) + 1)
            limit = most_lost * before if after < before else None
            changes.append(
                Change("group_share", name, before, after, abs(after - before), noise, limit)
            )
    return changes


def mix_changes(
    columns: Mapping[str, tuple[WeightedSums, WeightedSums]], limit: float
) -> list[Change]:
    """Compare each column's distribution in two runs, by total variation distance."""
    changes = []
    for name, (current, new) in columns.items():
        if current.size and new.size:
            distance = np.abs(new.shares - current.shares).sum() / 2
            pooled = np.average([current.shares, new.shares], 0, [current.size, new.size])
            scale = sqrt(1 / current.size + 1 / new.size)
            # Jensen bounds the distance's mean, and McDiarmid how far it strays from that.
            strays = sqrt(log(len(columns) / CHANCE) / 2)
            noise = scale * (np.sqrt(pooled * (1 - pooled)).sum() / 2 + strays)
            changes.append(Change("mix", name, None, None, distance, noise, limit))
    return changes


def psi_changes(
    measure: str, columns: Mapping[str, Coder | None], then: Scored, now: Scored
) -> list[Change]:
    """Each column's population stability index, Σ (now − then) ln(now / then), against the
    customary 0.25. A column with no coder is cut at its earlier deciles."""
    changes, sizes = [], np.array([(1 / side.person_rows).sum() for side in (then, now)])
    for name, coder in columns.items() if _can_be_shown(*sizes) else ():
        bins = coder or _deciles(name, numbers(then.people[name]))
        coded = ((bins.encode(s.people) + 1, s.weight / s.weight.mean()) for s in (then, now))
        rows = np.array([sums_by(code, weight, len(bins.names) + 1) for code, weight in coded])
        rows = rows[:, rows.any(axis=0)] + 0.5  # so that no bin is empty
        before, after = rows / rows.sum(axis=1, keepdims=True)
        index = (after - before) @ np.log(after / before)
        noise = chdtri(len(before), CHANCE / len(columns)) * (1 / sizes).sum()
        changes.append(Change(measure, name, None, None, index, noise, 0.25))
    return changes


def _deciles(column: str, values: Floats) -> Bands:
    """Bins that each end at a decile of these values, and one for missing values."""
    known = values[np.isfinite(values)]
    ends = np.quantile(known if len(known) else 0, np.arange(1, 10) / 10, method="inverted_cdf")
    return Bands(column, tuple(np.nextafter(np.unique(ends), np.inf).tolist()), missing=True)


def parameter_changes(
    current: Mapping[str, Parameter], new: Mapping[str, Parameter], limit: float
) -> list[Change]:
    """Compare two runs' learned parameters. The limit is absolute within ±1, relative beyond."""
    changes = []
    shared = [n for n in new if n in current and _can_be_shown(current[n].size, new[n].size)]
    for name in shared:
        pair = before, after = current[name], new[name]
        scale = max(1.0, abs(before.value))
        # A group too small to estimate has one fallback in every instantiation, and so no spread.
        noise = scale * _noise(0.5, 0.5, (before.size, after.size), len(shared))
        if (fewest := min(len(side.own_values) for side in pair)) > 1:
            error = sqrt(sum(side.own_values.var(ddof=1) / len(side.own_values) for side in pair))
            errors = float(stdtrit(2 * fewest - 2, 1 - CHANCE / 2 / len(shared)))
            noise = max(noise, errors * error)
        moved = abs(after.value - before.value)
        changes.append(
            Change("parameter", name, before.value, after.value, moved, noise, limit * scale)
        )
    return changes


def mean_score_changes(
    current: WeightedSums, new: WeightedSums, names: Sequence[str], limit: float
) -> list[Change]:
    """Compare one model's mean scores on two sets of people."""
    changes = []
    for name, before, after, sizes in _by_group(current, new, names):
        noise = _noise(before, after, sizes, len(names) + 1)
        changes.append(Change("mean_score", name, before, after, abs(after - before), noise, limit))
    return changes


def score_changes(
    scores: tuple[WeightedSums, WeightedSums],
    movement: WeightedSums,
    training: tuple[WeightedSums, WeightedSums],
    names: Sequence[str],
    limit: float,
) -> list[Change]:
    """Compare two models' scores on the same people, allowing for noise in their training rows."""
    if not movement.size:
        return []
    trained = {name: sizes for name, *_, sizes in _by_group(*training, names)}
    changes = []
    for name, before, after, (scored, _) in _by_group(*scores, names):
        if name in trained:
            sizes = (min(scored, trained[name][0]), min(scored, trained[name][1]))
            noise = _noise(before, after, sizes, len(names) + 1)
            changes.append(
                Change("mean_score", name, before, after, abs(after - before), noise, limit)
            )
    # No bound holds for every learner. A flexible one's error falls about as the cube root of its
    # rows, from the spread of the outcome.
    spread = _spread(float(scores[0].pooled().means[0] + scores[1].pooled().means[0]) / 2)
    noise = spread * sum(max(side.size, 1) ** (-1 / 3) for side in training)
    moved = float(movement.pooled().means[0])
    return [*changes, Change("score_movement", EVERYONE, None, None, moved, noise, limit)]


def _by_group(
    current: WeightedSums, new: WeightedSums, names: Sequence[str]
) -> Iterator[tuple[str, float, float, tuple[float, float]]]:
    """Yield two runs' means and effective sizes, for everyone and each group of ten or more."""
    apart = [name if name != EVERYONE else None for name in names]
    for before, after, labels in (
        (current.pooled(), new.pooled(), [EVERYONE]),
        (current, new, apart),
    ):
        lines = zip(labels, before.means, after.means, before.sizes, after.sizes, strict=False)
        for name, first, second, first_size, second_size in lines:
            if name and _can_be_shown(first_size, second_size):
                yield name, first, second, (first_size, second_size)


def _can_be_shown(*sizes: float) -> bool:
    """Whether every size is ten or more. An effective size is never above the number of people."""
    return min(sizes) >= FEWEST_SHOWN - 1e-9


def _noise(first: float, second: float, sizes: tuple[float, float], subjects: int) -> float:
    """How far apart two samples' shares can fall by chance, corrected for continuity."""
    pooled = float(np.average([first, second], weights=sizes))
    # A handful of rows beside many would otherwise borrow a spread that is far too small.
    spread = max(_spread(pooled), _spread((first + second) / 2))
    inverse = 1 / sizes[0] + 1 / sizes[1]
    return float(ndtri(1 - CHANCE / 2 / subjects)) * spread * sqrt(inverse) + inverse / 2


def _spread(rate: float) -> float:
    return sqrt(max(rate * (1 - rate), 0))
