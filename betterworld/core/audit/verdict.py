"""From intervals for cells and cohorts to the tolerances that a score meets and misses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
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
    noise: Floats
    """What chance adds to `most`, in a form that shrinks with the root of the rows."""

    @classmethod
    def of(cls, bias: Mapping[str, Floats], noise: Floats) -> "Errors":
        lower, upper = bias["lower"], bias["upper"]
        least, most = np.maximum(np.maximum(lower, -upper), 0), np.maximum(-lower, upper)
        return cls(least, most, np.maximum(noise, most - least))

    def grown(self, growth: float) -> "Errors":
        """With this many times the rows, if all that is beyond `least` is noise."""
        return replace(self, most=self.least + self.noise / np.sqrt(growth))

    def __getitem__(self, kept: Mask) -> "Errors":
        return Errors(self.least[kept], self.most[kept], self.noise[kept])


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

    def certified(self) -> Floats:
        """For each cohort, the α at which both definitions are shown to hold."""
        by_level = passing_alpha(self.owner, self.cells.most, self.share)
        return np.maximum(self.cohorts.most, by_level)

    def __getitem__(self, kept: Mask) -> "Evidence":
        cells = np.repeat(kept, np.diff(starts(self.owner), append=len(self.owner)))
        return Evidence(self.cohorts[kept], self.cells[cells], self.owner[cells], self.share[cells])

    def rows_needed(self, rows: int, alpha: float) -> int | None:
        """Rows that would certify α, rounded up to two digits; None if no number would."""

        def passes(doublings: float) -> bool:
            cohorts, cells = (errors.grown(2**doublings) for errors in (self.cohorts, self.cells))
            return bool(replace(self, cohorts=cohorts, cells=cells).certified().max() <= alpha)

        low, high = 0.0, float(_MOST_DOUBLINGS)
        if not rows or not passes(high):
            return None
        while high - low > 0.02:
            middle = (low + high) / 2
            low, high = (low, middle) if passes(middle) else (middle, high)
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
