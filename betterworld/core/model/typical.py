"""Impute the training median for blanks in numeric columns that had too few blanks to learn from.

Left alone, such a blank would be 0 to the trees, mid-range to the logistic model, and in no cohort.
"""

from collections.abc import Collection, Iterable
from math import ceil

import numpy as np
import polars as pl

from betterworld.core.columns.values import SECONDS_A_DAY, kind_of, numbers
from betterworld.core.model.features import Feature

Typical = tuple[tuple[str, float], ...]
"""Pairs of a column and its typical value, with a date in days from 1970."""

FEWEST_BLANKS = 10
"""Fewer blanks than this teach a model nothing about them."""


def typical_values(
    features: Iterable[Feature], people: pl.DataFrame, grouped: Collection[str] = ()
) -> Typical:
    """The median of each numeric feature with too few blanks in these training rows to learn from.

    In the `grouped` columns even one blank makes a cohort of its own, which is kept.
    """
    fewest = min(FEWEST_BLANKS, ceil(people.height / 100))
    measures = (people.get_column(f.column) for f in features if not f.categories)
    return tuple(
        (column.name, float(np.nanquantile(numbers(column), 0.5, method="lower")))
        for column in measures
        if column.null_count() < (1 if column.name in grouped else fewest)
    )


def filled(people: pl.DataFrame, typical: Typical) -> pl.DataFrame:
    """Replace missing values with their columns' `typical` values, where those columns exist."""
    for name, value in typical:
        column = people.get_column(name, default=None)
        if column is not None and column.has_nulls():
            fill = pl.Series([value])
            if kind_of(column.dtype) == "date":
                fill = pl.Series([round(value * SECONDS_A_DAY) * 1_000], dtype=pl.Datetime("ms"))
            whole = column.alias("").fill_null(fill.cast(column.dtype))
            people = people.with_columns(whole.alias(name))
    return people
