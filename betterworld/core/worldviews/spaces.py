"""Encode a user's columns as points, so that people can be compared by Euclidean distance."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats
from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.values import numbers
from betterworld.core.errors import listing
from betterworld.core.worldviews.inputs import LARGEST

MOST_CATEGORIES = 8
"""Rarer values of a column count as one."""


@dataclass(frozen=True)
class Coordinate:
    """One column as numbers, or as codes if it is categorical. NaN is a missing value."""

    name: str
    values: Floats
    categorical: bool = False

    @classmethod
    def read(cls, people: pl.DataFrame, codebook: Codebook, name: str) -> "Coordinate":
        column = people.get_column(name).alias("")
        if codebook.columns[name].categorical and column.dtype != pl.Boolean:
            codes = codebook.coder(name).encode(people).astype(np.float64)
            return cls(name, np.where(column.is_null().to_numpy(), np.nan, codes), True)
        values = numbers(column)
        return cls(name, np.where(np.abs(values) <= LARGEST, values, np.nan))


@dataclass(frozen=True)
class Space:
    points: Floats
    """A row for each person. A single complete numeric column keeps its own units."""
    axis: Floats
    """One number for each person, which gives a gap its sign and the picture its scale."""
    note: str

    @classmethod
    def along(cls, values: Floats, note: str) -> "Space":
        return cls(values[:, None], values, note)


def space_of(columns: list[Coordinate], outcome: Floats, weight: Floats) -> Space:
    """Encode columns as points. Numbers are standardised, and two categories are set √2 apart, the
    root mean square distance along a standardised number. Being missing is a category too."""
    names, only = listing(column.name for column in columns), columns[0]
    if len(columns) == 1 and not only.categorical and not np.isnan(only.values).any():
        return Space.along(only.values, names)
    share = weight / weight.sum()
    lines = [line for column in columns for line in _lines(column, share)]
    lines = lines or [np.zeros(len(weight))]
    surprise = share * (outcome - (share * outcome).sum())
    axis = np.zeros(len(weight))
    for line in lines:
        axis += line * (line * surprise).sum()
    note = f"{names}; drawn in standard deviations along the line on which the outcome rises"
    return Space(np.array(lines).T, _standardised(axis, share), note)


def _lines(column: Coordinate, share: Floats) -> list[Floats]:
    missing = np.isnan(column.values)
    if missing.all():
        return []
    if column.categorical:
        codes = np.where(missing, 0, column.values + 2).astype(np.int64)
        shares = np.bincount(codes, share)
        common = np.argsort(-shares, kind="stable")[
            : min(np.count_nonzero(shares), MOST_CATEGORIES)
        ]
        marks = [codes == code for code in common]
        marks += [rest] if (rest := ~np.isin(codes, common)).any() else []
        return [marks[0] * sqrt(2)] if len(marks) == 2 else [m * 1.0 for m in marks if not m.all()]
    line = np.zeros(len(share))
    line[~missing] = _standardised(column.values[~missing], share[~missing])
    return [each for each in (line, missing * sqrt(2)) if each.any()]


def _standardised(values: Floats, weight: Floats) -> Floats:
    if not np.ptp(values):
        return np.zeros(len(values))
    centred = values - np.average(values, weights=weight)
    return np.asarray(centred / np.sqrt(np.average(centred**2, weights=weight)))
