"""Synthetic reference rows, which summarise a set of people without holding anyone's own values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats
from betterworld.core.columns.values import SECONDS_A_DAY, Kind, kind_of, labels, numbers
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.randomness import generator

FEWEST_PEOPLE = 2 * FEWEST_SHOWN
"""In each average. If its middle person has a value, then so have at least FEWEST_SHOWN."""
_ROWS = 16


@dataclass(frozen=True)
class References:
    """Synthetic rows, as each column's name, kind and values. Dates are days from 1970, true 1."""

    columns: tuple[tuple[str, Kind, tuple[float | str | None, ...]], ...]

    @classmethod
    def of(cls, people: pl.DataFrame, weight: Floats) -> Self:
        """Build synthetic rows that summarise these people, who have a row each.

        Each column gets evenly spaced quantiles. They are dealt out to the rows in the order of
        normal draws that have the columns' rank correlations (Iman and Conover 1982).
        """
        noise, columns = generator(0, "references").normal(size=(_ROWS, people.height)), []
        for column in people:
            kind = kind_of(column.dtype)
            # Going through text keeps a 32-bit 0.1 the category that it was.
            plain = labels(column) if kind in ("text", "number") else pl.Series(numbers(column))
            plain = plain if kind == "text" else plain.cast(pl.Float64).fill_nan(None)
            ranks = plain.rank().fill_null(0).to_numpy()
            dealt = (noise @ (ranks - ranks.mean())).argsort().argsort()
            values = _quantiles(plain, weight, kind in ("number", "date"))
            columns.append((column.name, kind, tuple(values[place] for place in dealt)))
        return cls(tuple(columns))

    @cached_property
    def frame(self) -> pl.DataFrame:
        return pl.DataFrame([_typed(*column) for column in self.columns], height=_ROWS)


def _quantiles(column: pl.Series, weight: Floats, averaged: bool) -> list[float | str | None]:
    """Evenly spaced quantiles that reveal nobody: a value is kept only if enough people share it.
    Otherwise it is the mean of the people around it or, for a category, a blank."""
    order = pl.DataFrame({"value": column}).with_row_index().sort("value", maintain_order=True)
    column, running = order["value"], np.cumsum(weight[order["index"]])
    places = np.searchsorted(running, (np.arange(_ROWS) + 0.5) / _ROWS * running[-1])
    values: list[float | str | None] = []
    # The stretches do not overlap, or the difference of two means would be about a few people.
    for stretch in np.minimum(places // FEWEST_PEOPLE, len(column) // FEWEST_PEOPLE - 1).tolist():
        around = column.slice(stretch * FEWEST_PEOPLE, FEWEST_PEOPLE)
        middle = around[FEWEST_SHOWN]
        if middle is not None and (column == middle).sum() < FEWEST_SHOWN:
            middle = float(np.nanmean(around.to_numpy())) if averaged else None
        values.append(middle)
    return values


def _typed(name: str, kind: Kind, values: tuple[float | str | None, ...]) -> pl.Series:
    column = pl.Series(values, dtype=pl.String if kind == "text" else pl.Float64)
    if kind == "date":
        column = (column * (SECONDS_A_DAY * 1e6)).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return (column.cast(pl.Boolean) if kind == "boolean" else column).alias(name)
