"""Explain each row's score as a sum of a base score, the correction and cohort adjustments."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from betterworld.core.arrays import Floats, Ints, distinct
from betterworld.core.model import Model
from betterworld.core.model.anchored import PredictedShifts
from betterworld.core.model.patches import replay
from betterworld.core.model.predictor import GivenScore
from betterworld.core.model.reasons import Reasons, reasons, shared_out
from betterworld.core.model.terms import membership, name_of
from betterworld.core.model.typical import filled


@dataclass(frozen=True)
class Explanation:
    """Each row's better-world score, split into base score + correction + cohort `moves`."""

    base: Floats
    reasons: Reasons
    correction: Floats
    moves: pl.DataFrame
    """`row`, `cohort` and `moved`: once for each cohort that moved the row, largest first."""
    correction_reasons: Reasons | None
    """The correction by feature, if it is built from a prediction of the group."""


def explain(model: Model, people: pl.DataFrame) -> Explanation:
    """Split each row's better-world score into its base, the correction, and each cohort's move.

    Cohort effects add on the logit, so each is given its share of the step that they make
    together, from the base score to the real-world score. Patches move the score one by one.
    """
    people = filled(people, model.typical)
    atoms, atom = distinct(model.cohorts.encode(people))
    unpatched, effects = model.before_patches(people, atoms, atom), model.real.effects
    start, added = model.real.base.logits(people)
    base = bare = expit(model.real.start_weight * start + added)
    if isinstance(model.real.base, GivenScore):
        base = model.real.base.probability(people)

    u, total = (start - effects.centre) / effects.spread, effects.apply(start, atoms, atom) - start
    slope = model.real.start_weight * base * (1 - base)
    scale = np.divide(unpatched.real - bare, total, out=slope, where=abs(total) > 1e-9)
    # Everyone comes first, and gets whatever part of the step no other cohort has.
    terms = list(dict.fromkeys([(), *effects.terms, *(patch.term for patch in model.patches)]))
    number = {term: place for place, term in enumerate(terms)}
    row, effect = membership(effects.terms, atoms)[atom].nonzero()
    shift, slope = np.take(effects.shifts, effect), np.take(effects.slopes, effect)
    moved = scale[row] * (shift + slope * u[row])
    found: list[tuple[Ints, Ints | int, Floats]] = [
        (np.arange(len(base)), 0, unpatched.real - base - np.bincount(row, moved, len(base))),
        (row.astype(np.int64), effect.astype(np.int64) + 1, moved),
    ]
    before = unpatched.better
    replayed = replay(model.patches, before, atoms, atom, model.levels)
    for patch, after in zip(model.patches, replayed, strict=True):
        changed = np.flatnonzero(after != before)
        found.append((changed, number[patch.term], (after - before)[changed]))
        before = after

    keys = np.concatenate([rows * len(terms) + term for rows, term, _ in found])
    keys, place = np.unique(keys, return_inverse=True)
    sums = np.bincount(place, np.concatenate([values for _, _, values in found]), len(keys))
    order = np.lexsort((-np.abs(sums), keys // len(terms)))
    names = pl.Series([name_of(term, model.cohorts) for term in terms])
    moves = {
        "row": keys[order] // len(terms),
        "cohort": names.gather(keys[order] % len(terms)),
        "moved": sums[order].astype(np.float64),
    }
    correction, by_feature = unpatched.better - unpatched.real, None
    if isinstance(model.correction, PredictedShifts):
        by_feature = _by_feature(model.correction, people, correction)
    of_base = reasons(model.real, people, base)
    return Explanation(base, of_base, correction, pl.DataFrame(moves), by_feature)


def _by_feature(stored: PredictedShifts, people: pl.DataFrame, correction: Floats) -> Reasons:
    """Attribute a correction to features, through their effects on predicted group membership."""
    (typical, *shifts), chances = stored.shifts, stored.predictor.predict(people).T[1:]
    moved = np.zeros((people.height, len(stored.columns)))
    for score, chance, shift in zip(stored.learners, chances, shifts, strict=True):
        split, step = shared_out(score, people, chance), shift - stored.shifts[0]
        typical, moved = typical + step * split.typical, moved + step * split.moved
    # Near 0 or 1 only part of a shift is applied. The features share the rest by their sizes.
    size = np.abs(moved) + 1e-12
    moved += size * ((correction - typical - moved.sum(axis=1)) / size.sum(axis=1))[:, None]
    return Reasons(typical, stored.columns, moved)
