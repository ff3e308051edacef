"""People's features as one matrix of numbers."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.coders import UNSEEN, Categories
from betterworld.core.columns.values import numbers

Matrix = NDArray[np.float32]
"""A line for each feature, and an entry on it for each person. Missing is NaN."""

_LARGEST = 1e30


@dataclass(frozen=True)
class Feature:
    """A column that a model learns from, and how its categories are numbered."""

    column: str
    categories: Categories | None = None
    """None for a measurement."""

    @classmethod
    def of(cls, name: str, codebook: Codebook) -> "Feature":
        column = codebook.columns[name]
        if not (column.categorical and isinstance(column.coder, Categories)):
            return cls(name)
        rare = set(column.rare)
        return cls(name, Categories(name, tuple(v for v in column.coder.values if v not in rare)))


def matrix_of(features: tuple[Feature, ...], people: pl.DataFrame) -> Matrix:
    """Encode people's features. A category that training held seldom or never is missing."""
    matrix = np.empty((len(features), people.height), np.float32)
    for line, feature in zip(matrix, features, strict=True):
        if feature.categories is None:
            line[:] = np.clip(numbers(people.get_column(feature.column)), -_LARGEST, _LARGEST)
        else:
            line[:] = feature.categories.encode(people)
            line[line == UNSEEN] = np.nan
    return matrix
