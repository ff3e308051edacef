"""The design matrix of the cohort effects' regression, which is never formed whole."""

import numpy as np
from scipy import sparse

from betterworld.core.arrays import Floats
from betterworld.core.fitting.cells import Cells
from betterworld.core.model.terms import Term, membership


class CohortDesign:
    """An implicit design matrix: a shared calibration curve, and cohort slopes and shifts."""

    def __init__(self, cells: Cells, terms: list[Term]) -> None:
        self.cells, self.offset, weight = cells, cells.score, cells.weight
        self.centre = float(np.average(self.offset, weights=weight))
        spread = float(np.sqrt(np.average((self.offset - self.centre) ** 2, weights=weight)))
        self.spread = spread if spread > 1e-6 else 1.0
        self.u = (self.offset - self.centre) / self.spread
        shares = [0.03, 0.15, 0.32, 0.5, 0.68, 0.85, 0.97]
        knots = np.quantile(self.u, shares, weights=weight, method="inverted_cdf")
        self.knots = np.unique(knots.round(3))
        bends = np.maximum(self.u - self.knots[:, None], 0)
        self.basis = np.vstack([np.ones_like(self.u), self.u, bends])
        self.sloped = self.shifted = membership(terms, cells.atoms).tocsc()

    def add_shifts(self, inside: sparse.csc_array) -> None:
        self.shifted = sparse.csc_array(sparse.hstack([self.shifted, inside], format="csc"))

    def split(self, coefficients: Floats) -> list[Floats]:
        return np.split(coefficients, np.cumsum([len(self.basis), self.sloped.shape[1]]))

    def logits(self, coefficients: Floats) -> Floats:
        curve, slopes, shifts = self.split(coefficients)
        slope, shift = (self.sloped @ slopes)[self.cells.atom], (self.shifted @ shifts)
        return np.asarray(
            self.offset + curve @ self.basis + slope * self.u + shift[self.cells.atom]
        )

    def derivatives(self, residual: Floats, curvature: Floats) -> tuple[Floats, Floats]:
        by_atom = self.cells.by_atom
        gradient = np.concatenate(
            [
                self.basis @ residual,
                self.sloped.T @ by_atom(residual * self.u),
                self.shifted.T @ by_atom(residual),
            ]
        )
        curve = self.basis * curvature @ self.basis.T
        slopes = self.overlaps(self.sloped, curvature * self.u)
        shifts = self.overlaps(self.shifted, curvature)
        below = np.vstack([slopes, shifts])
        return gradient, np.vstack([np.hstack([curve, below[:, : len(curve)].T]), below])

    def overlaps(self, inside: sparse.csc_array, curvature: Floats) -> Floats:
        """The Hessian's rows for the cohorts `inside`: insideᵀ diag(curvature) X."""
        sums = np.column_stack([self.cells.by_atom(curvature * line) for line in self.basis])
        slopes = inside.T @ (self.sloped * sums[:, [1]])
        shifts = inside.T @ (self.shifted * sums[:, [0]])
        return np.hstack([inside.T @ sums, slopes.toarray(), shifts.toarray()])
