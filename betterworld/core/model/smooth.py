"""The smooth start: a logistic model with a curve for each feature, and a few products of two.

Trees need many rows to draw a slope or a product out of steps. Starting them from this leaves
them only what is irregular, which makes them both more accurate and quicker to stop.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import prod
from typing import Literal

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.model.features import Matrix

_ROWS_AT_ONCE = 2_048


@dataclass(frozen=True)
class Factor:
    """A basis function of one feature: an indicator, or a ramp, which runs from −1 at `low` to 1
    at `high`, is flat beyond, and is 0 for a missing value."""

    feature: int
    shape: Literal["ramp", "equals", "missing"]
    low: float = 0.0
    high: float = 0.0
    mean: float = 0.0
    """Over the training rows. Only explanations use it."""

    def of(self, matrix: Matrix) -> Matrix:
        return _shaped(self.shape, matrix[self.feature], np.array(self.low), np.array(self.high))


@dataclass(frozen=True)
class Smooth:
    """A logistic model whose terms are basis functions of features, or products of two of them."""

    intercept: float
    products: tuple[tuple[Factor, ...], ...]
    coefficients: tuple[float, ...]

    def logit(self, matrix: Matrix) -> Floats:
        total = np.full(matrix.shape[1], self.intercept)
        for start in range(0, len(total), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            subtotal = total[rows]
            # Added one by one, so that a row's rounding does not depend on its batch.
            for term in self._table.terms(matrix[:, rows]):
                subtotal += term
        return total

    @cached_property
    def _table(self) -> "_TermTable":
        return _TermTable(self)

    def contributions(self, matrix: Matrix) -> tuple[float, Floats]:
        """The logit with all basis functions at their means, and each feature's Shapley value."""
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


class _TermTable:
    """A logistic model's basis functions as arrays, so that each shape is evaluated in one step."""

    def __init__(self, smooth: Smooth) -> None:
        distinct = dict.fromkeys(factor for product in smooth.products for factor in product)
        factors = sorted(distinct, key=lambda factor: factor.shape)
        self._by_shape = []
        for shape, alike in groupby(factors, lambda factor: factor.shape):
            features, lows, highs = np.array([(f.feature, f.low, f.high) for f in alike]).T
            self._by_shape.append((shape, features.astype(np.int64), lows[:, None], highs[:, None]))
        line = {factor: place for place, factor in enumerate(factors)}
        self._first = np.array([line[product[0]] for product in smooth.products], np.int64)
        pairs = [place for place, product in enumerate(smooth.products) if len(product) == 2]
        self._pairs = np.array(pairs, np.int64)
        self._second = np.array([line[smooth.products[place][1]] for place in pairs], np.int64)
        self._coefficients = np.array(smooth.coefficients, np.float32)[:, None]

    def terms(self, matrix: Matrix) -> Matrix:
        """Evaluate each term times its coefficient, with one row of the result per term."""
        lines = [_shaped(s, matrix[features], *ends) for s, features, *ends in self._by_shape]
        factors = np.concatenate([matrix[:0], *lines])
        terms = factors[self._first]
        terms[self._pairs] *= factors[self._second]
        terms *= self._coefficients
        return terms


def _shaped(shape: str, values: Matrix, low: Floats, high: Floats) -> Matrix:
    """Evaluate a ramp or indicator function, or several if `low` and `high` have a row for each."""
    if shape != "ramp":
        found = np.isnan(values) if shape == "missing" else values == low.astype(np.float32)
        return np.asarray(found, np.float32)
    ramp = np.maximum(values, low.astype(np.float32))
    np.minimum(ramp, high.astype(np.float32), out=ramp)
    ramp -= ((low + high) / 2).astype(np.float32)
    ramp /= ((high - low) / 2).astype(np.float32)
    ramp[np.isnan(ramp)] = 0
    return np.asarray(ramp, np.float32)
