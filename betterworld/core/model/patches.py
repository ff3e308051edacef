"""Patches: the score shifts that the multicalibration loop found, applied in order when scoring."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.cohorts import Levels
from betterworld.core.model.predictor import logit
from betterworld.core.model.terms import Term


@dataclass(frozen=True)
class Patch:
    """One multicalibration step: a logit shift for a cohort's members in a range of score bins."""

    term: Term
    first_level: int
    last_level: int
    shift: float
    keeps_order: bool = False
    """Whether the members whom the shifted ones would overtake are carried along with them."""

    def apply(self, score: Floats, inside: Mask, levels: Levels) -> Floats:
        if not len(rows := np.flatnonzero(inside)):
            return score
        level = levels.index(score[rows])
        reached, within = level >= self.first_level, level <= self.last_level
        patched = score.copy()
        if self.keeps_order:
            rows = rows[reached if self.shift > 0 else within]
            ends = self.first_level / levels.count, (self.last_level + 1) / levels.count
            shifted = expit(logit(score[rows].clip(*ends)) + self.shift)
            patched[rows] = (np.maximum if self.shift > 0 else np.minimum)(score[rows], shifted)
        else:
            rows = rows[reached & within]
            patched[rows] = expit(logit(score[rows]) + self.shift)
        return patched


def replay(
    patches: Sequence[Patch], score: Floats, atoms: Ints, atom: Ints, levels: Levels
) -> Iterator[Floats]:
    """Apply multicalibration patches in order, and yield the scores after each."""
    for patch in patches:
        score = patch.apply(score, members_of(patch.term, atoms)[atom], levels)
        yield score


def members_of(term: Term, atoms: Ints) -> Mask:
    inside = np.ones(atoms.shape[1], np.bool_)
    for line, code in term:
        inside &= atoms[line] == code
    return inside
