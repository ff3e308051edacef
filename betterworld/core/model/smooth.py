"""The smooth start: a logistic model with a curve for each feature, and a few products of two.

Trees need many rows to draw a slope or a product out of steps. Starting them from this leaves
them only what is irregular, which makes them both more accurate and quicker to stop.
"""

from dataclasses import dataclass
from math import prod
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
    mean: float = 0.0
    """Over the training rows. Only explanations use it."""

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

    def contributions(self, matrix: Matrix) -> tuple[float, Floats]:
        """The logit with every factor at its mean, and each feature's Shapley value from there."""
        origin, steps = self.intercept, np.zeros(matrix.shape)
        for product, coefficient in zip(self.products, self.coefficients, strict=True):
            origin += coefficient * prod(factor.mean for factor in product)
            for factor in product:
                step = coefficient * (factor.of(matrix).astype(np.float64) - factor.mean)
                # A product has at most two factors, so the other is taken halfway.
                for other in product:
                    step *= 1 if other is factor else (other.of(matrix) + other.mean) / 2
                steps[factor.feature] += step
        return origin, steps


def product_of(product: tuple[Factor, ...], matrix: Matrix) -> Matrix:
    line = np.ones(matrix.shape[1], np.float32)
    for factor in product:
        line *= factor.of(matrix)
    return line
