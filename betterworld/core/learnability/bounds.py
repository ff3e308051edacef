"""Bound each cohort's corrected outcome rate from recorded outcomes, for a fixed correction τ.

A line above a person's curve is a learnable correction that is at least τ, so its mean on outcomes
bounds the rate from above whatever the world. The lowest such line is the tangent to the
curve's concave envelope at a good guess of the person's probability. A bad guess widens the bounds
and never breaks them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betterworld.core.arrays import Floats, Ints, ratio, sums_by
from betterworld.core.cohorts import Cohorts
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.learnability.curves import GRID, Curves
from betterworld.core.learnability.subjects import Rows

_PRIOR_ROWS = 20
_SCORE_BINS = 20
_GUESSES = 100
_STEEPEST = 4.0
_VARIANCES = (0.2, 0.02)
_HALVINGS = 30
_CHUNK = 2_000


@dataclass(frozen=True)
class Bound:
    """The cohort's better-world rate lies from `lower` to `upper`, as judged from `rows` rows."""

    cohort: str
    rows: int
    lower: float
    upper: float


def bounds(curves: Curves, recorded: Rows, cohorts: Cohorts, beta: float) -> list[Bound]:
    """Confidence bounds on each large enough cohort's corrected rate, jointly at 1 − `beta`."""
    codes, weight = cohorts.encode(recorded.people), recorded.weight / recorded.weight.max()
    guess = _guesses(curves, recorded, codes)
    above, top = _line_above(curves.values, curves.place, guess, recorded.outcome)
    below, bottom = _line_above(1 - curves.values, curves.place, guess, recorded.outcome)
    terms = [np.ones(len(weight)), weight, weight**2]
    for side in above / top, below / bottom:
        terms += [weight * side, weight**2 * side, (weight * side) ** 2]
    sums = np.zeros((len(terms), len(cohorts) + 1))
    for cohort in cohorts.memberships(codes):
        sums += [sums_by(cohort + 1, term, len(cohorts) + 1) for term in terms]
    present = np.flatnonzero(sums[0, 1:])
    rows, total, squares, *sides = sums[:, present + 1]

    surprise = np.log(2 * len(_VARIANCES) * len(present) / beta)
    spread = rows * np.mean(weight**2)
    upper = top * _largest_mean(total, squares, sides[:3], spread / top**2, surprise)
    lower = 1 - bottom * _largest_mean(total, squares, sides[3:], spread / bottom**2, surprise)
    least, most = curves.values.min(), curves.values.max()
    lower = np.floor(lower.clip(least, most) * 1e4) / 1e4
    upper = np.ceil(upper.clip(least, most) * 1e4) / 1e4
    return [
        Bound(cohorts.names[cohort], int(count), float(low), float(high))
        for cohort, count, low, high in zip(present, rows, lower, upper, strict=True)
        if count >= FEWEST_SHOWN
    ]


def _guesses(curves: Curves, recorded: Rows, codes: Ints) -> Floats:
    """Guess each person's probability from the outcomes of similar people in earlier rows.

    So no guess has seen its own outcome, and yet no row is spent on guessing.
    """
    lines = [curves.place] if len(curves.values) <= _GUESSES else []
    if recorded.score is not None:
        lines.append((recorded.score * _SCORE_BINS).astype(np.int64))
    outcome, cell = recorded.outcome, np.zeros(len(recorded.outcome), np.int64)
    guess = np.full(len(outcome), 0.5)
    for line in (cell, *lines, *codes[:8]):
        cell = np.unique(cell * (line.max() + 2) + line + 1, return_inverse=True)[1]
        order = np.argsort(cell, kind="stable")
        first = np.searchsorted(cell[order], cell[order])
        before = np.cumsum(outcome[order]) - outcome[order]
        earlier = np.arange(len(order)) - first
        guess[order] = (before - before[first] + _PRIOR_ROWS * guess[order]) / (
            earlier + _PRIOR_ROWS
        )
    return guess


def _line_above(
    curves: Floats, place: Ints, guess: Floats, outcome: Floats
) -> tuple[Floats, float]:
    """Evaluate at each outcome a line above that person's curve; also give a cap on all lines."""
    chord = curves[:, :1] + (curves[:, -1:] - curves[:, :1]) * GRID
    # A step may fall anywhere between two points of the grid, so each takes its neighbours' bend.
    bend = np.pad(curves - chord, ((0, 0), (1, 1)), "edge")
    padded = chord + np.maximum.reduce([bend[:, :-2], bend[:, 1:-1], bend[:, 2:]])
    level = np.minimum((guess * _GUESSES).astype(np.int64), _GUESSES - 1)
    pairs, pair = np.unique(place * _GUESSES + level, return_inverse=True)
    at = (pairs % _GUESSES + 0.5) / _GUESSES
    chunks = (slice(start, start + _CHUNK) for start in range(0, len(at), _CHUNK))
    lines = [tangents(padded[pairs[chunk] // _GUESSES], at[chunk], _STEEPEST) for chunk in chunks]
    intercept, slope = np.hstack(lines)
    most = max(1.0, float((intercept + np.maximum(slope, 0)).max()))
    return intercept[pair] + slope[pair] * outcome, most


def tangents(curves: Floats, at: Floats, steepest: float) -> Floats:
    """The intercept and slope of the line that stays above each curve and is lowest at p = `at`."""
    # A line that rests on the curve to the right of `at` is lowered there by making it steeper.
    angle, step = np.zeros(len(at)), np.arctan(steepest)
    for _ in range(_HALVINGS):
        step /= 2
        rests = GRID[(curves - np.tan(angle)[:, None] * GRID).argmax(axis=1)]
        angle += np.where(rests > at, step, -step)
    slope = np.tan(angle)
    return np.stack([(curves - slope[:, None] * GRID).max(axis=1), slope])


def _largest_mean(
    total: Floats, squares: Floats, sums: Sequence[Floats], spread: Floats, surprise: float
) -> Floats:
    """An upper confidence bound, from 0 to 1, on the mean of values z ≤ 1 with weights w ≤ 1.

    A bet b on each x = w (m − z) ≥ −1 multiplies a stake by 1 + bx ≥ exp(bx + (b + ln(1 − b))x²).
    If m is no more than the mean, the stake seldom reaches e^surprise (Markov's inequality), at
    any number of rows. Its logarithm is a quadratic in m, whose smaller root is the bound.
    """
    first, cross, second = sums
    best = np.ones_like(total)
    for variance in _VARIANCES:
        bet = np.minimum(1 / (1 + np.sqrt(spread * variance / (2 * surprise))), 0.8)
        cost = -(bet + np.log1p(-bet))
        half = bet * total / 2 + cost * cross
        constant = bet * first + cost * second + surprise
        room = half**2 - cost * squares * constant
        root = ratio(constant, half + np.sqrt(np.maximum(room, 0)), 1.0)
        best = np.minimum(best, np.where(room >= 0, root, 1))
    return best
