"""Tell which rows have the same values, by their hashes."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betterworld.core.columns.coded import by_value

Hashes = NDArray[np.uint64]

EXACT_ROWS = 1_000_000
"""Repeats are counted exactly in a table of up to this many rows."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(people: pl.DataFrame) -> Hashes:
    """A hash of each row's values, the same whether text comes as String or as Categorical.

    It may change with polars' release, so it must never be stored.
    """
    hashes = np.zeros(people.height, np.uint64)
    for column in (named.alias("") for named in people):
        hashes *= _MIXER
        if column.dtype == pl.Categorical:
            hashes += by_value(column, _text_hashes)
        else:
            hashes += column.hash().to_numpy()
    return hashes


@dataclass
class RepeatCount:
    """Counts the rows whose hash came before, in memory that does not grow with the table.

    Past EXACT_ROWS it keeps only an ever lower range of the hashes, and scales up the number of
    different ones in it. The rate then has a standard error of at most 0.001.
    """

    rows: int = 0
    kept: list[Hashes] = field(default_factory=list)

    @classmethod
    def of(cls, hashes: Hashes, rows_before: int) -> "RepeatCount":
        """Start a duplicate count from one batch's row hashes, to be merged with earlier ones."""
        return cls(len(hashes), [_in_range(hashes, rows_before + len(hashes))])

    def merge(self, later: "RepeatCount") -> None:
        self.rows += later.rows
        self.kept += later.kept
        if sum(map(len, self.kept)) > 2 * EXACT_ROWS:
            self.kept = [self._different()]

    @property
    def rate(self) -> float:
        different = len(self._different()) * max(self.rows / EXACT_ROWS, 1)
        return max(self.rows - different, 0) / self.rows

    def _different(self) -> Hashes:
        hashes = np.concatenate([_in_range(some, self.rows) for some in self.kept])
        hashes.sort()
        return np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))


def _text_hashes(values: list[str | None]) -> Hashes:
    return pl.Series(values, dtype=pl.String).hash().to_numpy()


def _in_range(hashes: Hashes, rows: int) -> Hashes:
    if rows <= EXACT_ROWS:
        return hashes
    return hashes[hashes < np.uint64(2**64 * EXACT_ROWS // rows)]
