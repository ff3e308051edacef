"""A smooth first guess from the features: a curve for each, and the few products that matter.

Trees need many rows to draw a slope or a product out of steps. Starting them from this leaves
them only what is irregular, which makes them both more accurate and quicker to stop.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.model.features import Matrix


@dataclass(frozen=True)
class Factor:
    """One function of one feature. A ramp runs from −1 at `low` to 1 at `high`, is flat beyond,
    and is 0 for a missing value."""

    feature: int
    shape: Literal["ramp", "equals", "missing"]
    low: float = 0.0
    high: float = 0.0

    def of(self, matrix: Matrix) -> Matrix:
        values = matrix[self.feature]
        if self.shape != "ramp":
            found = np.isnan(values) if self.shape == "missing" else values == self.low
            return np.asarray(found, np.float32)
        ramp = np.clip(values, self.low, self.high)
        ramp -= (self.low + self.high) / 2
        ramp /= (self.high - self.low) / 2
        ramp[np.isnan(ramp)] = 0
        return np.asarray(ramp, np.float32)


@dataclass(frozen=True)
class Smooth:
    """The logit is the intercept plus, for each product of factors, its coefficient times it."""

    intercept: float
    products: tuple[tuple[Factor, ...], ...]
    coefficients: tuple[float, ...]

    def logit(self, matrix: Matrix) -> Floats:
        total = np.full(matrix.shape[1], self.intercept)
        for product, coefficient in zip(self.products, self.coefficients, strict=True):
            total += product_of(product, matrix) * np.float32(coefficient)
        return total


def product_of(product: tuple[Factor, ...], matrix: Matrix) -> Matrix:
    line = np.ones(matrix.shape[1], np.float32)
    for factor in product:
        line *= factor.of(matrix)
    return line
