"""Cohort effects on the logit: one curve for everyone, and a shift and a slope for each cohort."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betterworld.core.arrays import Floats, Ints
from betterworld.core.model.terms import Term, TermIndex


@dataclass(frozen=True)
class Effects:
    """Cohort adjustments to a logit. With u = (logit − centre) / spread, everyone's moves by

        curve[0] + curve[1] u + Σ curve[2 + k] max(u − knots[k], 0)

    and then by shift + slope · u for each term whose cohort the person is in.
    """

    centre: float
    spread: float
    knots: tuple[float, ...]
    curve: tuple[float, ...]
    terms: tuple[Term, ...]
    shifts: tuple[float, ...]
    slopes: tuple[float, ...]

    def apply(self, logit: Floats, atoms: Ints, atom: Ints) -> Floats:
        index, shifts, slopes = self._prepared
        shift, slope = np.zeros((2, atoms.shape[1]))
        for place in index.locate(atoms):
            shift += shifts[place]
            slope += slopes[place]
        u = (logit - self.centre) / self.spread
        for_everyone = self.curve[0] + self.curve[1] * u
        for knot, bend in zip(self.knots, self.curve[2:], strict=True):
            for_everyone += bend * np.maximum(u - knot, 0)
        return np.asarray(logit + for_everyone + shift[atom] + slope[atom] * u)

    @cached_property
    def _prepared(self) -> tuple[TermIndex, Floats, Floats]:
        """The terms' index, and their shifts and slopes with a last 0 for those in no cohort."""
        return TermIndex(self.terms), np.array([*self.shifts, 0]), np.array([*self.slopes, 0])
