"""Lookup tables that add a shift or a slope to the logit for each value of a few features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betterworld.core.arrays import Floats, Ints
from betterworld.core.model.features import Matrix
from betterworld.core.model.smooth import Factor


@dataclass(frozen=True)
class Key:
    """One index of a lookup table: a feature's categories or bins, from 1. Missing is 0."""

    feature: int
    size: int
    edges: tuple[float, ...] | None = None

    def of(self, matrix: Matrix) -> Ints:
        values = matrix[self.feature]
        codes = values if self.edges is None else np.searchsorted(self.edges, values)
        return np.where(np.isnan(values), 0, codes + 1).astype(np.int64)


@dataclass(frozen=True)
class Lookup:
    """A table of logit terms indexed by feature values, multiplied by `times` if it is given."""

    keys: tuple[Key, ...]
    times: Factor | None
    values: tuple[float, ...]

    @property
    def features(self) -> list[int]:
        return [part.feature for part in (*self.keys, self.times) if part]

    def logit(self, matrix: Matrix) -> Floats:
        found = self._values[entries(self.keys, matrix)]
        return found * self.times.of(matrix) if self.times else found

    @cached_property
    def _values(self) -> Floats:
        return np.array(self.values)


def entries(keys: tuple[Key, ...], matrix: Matrix) -> Ints:
    """Each person's flat index into a lookup table that is indexed by these features."""
    entry = np.zeros(matrix.shape[1], np.int64)
    for key in keys:
        entry = entry * key.size + key.of(matrix)
    return entry
