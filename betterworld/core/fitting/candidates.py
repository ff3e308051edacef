"""List the cohorts (subgroups of people) whose scores the fit may adjust."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np

from betterworld.core.arrays import Floats, Ints, distinct, sums_by
from betterworld.core.cohorts import Cohorts
from betterworld.core.columns.coders import UNSEEN
from betterworld.core.model.terms import Family, Term


def families(cohorts: Cohorts, depth: int) -> list[Family]:
    """Every combination of `depth` cohort columns, as indices; at depth 1, named cohorts too."""
    lines = len(cohorts.coders) + (len(cohorts.named) if depth == 1 else 0)
    return list(combinations(range(lines), depth))


def heaviest(
    among: Iterable[Family], atoms: Ints, weight: Floats, least: float, most: int
) -> list[Term]:
    """Up to `most` cohorts of these column sets with total weight ≥ `least`, largest first."""
    found: list[tuple[float, Term]] = []
    for family in among:
        values, place = distinct(atoms[list(family)])
        mass = sums_by(place, weight, values.shape[1])
        enough = np.flatnonzero((mass >= least) & (values != UNSEEN).all(axis=0))
        for kept in enough[np.argsort(-mass[enough], kind="stable")[:most]]:
            found.append((-mass[kept], tuple(zip(family, values[:, kept].tolist(), strict=True))))
    return [term for _, term in sorted(found)[:most]]
