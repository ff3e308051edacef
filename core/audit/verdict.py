"""From intervals for cells and cohorts to the tolerances that a score meets and misses."""

from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.audit.sums import running, starts

_MOST_DOUBLINGS = 30


@dataclass(frozen=True)
class Errors:
    """The least and the most that each set's absolute bias can be."""

    least: Floats
    most: Floats

    @classmethod
    def between(cls, lower: Floats, upper: Floats) -> "Errors":
        return cls(np.maximum(np.maximum(lower, -upper), 0), np.maximum(-lower, upper))

    def most_after(self, growth: float) -> Floats:
        """`most` with this many times the rows, if all that is beyond `least` is noise."""
        return np.asarray(self.least + (self.most - self.least) / np.sqrt(growth))


@dataclass(frozen=True)
class Evidence:
    """One world's errors. `owner` is each cell's cohort, and `share` its share of that cohort."""

    cohorts: Errors
    cells: Errors
    owner: Ints
    share: Floats

    def refuted(self) -> Floats:
        """For each cohort, the α below which Definition 2 or 3 is shown not to hold."""
        by_level = passing_alpha(self.owner, self.cells.least, self.share)
        return np.maximum(self.cohorts.least, by_level)

    def certified(self, growth: float = 1) -> Floats:
        """For each cohort, the α at which both definitions are shown to hold."""
        by_level = passing_alpha(self.owner, self.cells.most_after(growth), self.share)
        return np.maximum(self.cohorts.most_after(growth), by_level)

    def of(self, kept: Mask) -> "Evidence":
        cells = np.repeat(kept, np.diff(starts(self.owner), append=len(self.owner)))
        return Evidence(
            Errors(self.cohorts.least[kept], self.cohorts.most[kept]),
            Errors(self.cells.least[cells], self.cells.most[cells]),
            self.owner[cells],
            self.share[cells],
        )

    def rows_needed(self, rows: int, alpha: float) -> int | None:
        """Rows that would certify α, rounded up to two digits; None if no number would."""
        low, high = 0.0, float(_MOST_DOUBLINGS)
        if not rows or self.certified(2**high).max() > alpha:
            return None
        while high - low > 0.02:
            middle = (low + high) / 2
            low, high = (
                (low, middle) if self.certified(2**middle).max() <= alpha else (middle, high)
            )
        unit: int = 10 ** max(floor(log10(rows * 2**high)) - 1, 0)
        return ceil(rows * 2**high / unit) * unit


def verdict(refuted: float, certified: float, alpha: float) -> str:
    if refuted > alpha:
        return "fail"
    return "pass" if certified <= alpha else "inconclusive"


def passing_alpha(owner: Ints, error: Floats, share: Floats) -> Floats:
    """For each cohort, the least α such that cells off by more than α hold at most α of it."""
    order = np.lexsort((-error, owner))
    excused = running(owner, share[order])
    return np.maximum.reduceat(np.minimum(error[order], excused), starts(owner))
