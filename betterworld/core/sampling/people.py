"""Number the people behind a table's rows, a block of them at a time."""

from math import ceil
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betterworld.core.arrays import Ints
from betterworld.core.randomness import scramble

BLOCK_ROWS = 4_000_000
"""People are numbered and shuffled in blocks of about this many rows, which one task can hold."""


def block_count(rows: int) -> int:
    return ceil(rows / BLOCK_ROWS)


def block_of(row: Ints, ids: pl.Series | None, rows: int) -> Ints:
    """The block in which each row is processed, chosen by id so that a person's rows share one."""
    by_row = row // BLOCK_ROWS
    if ids is None or rows <= BLOCK_ROWS:
        return by_row
    if ids.dtype.is_integer():
        keys = ids.fill_null(0).to_numpy()
    else:
        # polars' own hash changes between its releases, and the holdout must not.
        spelled = ids.cast(pl.String).fill_null("").cast(pl.Binary).to_list()
        keys = np.fromiter(map(crc32, spelled), np.int64, len(ids))
    by_id = (scramble(keys, 0, "block") % np.uint64(block_count(rows))).astype(np.int64)
    return np.where(ids.is_null().to_numpy(), by_row, by_id)


def numbered(ids: pl.Series) -> NDArray[np.uint32]:
    """Number each row's person from 0, in the order of their ids, whatever the order of the rows.

    Each row without an id is a person of its own, and those come last.
    """
    ranks = ids.rank("dense") - 1
    if ids.has_nulls():
        ranks = ranks.fill_null(ids.is_null().cum_sum() + (ranks.n_unique() - 1) - 1)
    return ranks.to_numpy()


def greatest(values: NDArray[Any], person: NDArray[np.uint32]) -> NDArray[Any]:
    """The greatest value among each person's rows."""
    found = np.full(person.max() + 1, values.min())
    np.maximum.at(found, person, values)
    return found
