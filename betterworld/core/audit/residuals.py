"""Residual sums by cell (one cohort's score bin), and the inequality behind pooled error bounds.

For x ≥ −c and a bet 0 ≤ λ < 1/c, exp(λx − ψ(λc) x²/c²) ≤ 1 + λx, where ψ(b) = −b − ln(1 − b)
(Fan, Grama and Liu, 2015). Multiply over independent people and apply Markov's inequality: except
with chance e^−L, the true total of λx is at least the observed total, less the ψ terms, less L.

Each row may have a bet of its own, and so may a person's several rows, by Jensen's inequality.
A bet may depend on scores, weights and the truth, but never on labels. Where weights depend on
outcomes, it is tuned to the weights that a row would have with either.
"""

from dataclasses import dataclass, fields

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask, ratio
from betterworld.core.audit.intervals import BOLDEST_BET, label_totals, penalty, weight_error
from betterworld.core.audit.sums import HEAVIEST, SWING, Sums, starts
from betterworld.core.cohorts import Levels


@dataclass(frozen=True)
class Residuals:
    """Sums of label less score, with an entry per cell (a cohort's score bin), in cohort order.

    `excess` and `reach` have a row for each way to err: first for a score that is too low, and
    then for one that is too high.
    """

    cohort: Ints
    """The number of the cell's cohort. Numbers ascend, and may skip."""
    weight: Floats
    mean_score: Floats
    variance: Floats
    """Of the cell's total label, as the scores predict it."""
    squares: Floats
    excess: Floats
    """The total error that way, at its most over the correction's own error."""
    shared: Floats
    """What `excess` loses if the label that many rows share is at the other end of its range."""
    reach: Floats
    """The most that one person can err that way."""
    swing: Floats
    """The sum of squared changes in weight, were the outcomes otherwise."""

    @classmethod
    def of(cls, cells: Sums, levels: Levels, world: str) -> "Residuals":
        """Build from sums by cohort and score bin, for the real or the better world's labels."""
        cohort, level = np.divmod(cells.keys, levels.count)
        lowest, highest = label_totals(cells, world)
        return cls(
            cohort,
            cells["weight"],
            cells.mean("score"),
            cells.columns.get(f"{world}_variance", cells["variance"]),
            cells[f"{world}_squares"],
            np.stack([highest - cells["score"], cells["score"] - lowest]),
            cells.columns.get(f"{world}_shared", np.zeros(len(cells))),
            np.stack([levels.count - level, level + 1]) / levels.count * cells[HEAVIEST],
            cells.columns.get(SWING, np.zeros(len(cells))),
        )

    def __getitem__(self, kept: Mask) -> "Residuals":
        return Residuals(*(getattr(self, field.name)[..., kept] for field in fields(self)))

    @property
    def sizes(self) -> Ints:
        """How many non-empty score bins each cohort has."""
        return np.diff(starts(self.cohort), append=len(self.cohort))

    @property
    def share(self) -> Floats:
        """Each score bin's share of its cohort's weight."""
        return np.minimum(self.weight / np.repeat(self.total(self.weight), self.sizes), 1)

    def share_range(self, surprise: float) -> tuple[Floats, Floats]:
        """Bounds on each score bin's share of its cohort, where weights depend on outcomes."""
        error = weight_error(self.swing, surprise)
        least, most = (np.repeat(end, self.sizes) for end in self.weight_range(surprise))
        low, high = (self.weight - error) / most, ratio(self.weight + error, least, 1.0)
        return low.clip(0, 1), high.clip(0, 1)

    def weight_range(self, surprise: float | Floats) -> tuple[Floats, Floats]:
        """Confidence bounds on each cohort's expected weight, where weights depend on outcomes."""
        weight, error = self.total(self.weight), weight_error(self.total(self.swing), surprise)
        return weight - error, weight + error

    def total(self, values: Floats | Mask) -> Floats:
        """Add up values, one for each score bin of each cohort, into a total for each cohort."""
        return np.add.reduceat(values, starts(self.cohort), dtype=np.float64)

    def cohort_bet(self, surprise: float | Floats) -> Floats:
        """Each cohort's λ for the Bernstein bound: the tightest one if the scores are right."""
        reach = np.maximum.reduceat(self.reach.max(axis=0), starts(self.cohort))
        best = 1 / (reach + np.sqrt(self.total(self.variance) / (2 * surprise)))
        return np.asarray(np.minimum(best, BOLDEST_BET / reach))

    def cost(self, bet: Floats) -> Floats:
        """Each bin's term of the Bernstein bound, per direction: λ × `excess` + variance cost."""
        return bet * self.excess + penalty(bet * self.reach) * self.squares / self.reach**2
