"""Gradient-boosted trees, by LightGBM, which is imported only when a model has some."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.model.features import Matrix

if TYPE_CHECKING:
    import lightgbm


@dataclass(frozen=True)
class Forest:
    trees: str
    """LightGBM's own text format."""

    def predict(self, matrix: Matrix) -> Floats:
        if not matrix.shape[1]:
            return np.zeros(0)
        # Callers work on several parts at once, which is a better use of the threads.
        moves = self._booster.predict(matrix.T, raw_score=True, num_threads=1)
        return np.asarray(moves, np.float64)

    @cached_property
    def _booster(self) -> "lightgbm.Booster":
        import lightgbm

        return lightgbm.Booster(model_str=self.trees)
