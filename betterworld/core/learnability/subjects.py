"""Choose the rows on which to test a correction's learnability and bound its corrected rates."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints
from betterworld.core.columns.coders import Categories
from betterworld.core.groups import Groups
from betterworld.core.randomness import uniform

_MOST_UNUSUAL = 2_000


@dataclass(frozen=True)
class Rows:
    """A shuffled sample of positive-weight rows, with outcomes, weights and any existing score."""

    people: pl.DataFrame
    outcome: Floats
    weight: Floats
    score: Floats | None


def unusual_rows(people: pl.DataFrame, groups: Groups, sought: list[Categories]) -> pl.DataFrame:
    """Pick edge cases: a row for each group, column extreme, and value of the `sought` columns."""
    firsts = (people.get_column(coder.column).arg_unique() for coder in sought)
    rare = dict.fromkeys(_extremes(people)) | dict.fromkeys(r for f in firsts for r in f)
    each_group = pl.Series(groups.assign(people)).arg_unique()
    return people[np.union1d(each_group, list(rare)[:_MOST_UNUSUAL]).astype(np.int64)]


def one_row_each(ids: pl.Series, order: Ints, weight: Floats, seed: int) -> tuple[Ints, Floats]:
    """Keep each person's first row in `order`, shuffled, and weight it by their number of rows."""
    person = ids.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    person = np.where(person > 0, person, -np.arange(len(person)))[order]
    _, first, counts = np.unique(person, return_index=True, return_counts=True)
    rows, weight = order[first], weight.copy()
    weight[rows] *= counts
    return rows[np.argsort(uniform(rows, seed, "order of people"))], weight


def _extremes(people: pl.DataFrame) -> list[int]:
    """The rows with a column's least, greatest and first missing value."""
    ordered = (
        column for column in people if column.dtype.is_numeric() or column.dtype.is_temporal()
    )
    ends = [row for column in ordered for row in (column.arg_min(), column.arg_max())]
    ends += [column.is_null().arg_max() for column in people if column.has_nulls()]
    return [row for row in ends if row is not None]
