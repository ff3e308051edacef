"""Measure how correlated one person's rows are, on a sample of people with all their rows.

The audit's sums take the worst case, in which they move together wholly, and the certificate rests
on that. Flags and intervals discount it to the variance of each person's totals.
"""

from dataclasses import dataclass

import numpy as np

from betterworld.core.arrays import Floats, Ints, ratio
from betterworld.core.audit.sums import HEAVIEST, Sums
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.holdout import Scored

_FEW_PEOPLE_COST = 4
"""A variance that is measured on n people grows by this over n − 1, much as Student's t does."""


@dataclass(frozen=True)
class Dependence:
    """Measures the correlation within people's rows, by cohort, to narrow an audit's intervals."""

    sample: Scored
    cohorts: Cohorts

    def discounted(self, sums: Sums, levels: Levels, world: str) -> Sums:
        """Scale down the worst-case variances in `sums` to the measured cluster-robust ones."""
        sample, cohorts = self.sample, self.cohorts
        rows = Clusters(sample.person, sample.person_rows, sample.weight)
        residual, level = sample.label(world) - sample.score, levels.index(sample.score)
        families = cohorts.memberships(cohorts.encode(sample.people))
        found = Sums.stacked([rows.discounts(c * levels.count + level, residual) for c in families])
        spread, reach = (discount_at(found, name, sums.keys) for name in ("variance", "reach"))
        scaled = {name: sums[name] * spread for name in ("variance", f"{world}_squares")}
        return Sums(sums.keys, sums.columns | scaled | {HEAVIEST: sums[HEAVIEST] * reach})


@dataclass(frozen=True)
class Clusters:
    """Rows that are clustered by person, as for a cluster-robust standard error."""

    person: Ints
    person_rows: Floats
    weight: Floats

    def discounts(self, keys: Ints, residual: Floats) -> Sums:
        """By key, factors that cut the worst-case `variance` and largest person's weight (`reach`).

        A person's rows never count for more than independent ones would.
        """
        weight, repeats, width = self.weight, self.person_rows, self.person.max(initial=0) + 1
        error = weight * residual
        totals = Sums.of(keys * width + self.person, {"weight": weight, "error": error})
        squares = Sums.of(totals.keys // width, {n: v**2 for n, v in totals.columns.items()})
        terms = {"weight": weight, "alone": error**2, "worst": repeats * error**2, HEAVIEST: weight}
        rows = Sums.of(keys, terms)
        people = rows["weight"] ** 2 / squares["weight"]
        doubt = 1 + _FEW_PEOPLE_COST / np.maximum(people - 1, 1e-9)
        variance = np.maximum(squares["error"], rows["alone"]) * doubt
        heaviest = Sums.of(keys, {HEAVIEST: repeats * weight})[HEAVIEST]
        reach = ratio(variance, rows["alone"], np.inf) * rows[HEAVIEST] / heaviest
        found = {"variance": ratio(variance, rows["worst"]), "reach": reach}
        return Sums(rows.keys, {name: np.minimum(share, 1) for name, share in found.items()})


def discount_at(discounts: Sums, name: str, keys: Ints) -> Floats:
    """Look up one column of variance multipliers by key, giving 1 where none was measured."""
    found = np.ones(len(keys))
    found[np.isin(keys, discounts.keys)] = discounts[name][np.isin(discounts.keys, keys)]
    return found
