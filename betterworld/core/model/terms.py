"""The cohorts that a model adjusts, each a set of conditions on the cohort codes."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from betterworld.core.arrays import Ints, distinct
from betterworld.core.cohorts import EVERYONE, Cohorts

Term = tuple[tuple[int, int], ...]
"""Pairs of a line of `Cohorts.encode` and the code required on it. No pairs means everyone."""
Family = tuple[int, ...]


def located(terms: Sequence[Term], atoms: Ints) -> Iterator[Ints]:
    """For each family among the terms, the place in `terms` of each atom's cohort, or -1."""
    by_family: dict[Family, list[int]] = {}
    for column, term in enumerate(terms):
        by_family.setdefault(family_of(term), []).append(column)
    for family, members in by_family.items():
        wanted = np.array([[code for _, code in terms[m]] for m in members], np.int64).T
        values, place = distinct(np.hstack([wanted, atoms[list(family)]]))
        column_of = np.full(values.shape[1], -1)
        column_of[place[: len(members)]] = members
        yield column_of[place[len(members) :]]


def membership(terms: Sequence[Term], atoms: Ints) -> sparse.csr_array:
    """A row for each atom and a column for each term, with 1 where the atom is in the cohort."""
    found = np.array([line.astype(np.int32) for line in located(terms, atoms)], np.int32)
    found = (
        found.reshape(-1, atoms.shape[1]).T
        if found.size
        else np.zeros((atoms.shape[1], 0), np.int32)
    )
    inside = found >= 0
    starts = np.pad(np.cumsum(inside.sum(axis=1), dtype=np.int32), (1, 0))
    return sparse.csr_array((np.ones(starts[-1]), found[inside], starts), (len(found), len(terms)))


def family_of(term: Term) -> Family:
    return tuple(line for line, _ in term)


def name_of(term: Term, cohorts: Cohorts) -> str:
    names = [*(coder.names for coder in cohorts.coders), *((name,) for name in cohorts.named)]
    return " & ".join(names[line][code] for line, code in term) or EVERYONE
