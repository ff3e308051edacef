"""Cohort effects on the logit: one curve for everyone, and a shift and a slope for each cohort."""

from dataclasses import dataclass
from math import comb, log

import numpy as np
from scipy import sparse
from scipy.special import logit as logit_of

from betterworld.core.arrays import Floats, Ints
from betterworld.core.cohorts import Cohorts
from betterworld.core.model.cells import Cells
from betterworld.core.model.shrinkage import Posterior, Prior, regress
from betterworld.core.model.terms import Family, Term, families, family_of, heaviest, membership
from betterworld.core.transformations.groupwise import FEWEST_ROWS

_SMALLEST_COHORT = 10
_MOST_GROUPS = 500
_POCKET_VARIANCE = 0.5
_EXPECTED_POCKETS = 2
_MOST_CANDIDATES = 3_000
_MOST_DEEPER_FAMILIES = 120
_POCKETS_A_ROUND = 30
_ROUNDS = 3


@dataclass(frozen=True)
class Effects:
    """With u = (logit − centre) / spread, everyone's logit moves by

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
        member, u = membership(self.terms, atoms), self.standardised(logit)
        shift, slope = (member @ np.array(values) for values in (self.shifts, self.slopes))
        return np.asarray(logit + self.for_everyone(u) + shift[atom] + slope[atom] * u)

    def standardised(self, logit: Floats) -> Floats:
        return (logit - self.centre) / self.spread

    def for_everyone(self, u: Floats) -> Floats:
        move = self.curve[0] + self.curve[1] * u
        for knot, bend in zip(self.knots, self.curve[2:], strict=True):
            move += bend * np.maximum(u - knot, 0)
        return move


def fit_effects(cells: Cells, cohorts: Cohorts, trusted: bool, exact: Family = ()) -> Effects:
    """Fit on cells whose score is a logit. A `trusted` one is taken as calibrated overall until
    the evidence says otherwise; any other is free to be rescaled.

    Every listed cohort of some size gets an effect, shrunk by its family's evidence. Then pockets
    are added: single cohorts, of up to one more condition, that stand out from all that.

    The groups on the lines `exact` are not shrunk. A correction learned from a group's recorded
    rate takes its scores to the target only if they average to that same rate.
    """
    weight = cells.evidence
    rows, mass = float(weight.sum()), cells.by_atom(weight)
    listed = [f for depth in range(1, cohorts.depth + 1) for f in families(cohorts, depth)]
    # The solve is cubic in the terms, so their number grows only as the rows can pay for it.
    terms = heaviest(
        listed, cells.atoms, mass, _SMALLEST_COHORT, int(np.clip(rows / 400, 250, 1200))
    )
    groups = heaviest([exact] if exact else [], cells.atoms, mass, FEWEST_ROWS, _MOST_GROUPS)
    design = _Design(cells, terms)
    design.add_shifts(membership(groups, cells.atoms).tocsc())
    priors = [
        *([Prior(0.01, "overall")] * 2 if trusted else [Prior(100.0)] * 2),
        *[Prior(0.01, "bend")] * len(design.knots),
        *(Prior(0.003, ("slope", len(term)), family_of(term)) for term in terms),
        *(Prior(0.03, ("shift", len(term)), family_of(term)) for term in terms),
        *[Prior(4.0)] * len(groups),
    ]
    start = np.zeros(len(priors))
    if not trusted:
        # From a constant prediction, Newton's method cannot be stranded where the score is 0 or 1.
        rate = np.clip(np.average(cells.label, weights=weight), 1e-6, 1 - 1e-6)
        start[:2] = logit_of(rate) - design.centre, -design.spread
    fit = regress(design, cells.label, weight, priors, start)

    if comb(len(cohorts.coders), cohorts.depth + 1) <= _MOST_DEEPER_FAMILIES:
        listed += families(cohorts, cohorts.depth + 1)
    candidates = heaviest(listed, cells.atoms, mass, _SMALLEST_COHORT, _MOST_CANDIDATES)
    inside = membership(candidates, cells.atoms).tocsc()
    pockets: list[int] = []
    for _ in range(_ROUNDS if candidates else 0):
        if not (found := _pockets(design, fit, inside, pockets)):
            break
        pockets += found
        design.add_shifts(inside[:, found])
        priors = fit.priors + [Prior(_POCKET_VARIANCE)] * len(found)
        fit = regress(
            design, cells.label, weight, priors, np.pad(fit.coefficients, (0, len(found)))
        )

    curve, slopes, shifts = design.split(fit.coefficients)
    slope_of = dict(zip(terms, slopes.tolist(), strict=True))
    shift_of: dict[Term, float] = {}
    for term, shift in zip(
        [*terms, *groups, *(candidates[c] for c in pockets)], shifts, strict=True
    ):
        shift_of[term] = shift_of.get(term, 0.0) + float(shift)
    kept = [t for t, shift in shift_of.items() if abs(shift) + abs(slope_of.get(t, 0)) > 1e-4]
    return Effects(
        design.centre,
        design.spread,
        tuple(design.knots.tolist()),
        tuple(curve.tolist()),
        tuple(kept),
        tuple(shift_of[term] for term in kept),
        tuple(slope_of.get(term, 0.0) for term in kept),
    )


class _Design:
    """Columns for the curve, the slopes and the shifts. Products run over atoms, not cells."""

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
        """insideᵀ diag(curvature) X."""
        sums = np.column_stack([self.cells.by_atom(curvature * line) for line in self.basis])
        slopes = inside.T @ (self.sloped * sums[:, [1]])
        shifts = inside.T @ (self.shifted * sums[:, [0]])
        return np.hstack([inside.T @ sums, slopes.toarray(), shifts.toarray()])


def _pockets(
    design: _Design, fit: Posterior, inside: sparse.csc_array, taken: list[int]
) -> list[int]:
    """Choose, one at a time, each candidate that is more likely than not to have an effect."""
    curvature = design.cells.by_atom(fit.curvature)
    overlap = design.overlaps(inside, fit.curvature)
    explained = overlap @ fit.covariance
    surprise = inside.T @ design.cells.by_atom(fit.residual)
    # The variance of the surprise, given all that the fitted terms could already have absorbed.
    unexplained = np.maximum(inside.T @ curvature - (explained * overlap).sum(axis=1), 0)
    prior_odds = log(_EXPECTED_POCKETS / max(inside.shape[1], 100))
    found: list[int] = []
    updates: list[Floats] = []
    for _ in range(_POCKETS_A_ROUND):
        precision = unexplained + 1 / _POCKET_VARIANCE
        odds = prior_odds + (surprise**2 / precision - np.log(precision * _POCKET_VARIANCE)) / 2
        odds[taken + found] = -np.inf
        best = int(odds.argmax())
        if odds[best] < 0:
            break
        shared = inside.T @ (curvature * inside[:, [best]].toarray()[:, 0])
        shared -= explained @ overlap[best] + sum(update * update[best] for update in updates)
        updates.append(shared / np.sqrt(precision[best]))
        surprise = surprise - shared * surprise[best] / precision[best]
        unexplained = np.maximum(unexplained - updates[-1] ** 2, 0)
        found.append(best)
    return found
