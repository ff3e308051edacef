"""Terms: the cohorts that a model adjusts, each as required values of encoded cohort columns."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy  # which imports scipy.sparse only when that is first used

from betterworld.core.arrays import Ints
from betterworld.core.cohorts import EVERYONE, Cohorts

Term = tuple[tuple[int, int], ...]
"""Pairs of a line of `Cohorts.encode` and the code required on it. No pairs means everyone."""
Family = tuple[int, ...]


class TermIndex:
    """A reusable index of which cohorts each combination of cohort column values belongs to."""

    def __init__(self, terms: Sequence[Term]) -> None:
        by_family: dict[Family, list[int]] = {}
        for place, term in enumerate(terms):
            by_family.setdefault(family_of(term), []).append(place)
        self._families = []
        for family, members in by_family.items():
            codes = np.array([[code for _, code in terms[m]] for m in members], np.int64)
            # Each line has room for UNSEEN, and for one code that stands for all larger ones.
            beyond = codes.max(axis=0) + 1
            strides = np.cumprod([1, *(beyond + 2)])[:-1]
            order = np.argsort(keys := codes @ strides, kind="stable")
            places = np.array([-1, *np.take(members, order)])
            keys = np.array([np.iinfo(np.int64).min, *keys[order]])
            self._families.append((list(family), beyond[:, None], strides, keys, places))

    def locate(self, atoms: Ints) -> Iterator[Ints]:
        """For each set of columns, yield the cohort index of each value combination, or -1."""
        for lines, beyond, strides, keys, places in self._families:
            key = strides @ np.minimum(atoms[lines], beyond)
            found = keys.searchsorted(key, "right") - 1
            yield np.where(keys[found] == key, places[found], -1)


def membership(terms: Sequence[Term], atoms: Ints) -> "scipy.sparse.csr_array":
    """A sparse 0/1 matrix of which combinations of cohort values (rows) are in which cohorts."""
    lines = [line.astype(np.int32) for line in TermIndex(terms).locate(atoms)]
    found = np.array(lines, np.int32).reshape(len(lines), atoms.shape[1]).T
    inside = found >= 0
    starts = np.pad(np.cumsum(inside.sum(axis=1), dtype=np.int32), (1, 0))
    return scipy.sparse.csr_array(
        (np.ones(starts[-1]), found[inside], starts), (len(found), len(terms))
    )


def family_of(term: Term) -> Family:
    return tuple(line for line, _ in term)


def name_of(term: Term, cohorts: Cohorts) -> str:
    names = [*(coder.names for coder in cohorts.coders), *((name,) for name in cohorts.named)]
    return " & ".join(names[line][code] for line, code in term) or EVERYONE
