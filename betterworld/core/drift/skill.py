"""Skill: how well a score predicts recorded outcomes, and how far that differs between two runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from math import sqrt

import numpy as np
from scipy.special import stdtrit

from betterworld.core.arrays import Floats, Ints, sums_by
from betterworld.core.cohorts import EVERYONE
from betterworld.core.drift.changes import CHANCE, Change

FEWEST_OF_EACH = 10
"""A group is measured only if it has this many people, in effect, with each outcome."""
LOSS_PER_AUC = 2.0
"""Between AUCs of 0.75 and 0.9, relative log loss moves about twice as far as the AUC does."""
_NEAREST = 1e-6


@dataclass(frozen=True)
class Predictions:
    """Out-of-sample scores, with each row's recorded outcome, weight, person and group."""

    person: Ints
    group: Ints
    weight: Floats
    outcome: Floats
    score: Floats

    @classmethod
    def concat(cls, batches: Sequence["Predictions"]) -> "Predictions":
        return cls(*(np.concatenate([getattr(b, f.name) for b in batches]) for f in fields(cls)))

    def take(self, rows: Ints) -> "Predictions":
        return Predictions(*(getattr(self, field.name)[rows] for field in fields(self)))


@dataclass(frozen=True)
class Measured:
    """A statistic, its sampling variance, and the effective count of its rarer outcome."""

    value: float
    variance: float
    events: float


def auc(rows: Predictions) -> tuple[float, Floats]:
    """The AUC, with ties counted as half, and each row's influence on it (DeLong et al., 1988)."""
    values, rank = np.unique(rows.score, return_inverse=True)
    good, bad = (rows.weight * y / (rows.weight @ y) for y in (rows.outcome, 1 - rows.outcome))
    goods, bads = (sums_by(rank, side, len(values)) for side in (good, bad))
    bads_below = (np.cumsum(bads) - bads / 2)[rank]
    goods_above = (1 - np.cumsum(goods) + goods / 2)[rank]
    area = float(np.sum(good * bads_below))
    return area, good * (bads_below - area) + bad * (goods_above - area)


def relative_log_loss(rows: Predictions) -> tuple[float, Floats]:
    """Log loss over that of giving everyone the average rate, and each row's influence on it.

    Plain log loss would move with the outcome rate, which has a limit of its own.
    """
    score = np.clip(rows.score, _NEAREST, 1 - _NEAREST)
    rate = np.average(rows.outcome, weights=rows.weight)
    loss, flat = (-rows.weight * np.log(np.where(rows.outcome, p, 1 - p)) for p in (score, rate))
    relative = float(loss.sum() / flat.sum())
    return relative, (loss - relative * flat) / flat.sum()


_STATISTICS = {"auc": auc, "log_loss": relative_log_loss, "existing_auc": auc}


def measured(measure: str, rows: Predictions, names: Sequence[str]) -> dict[str, Measured]:
    """The AUC or relative log loss with its variance, for everyone and each large enough group."""
    found = {}
    for name, members in _subjects(rows, names):
        _, person = np.unique(members.person, return_inverse=True)
        sides = (np.bincount(person, members.weight * (members.outcome == y)) for y in (0, 1))
        events = min(side.sum() ** 2 / np.sum(side**2) if side.any() else 0 for side in sides)
        # With few of either outcome the noise is wide, but the whole table is still compared.
        if events >= (2 if name == EVERYONE else FEWEST_OF_EACH):
            value, influence = _STATISTICS[measure](members)
            # One person's rows may err together, so they count as one draw.
            variance = float(np.sum(np.bincount(person, influence) ** 2))
            found[name] = Measured(value, variance, float(events))
    return found


def skill_changes(
    measure: str, earlier: Mapping[str, Measured], new: Mapping[str, Measured], auc_limit: float
) -> list[Change]:
    """Compare two runs' AUC or log loss by group. The whole table gets half of the false-alarm
    rate, so that many small groups cannot hide a change in the whole."""
    limit = auc_limit * (LOSS_PER_AUC if measure == "log_loss" else 1)
    shared = [name for name in new if name in earlier]
    changes = []
    for name in shared:
        before, after = earlier[name], new[name]
        chance = CHANCE / 2 / (1 if name == EVERYONE else len(shared))
        errors = float(stdtrit(min(before.events, after.events) - 1, 1 - chance / 2))
        noise = errors * sqrt(before.variance + after.variance)
        moved = abs(after.value - before.value)
        changes.append(Change(measure, name, before.value, after.value, moved, noise, limit))
    return changes


def improved(change: Change) -> bool:
    """Whether the change is a rise in AUC or a fall in log loss from the current run to the new."""
    if change.measure not in _STATISTICS or change.current is None or change.new is None:
        return False
    return (change.new > change.current) != (change.measure == "log_loss")


def _subjects(rows: Predictions, names: Sequence[str]) -> Iterator[tuple[str, Predictions]]:
    yield EVERYONE, rows
    order = np.argsort(rows.group, kind="stable")
    bounds = np.searchsorted(rows.group[order], np.arange(len(names) + 1))
    for name, start, stop in zip(names, bounds, bounds[1:], strict=False):
        if name != EVERYONE and stop - start >= 2 * FEWEST_OF_EACH:
            yield name, rows.take(order[start:stop])
