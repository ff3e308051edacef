"""Everything that the calibration audit needs from a batch of rows, as sums."""

from dataclasses import dataclass

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.audit.sums import HEAVIEST, Sums, grid_index, grid_size
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.holdout import WORLDS, Scored

_FINEST = 512


@dataclass(frozen=True)
class CohortSums:
    """`cells` is keyed by cohort and level, `residuals` by cohort and bin of a finer grid."""

    cells: Sums
    residuals: Sums
    bins: int
    repeated: bool
    """Whether anybody has several rows."""

    @classmethod
    def of(cls, batch: Scored, cohorts: Cohorts, levels: Levels) -> "CohortSums":
        bins = grid_size(len(cohorts), _FINEST)
        level, fine = levels.index(batch.score), grid_index(batch.score, bins)
        terms = row_terms(batch)
        errors = {world: terms[world] - terms["score"] for world in WORLDS}
        cells, residuals = [], []
        for cohort in cohorts.memberships(cohorts.encode(batch.people)):
            cells.append(Sums.of(cohort * levels.count + level, terms))
            residuals.append(Sums.of(cohort * bins + fine, errors))
        return cls(Sums.stacked(cells), Sums.stacked(residuals), bins, batch.repeated)

    def __add__(self, other: "CohortSums") -> "CohortSums":
        return CohortSums(
            self.cells + other.cells,
            self.residuals + other.residuals,
            self.bins,
            self.repeated or other.repeated,
        )


def row_terms(batch: Scored) -> dict[str, Floats]:
    """What each row adds to the sums behind an interval or a flag.

    A person's k rows may all err together. By Cauchy–Schwarz the square of their total is at most
    k times the sum of their squares, so squares are scaled by k and no row needs to meet another.
    """
    heaviest = batch.person_rows * batch.weight
    scale = heaviest * batch.weight
    terms = {
        "rows": np.ones(len(batch)),
        "weight": batch.weight,
        HEAVIEST: heaviest,
        "score": batch.weight * batch.score,
        "variance": scale * batch.score * (1 - batch.score),
    }
    for world in WORLDS:
        terms[world] = batch.weight * batch.label(world)
        terms[f"{world}_squares"] = scale * (batch.label(world) - batch.score) ** 2
    return terms
