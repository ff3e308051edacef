"""Weighted sums by category that add across batches, and give means and effective sizes."""

from dataclasses import dataclass

import numpy as np

from betterworld.core.arrays import Floats, Ints, ratio, sums_by
from betterworld.core.columns.coders import UNSEEN


@dataclass(frozen=True)
class WeightedSums:
    """Weighted sums of a value, by code. The last entry is for the rows that have no code."""

    weight: Floats
    total: Floats
    spread: Floats
    """Σ w² m over rows, for a person with m rows. It bounds Σ (Σ w)² over people."""

    @classmethod
    def of(
        cls, codes: Ints, size: int, weight: Floats, person_rows: Floats, values: Floats
    ) -> "WeightedSums":
        index = np.where(codes == UNSEEN, size, codes)
        terms = (weight, weight * values, weight**2 * person_rows)
        return cls(*(sums_by(index, term, size + 1) for term in terms))

    def __add__(self, other: "WeightedSums") -> "WeightedSums":
        return WeightedSums(
            self.weight + other.weight, self.total + other.total, self.spread + other.spread
        )

    def pooled(self) -> "WeightedSums":
        return WeightedSums(
            *(sums.sum(keepdims=True) for sums in (self.weight, self.total, self.spread))
        )

    @property
    def means(self) -> Floats:
        return ratio(self.total, self.weight)

    @property
    def shares(self) -> Floats:
        return ratio(self.weight, self.pooled().weight)

    @property
    def sizes(self) -> Floats:
        """Each category's effective sample size, allowing for weights and repeated people."""
        return ratio(self.weight**2, self.spread)

    @property
    def size(self) -> float:
        return float(self.pooled().sizes[0])
