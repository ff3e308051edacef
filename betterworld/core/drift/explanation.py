"""Describe the simplest sets of people that explain the miscalibrated cohorts. It tests nothing."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints, Mask, ratio, sums_by
from betterworld.core.audit.conditions import Conditions
from betterworld.core.cohorts import Cohorts
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.holdout import Scored

_MOST_SETS = 3
_KEPT = 0.9
"""A set's squared z-score is multiplied by this for each condition, so that the simpler wins."""
_PRICE = 10.0
"""About what chance adds to the best squared z-score among the sets that are not shown off."""


def simplest_sets(
    rows: Scored, cohorts: Cohorts, off: list[int], offered: Sequence[Conditions], alpha: float
) -> Iterator[tuple[str, Mask, str]]:
    """Yield up to three sets that explain miscalibration: name, row mask, and a cohort explained.

    It takes the candidate with the largest z-score, narrows it by another if that raises it, and
    widens it if the people around it err too. Rows that weigh nothing play no part.
    """
    sets = _Candidates(rows.people, cohorts, offered)
    excess = rows.weight * (rows.score - rows.better_label)
    variance = rows.person_rows * rows.weight**2 * np.maximum(rows.score * (1 - rows.score), 0.005)
    people = (rows.weight > 0) / rows.person_rows
    terms = np.stack([excess, variance, rows.weight, people, excess * sets.in_cohorts(off)])
    price = _PRICE * ~np.isin(np.arange(len(sets.names)), off)
    whole = np.abs(sets.totals(terms)[0, off])
    for _ in range(_MOST_SETS):
        worth = _worth(sums := sets.totals(terms), alpha) * _KEPT**sets.depth
        # A cohort is accounted for once the rest of it is within α, or has under half its error.
        if not (left := worth[off] * (np.abs(sums[0, off]) >= whole / 2)).any():
            return
        chosen = [best := int((worth - price).argmax())]
        inside = sets.totals(terms * sets.members(chosen))
        narrower = _worth(inside, alpha) * _KEPT ** (sets.depth + sets.depth[best])
        if narrower.max() - _PRICE > worth[best]:
            chosen.append(int(narrower.argmax()))
        inside = sets.totals(terms * sets.members(chosen))
        more, spread, weight, *_ = sums - inside
        beyond = ratio(np.sign(inside[0, 0]) * more - alpha * weight, np.sqrt(spread.clip(1e-9)))
        beyond *= (inside[2] > 0.99 * inside[2, 0]) & (sets.depth <= sets.depth[chosen].sum())
        # In standard errors. A narrowing must show that those whom it leaves out are within α.
        beyond[best] += 3 * (len(chosen) > 1)
        if beyond.max() > 2:
            chosen = [int((beyond * _KEPT**sets.depth).argmax())]
        name = " & ".join(sets.names[place] for place in chosen)
        yield name, sets.members(chosen), sets.names[off[left.argmax()]]
        terms = terms * ~sets.members(chosen)


class _Candidates:
    """The sets of people that may explain miscalibration: cohorts, then one-column filters."""

    def __init__(self, people: pl.DataFrame, cohorts: Cohorts, offered: Sequence[Conditions]):
        self.cohorts, self.codes = cohorts, cohorts.encode(people)
        self.columns = [(each.meets, each.encode(people).astype(np.int64)) for each in offered]
        self.conditions = [(line, code) for meets, code in self.columns for line in meets]
        self.names = [*cohorts.names, *(name for each in offered for name in each.names)]
        self.depth = np.array([0, *(name.count(" & ") + 1 for name in self.names[1:])])

    def in_cohorts(self, numbers: list[int]) -> Mask:
        """The rows in any of these cohorts."""
        families = self.cohorts.memberships(self.codes)
        return np.asarray(sum(np.isin(family, numbers) for family in families), np.bool_)

    def members(self, places: list[int]) -> Mask:
        """A mask of the rows in the intersection of the candidate sets with these indices."""
        inside = self.in_cohorts([0])
        for place in places:
            if place < len(self.cohorts):
                inside &= self.in_cohorts([place])
            else:
                meets, code = self.conditions[place - len(self.cohorts)]
                inside &= meets[code]
        return inside

    def totals(self, terms: Floats) -> Floats:
        """Sum each line of per-row `terms` over the members of each candidate set of people."""

        def by(keys: Ints, size: int) -> Floats:
            return np.array([sums_by(keys + 1, term, size + 1)[1:] for term in terms])

        listed = sum(by(f, len(self.cohorts)) for f in self.cohorts.memberships(self.codes))
        return np.hstack([listed, *(by(code, m.shape[1]) @ m.T for m, code in self.columns)])


def _worth(sums: Floats, alpha: float) -> Floats:
    """Each set's squared z-score if it errs by over α, partly in miscalibrated cohorts; else 0."""
    excess, variance, weight, people, in_off = sums
    errs = (np.abs(excess) > alpha * weight) & (in_off * excess > 0.1 * excess**2)
    return np.where(errs & (people >= FEWEST_SHOWN), ratio(excess**2, variance), 0)
