"""Everything that the calibration audit needs from a batch of rows, as sums."""

from dataclasses import dataclass

import numpy as np

from betterworld.core.arrays import Floats, Ints, distinct, ratio
from betterworld.core.audit.sums import HEAVIEST, SWING, Sums, grid_index, grid_size
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.groups import Crossed, Groups
from betterworld.core.holdout import WORLDS, Scored
from betterworld.core.sampling.weighting import weight_growth

_FINEST = 512
_ONE_GROUP = Crossed()


@dataclass(frozen=True)
class CohortSums:
    """Sums of weights, scores, labels and squared errors by cohort and score bin, for an audit."""

    cells: Sums
    """Keyed by cohort and level."""
    groups: Sums
    """Keyed by reported group and level, since a group need not be a cohort."""
    residuals: Sums
    """Label less score, keyed by cohort and bin of a finer grid."""
    bins: int
    repeated: bool
    """Whether anybody has several rows."""

    @classmethod
    def of(
        cls,
        batch: Scored,
        cohorts: Cohorts,
        levels: Levels,
        groups: Groups = _ONE_GROUP,
        drawn: bool = True,
    ) -> "CohortSums":
        """Sum one batch. Corrected labels get less variance unless they are `drawn` as 0 or 1."""
        bins, terms = grid_size(len(cohorts), _FINEST), row_terms(batch, drawn)
        if not drawn:
            terms["better_variance"] = terms["variance"] * _variance_left(batch)
        errors = {world: terms[world] - terms["score"] for world in WORLDS}
        # Rows with the same codes are in the same cohorts, so they are added up only once.
        atoms, atom = distinct(
            np.vstack([cohorts.encode(batch.people), groups.assign(batch.people)])
        )
        by_level = Sums.of(atom * levels.count + levels.index(batch.score), terms)
        by_bin = Sums.of(atom * bins + grid_index(batch.score, bins), errors)
        cells, residuals = [], []
        for cohort in cohorts.memberships(atoms[:-1]):
            cells.append(_regrouped(by_level, cohort, levels.count))
            residuals.append(_regrouped(by_bin, cohort, bins))
        by_group = _regrouped(by_level, atoms[-1], levels.count)
        return cls(Sums.stacked(cells), by_group, Sums.stacked(residuals), bins, batch.repeated)

    def __add__(self, other: "CohortSums") -> "CohortSums":
        return CohortSums(
            self.cells + other.cells,
            self.groups + other.groups,
            self.residuals + other.residuals,
            self.bins,
            self.repeated or other.repeated,
        )


def row_terms(batch: Scored, drawn: bool = False) -> dict[str, Floats]:
    """By name, each row's terms (weight, score, label, squares) for an audit's bounds and tests.

    A person's k rows may all err together. By Cauchy–Schwarz the square of their total is at most
    k times the sum of their squares, so squares are scaled by k and no row needs to meet another.
    """
    own = batch.person_rows * batch.weight
    scale, growth = own * batch.weight, weight_growth(batch.weight, batch.other_weight)
    terms = {
        "rows": batch.rows,
        "people": 1 / batch.person_rows,
        "weight": batch.weight,
        HEAVIEST: own * growth,
        "score": batch.weight * batch.score,
        "variance": scale * batch.score * (1 - batch.score),
    }
    if batch.other_weight is not None:
        least, most = batch.other_weight.T
        # A drawn label can take either value at either weight.
        pair = (batch.weight * growth) ** 2 if drawn else batch.weight * most
        terms["variance"] = batch.person_rows * pair * batch.score * (1 - batch.score)
        terms[SWING] = (
            batch.person_rows * np.maximum(most - batch.weight, batch.weight - least) ** 2
        )
    for world in WORLDS:
        terms[world] = batch.weight * batch.label(world)
        terms[f"{world}_squares"] = scale * (batch.label(world) - batch.score) ** 2
    if batch.label_range is not None:
        lowest, highest, shared = batch.label_range.T
        terms |= {"better_lowest": batch.weight * lowest, "better_highest": batch.weight * highest}
        terms["better_shared"] = batch.weight * shared
        terms["better_squares"] = (
            scale * np.maximum(highest - batch.score, batch.score - lowest) ** 2
        )
    return terms


def _variance_left(batch: Scored) -> Floats:
    """A corrected label's variance as a share of a 0/1 label's, if the correction is a line through
    a corner from the real-world score to the audited one. It affects only bounds' tightness."""
    up, down = batch.score * (1 - batch.real_score), batch.real_score * (1 - batch.score)
    return ratio(np.minimum(up, down), np.maximum(up, down), 1.0)


def _regrouped(sums: Sums, owner: Ints, width: int) -> Sums:
    """Merge sums keyed by (row type, bin) into sums keyed by (that type's `owner`, bin)."""
    atom, place = np.divmod(sums.keys, width)
    return Sums.of(owner[atom] * width + place, sums.columns)
