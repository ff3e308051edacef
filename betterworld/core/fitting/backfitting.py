"""Backfit logit shifts for more cohorts than one joint regression can hold.

Each family (the disjoint cohorts of one set of columns) takes one closed-form step, in one pass.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from betterworld.core.arrays import Floats, distinct, sums_by
from betterworld.core.columns.coders import UNSEEN
from betterworld.core.fitting.cells import Cells
from betterworld.core.fitting.shrinkage import random_effects
from betterworld.core.model.terms import Family, Term

_SWEEPS = 5
_LARGEST_STEP = 2.0


def backfit(
    among: Sequence[Family], cells: Cells, logit: Floats
) -> tuple[dict[Term, float], Floats]:
    """Fit shrunk cohort shifts on top of `logit`; also sum them for each combination of cohorts."""
    weight, label, moved = cells.evidence, cells.label, np.zeros(cells.atoms.shape[1])
    shifts: dict[Family, Floats] = {}
    # The price of a family's evidence rises with the number of families tried.
    enough = 1 + np.log(max(len(among), 1))
    for _ in range(_SWEEPS if among else 0):
        p = expit(logit + moved[cells.atom])
        residual = cells.by_atom(weight * (label - p))
        curvature = cells.by_atom(weight * p * (1 - p))
        for family in among:
            values, place = distinct(cells.atoms[list(family)])
            known = (values != UNSEEN).all(axis=0)
            old = shifts.pop(family, np.zeros(len(known)))
            precision = sums_by(place, curvature, len(known)) * known
            pull = sums_by(place, residual, len(known)) * known + precision * old
            evidence, goal = random_effects(pull, precision)
            new = np.zeros(len(known))
            if evidence > enough:
                new = shifts[family] = old + (goal - old).clip(-_LARGEST_STEP, _LARGEST_STEP)
            change = (new - old)[place]
            moved += change
            residual -= curvature * change
        if not shifts:
            break
    found: dict[Term, float] = {}
    for family, amounts in shifts.items():
        each = distinct(cells.atoms[list(family)])[0].T.tolist()
        terms = (tuple(zip(family, codes, strict=True)) for codes in each)
        found.update(zip(terms, amounts.tolist(), strict=True))
    return found, moved
