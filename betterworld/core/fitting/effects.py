"""Fit each cohort's shift and slope on the logit, by penalised regression on binned sums."""

from dataclasses import replace
from math import comb, isqrt

import numpy as np
from scipy.special import expit
from scipy.special import logit as logit_of

from betterworld.core.arrays import Floats, Ints, ratio, sums_by
from betterworld.core.cohorts import Cohorts
from betterworld.core.fitting.backfitting import backfit
from betterworld.core.fitting.candidates import families, heaviest
from betterworld.core.fitting.cells import Cells
from betterworld.core.fitting.design import CohortDesign
from betterworld.core.fitting.pockets import POCKET_VARIANCE, find_pockets
from betterworld.core.fitting.shrinkage import Posterior, Prior, regress
from betterworld.core.model.effects import Effects
from betterworld.core.model.terms import Family, Term, TermIndex, family_of, membership
from betterworld.core.transformations.groupwise import FEWEST_ROWS

_SMALLEST_COHORT = 10
_MOST_JOINT_TERMS = 400
_MOST_GROUPS = 500
_MOST_CANDIDATES = 3_000
_AFFORDABLE = 30_000_000
"""The cost of a Hessian grows with atoms × families², which is kept under this."""
_POCKET_ROUNDS = 3


def fit_effects(cells: Cells, cohorts: Cohorts, trusted: bool, exact: Family = ()) -> Effects:
    """Fit a shared calibration curve and cohort shifts and slopes, to binned sums of logits.

    A `trusted` score is taken as calibrated overall until the evidence says otherwise; any other
    is free to be rescaled.

    Every listed cohort gets an effect, shrunk with those of the same columns. Then pockets are
    added: single cohorts, of up to one more condition, whose residuals still stand out.

    The groups of the cohort columns `exact` are not shrunk. A correction learned from a group's
    recorded rate takes its scores to the target only if they average to that same rate.
    """
    weight, atoms = cells.evidence, cells.atoms
    mass = cells.by_atom(weight)
    listed = [f for depth in range(1, cohorts.depth + 1) for f in families(cohorts, depth)]
    terms, overflow = _within_budget(listed, atoms, mass)
    groups = heaviest([exact] if exact else [], atoms, mass, FEWEST_ROWS, _MOST_GROUPS)
    design, shifted = CohortDesign(cells, terms), [*terms, *groups]
    design.add_shifts(membership(groups, atoms).tocsc())
    fit = _first_fit(design, terms, len(groups), trusted)

    shift_of, moved = backfit(overflow, cells, design.logits(fit.coefficients))
    if shift_of:
        design.offset = design.offset + moved[cells.atom]
        fit = regress(design, cells.label, weight, fit.priors, fit.coefficients)

    joint = [family for family in listed if family not in overflow]
    deeper = comb(len(cohorts.coders), cohorts.depth + 1)
    if not overflow and len(mass) * len(joint) * deeper <= 2 * _AFFORDABLE:
        joint += families(cohorts, cohorts.depth + 1)
    candidates = heaviest(joint, atoms, mass, _SMALLEST_COHORT, _MOST_CANDIDATES)
    inside, pockets = membership(candidates, atoms).tocsc(), list[int]()
    for _ in range(_POCKET_ROUNDS if candidates else 0):
        if not (found := find_pockets(design, fit, inside, pockets)):
            break
        pockets += found
        shifted += [candidates[place] for place in found]
        design.add_shifts(inside[:, found])
        priors = fit.priors + [Prior(POCKET_VARIANCE)] * len(found)
        fit = regress(
            design, cells.label, weight, priors, np.pad(fit.coefficients, (0, len(found)))
        )

    curve, slopes, shifts = design.split(fit.coefficients)
    slope_of = dict(zip(terms, slopes.tolist(), strict=True))
    for term, shift in zip(shifted, shifts.tolist(), strict=True):
        shift_of[term] = shift_of.get(term, 0.0) + shift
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


def scaled(effects: Effects, by: float) -> Effects:
    """A copy of the cohort effects with the curve, shifts and slopes multiplied by `by`."""
    moves = effects.curve, effects.shifts, effects.slopes
    curve, shifts, slopes = (tuple(by * value for value in values) for values in moves)
    return replace(effects, curve=curve, shifts=shifts, slopes=slopes)


def shifted_to(
    effects: Effects, exact: Family, codes: Ints, logit: Floats, goal: Floats, weight: Floats
) -> Effects:
    """Adjust each group's shift so that its mean probability matches that of the logits `goal`.

    `exact` indexes the columns that define the groups, `codes` holds those, and `logit` is current.
    """
    groups = [term for term in effects.terms if family_of(term) == exact]
    if not groups:
        return effects
    renumbered = [tuple(enumerate(code for _, code in term)) for term in groups]
    # Rows in none of the groups come first.
    group, shift = next(TermIndex(renumbered).locate(codes)) + 1, np.zeros(len(groups) + 1)
    wanted = sums_by(group, weight * expit(goal), len(shift))
    for _ in range(3):
        p = expit(logit + shift[group])
        short = wanted - sums_by(group, weight * p, len(shift))
        shift += ratio(short, sums_by(group, weight * p * (1 - p), len(shift))).clip(-1, 1)
    more = dict(zip(groups, shift[1:].tolist(), strict=True))
    shifts = zip(effects.terms, effects.shifts, strict=True)
    return replace(effects, shifts=tuple(old + more.get(term, 0) for term, old in shifts))


def _within_budget(
    listed: list[Family], atoms: Ints, mass: Floats
) -> tuple[list[Term], list[Family]]:
    """Split into cohorts to fit jointly, at cubic cost, and column sets left for backfitting."""
    terms: list[Term] = []
    overflow: list[Family] = []
    most_families = isqrt(_AFFORDABLE // len(mass))
    for seen, family in enumerate(listed):
        if seen - len(overflow) < most_families:
            more = heaviest([family], atoms, mass, _SMALLEST_COHORT, _MOST_JOINT_TERMS + 1)
            if len(terms) + len(more) <= _MOST_JOINT_TERMS:
                terms += more
                continue
        overflow.append(family)
    return terms, overflow


def _first_fit(design: CohortDesign, terms: list[Term], groups: int, trusted: bool) -> Posterior:
    label, weight = design.cells.label, design.cells.evidence
    priors = [
        *([Prior(0.01, "overall")] * 2 if trusted else [Prior(100.0)] * 2),
        *[Prior(0.01, "bend")] * len(design.knots),
        *(Prior(0.003, ("slope", len(term)), family_of(term)) for term in terms),
        *(Prior(0.03, ("shift", len(term)), family_of(term)) for term in terms),
        *[Prior(4.0)] * groups,
    ]
    start = np.zeros(len(priors))
    if not trusted:
        # From a constant prediction, Newton's method cannot be stranded where the score is 0 or 1.
        rate = np.clip(np.average(label, weights=weight), 1e-6, 1 - 1e-6)
        start[:2] = logit_of(rate) - design.centre, -design.spread
    return regress(design, label, weight, priors, start)
