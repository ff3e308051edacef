"""Find pockets: single cohorts with a real effect that shrinkage with their peers would hide."""

from math import log

import numpy as np
from scipy import sparse

from betterworld.core.arrays import Floats
from betterworld.core.fitting.design import CohortDesign
from betterworld.core.fitting.shrinkage import Posterior

POCKET_VARIANCE = 0.5
_EXPECTED_POCKETS = 2
_POCKETS_A_ROUND = 30


def find_pockets(
    design: CohortDesign, fit: Posterior, inside: sparse.csc_array, taken: list[int]
) -> list[int]:
    """Greedily select the cohorts that more likely than not need a logit shift of their own."""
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
        precision = unexplained + 1 / POCKET_VARIANCE
        odds = prior_odds + (surprise**2 / precision - np.log(precision * POCKET_VARIANCE)) / 2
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
