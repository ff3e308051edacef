"""The multicalibration loop (Hébert-Johnson et al. 2018): shift scores until all are calibrated.

As printed, it patches any cell (a cohort in a score range) that looks off, and so fits noise. Here
a cell is patched only if its error would be surprising, given how many cells are tested.
"""

from collections.abc import Sequence
from math import log

import numpy as np
from scipy import sparse
from scipy.special import rel_entr

from betterworld.core.arrays import Floats, Ints, ratio
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.fitting.candidates import families, heaviest
from betterworld.core.fitting.cells import Cells
from betterworld.core.model.patches import Patch, members_of
from betterworld.core.model.predictor import logit
from betterworld.core.model.terms import membership

BINS_A_LEVEL = 4
MOST_PATCHES = 300
_MOST_TERMS = 20_000
_LARGEST_SHIFT = 3.0


def find_patches(
    cells: Cells, cohorts: Cohorts, alpha: float, gamma: float, beta: float, keep_order: bool
) -> tuple[Patch, ...]:
    """Find logit shifts, each for the most significantly miscalibrated cohort and score range.

    It stops when none is significant. `cells` sum better-world scores and labels in finer bins.
    """
    if not len(cells.atom):
        return ()
    levels, mass = Levels.for_alpha(alpha), cells.by_atom(cells.weight)
    listed = [f for depth in range(cohorts.depth + 1) for f in families(cohorts, depth)]
    # Half of γ, since a cohort that is just too small here may be large enough in the holdout.
    terms = heaviest(listed, cells.atoms, mass, mass.sum() * gamma / 2, _MOST_TERMS)
    member = membership(terms, cells.atoms)
    first, last = _stretches(levels.count)
    threshold = log(2 * len(terms) * len(first) / beta)

    def by_level(chosen: Ints, score: Floats) -> Floats:
        """Total these cells' weights, scores, labels and squares by cohort and score level."""
        weight, _, labels, squares = cells.sums[:, chosen]
        where = cells.atom[chosen], levels.index(score[chosen])
        spread = (
            sparse.csr_array((values, where), (len(mass), levels.count))
            for values in (weight, weight * score[chosen], labels, squares)
        )
        return np.array([(values.T @ member).toarray().T for values in spread])

    score, patches = cells.score, list[Patch]()
    sums = by_level(np.arange(len(score)), score)
    # Less than this is what rounding leaves behind in a cell that patches have emptied.
    nothing = 1e-9 * mass.sum()
    while len(patches) < MOST_PATCHES:
        running = np.pad(np.cumsum(sums, axis=2), ((0, 0), (0, 0), (1, 0)))
        weight, scores, labels, squares = running[..., last + 1] - running[..., first]
        weight[weight < nothing] = 0
        # Where weights follow the outcome, a stretch that by chance holds only light rows would
        # look surer than it is. So none is credited with lighter rows than its whole cohort has.
        squares = np.maximum(squares, weight * ratio(running[3, :, -1:], running[0, :, -1:]))
        predicted = np.clip(ratio(scores, weight), 1e-9, 1 - 1e-9)
        seen, rows = np.clip(ratio(labels, weight), 0, 1), ratio(weight**2, squares)
        evidence = rows * (rel_entr(seen, predicted) + rel_entr(1 - seen, 1 - predicted))
        # A patch is stored in the model, where it would tell the outcomes of a few people.
        evidence[(np.abs(seen - predicted) < alpha / 10) | (rows < FEWEST_SHOWN)] = 0
        worst = term, stretch = np.unravel_index(evidence.argmax(), evidence.shape)
        if evidence[worst] < threshold:
            break
        # Half a row of each outcome keeps a cell with no successes from being sent to 0.
        goal = (seen[worst] * rows[worst] + 0.5) / (rows[worst] + 1)
        shift = np.clip(logit(goal) - logit(predicted[worst]), -_LARGEST_SHIFT, _LARGEST_SHIFT)
        ends = int(first[stretch]), int(last[stretch])
        patches.append(Patch(terms[term], *ends, float(shift), keep_order))
        before = score
        score = patches[-1].apply(score, members_of(terms[term], cells.atoms)[cells.atom], levels)
        moved = np.flatnonzero(score != before)
        sums += by_level(moved, score) - by_level(moved, before)
    return tuple(patches)


def confirmed(patches: Sequence[Patch], cells: Cells, levels: Levels) -> tuple[Patch, ...]:
    """Keep the calibration patches that, applied in turn, lower squared error on held-out rows."""
    score, kept = cells.score, []
    for patch in patches:
        tried = patch.apply(score, members_of(patch.term, cells.atoms)[cells.atom], levels)
        if cells.weight @ ((cells.label - tried) ** 2 - (cells.label - score) ** 2) < 0:
            kept.append(patch)
            score = tried
    return tuple(kept)


def _stretches(count: int) -> tuple[Ints, Ints]:
    """Ranges of 1, 2, 4, ... score levels to test, since a wide error is easier to see whole."""
    widths = (2**power for power in range((count - 1).bit_length() + 1))
    ends = {(s, min(s + width, count) - 1) for width in widths for s in range(0, count, width)}
    first, last = np.array(sorted(ends)).T
    return first, last
