"""Copies of a row, told apart from different people who happen to have the same features.

People who only look alike have outcomes of their own, and disagree about as often as the score's
errors say. Copies never disagree.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import pdtr

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.columns.repeats import row_hashes
from betterworld.core.randomness import uniform

SAMPLED_ROWS = 10_000
_FALSE_ALARM = 1e-6
_MOST_ERROR = 0.7
"""Of the overall rate's error. A weak score overstates how often honest twins differ."""
_LEAST_SHARE = 0.02
_LEAST_ERROR = 0.05
"""Of the outcome's variance. A model that has learned the copies by heart shows even less."""
_SPARSE = 0.1
_PROFILED_ROWS = 4_000


@dataclass(frozen=True)
class Lookalikes:
    """A sample of feature vectors, each with a few people who have it, to detect copied rows.

    Vectors are picked by their hash, so every part of the table picks the same ones. `rows` has
    vector, person, weight, outcome, and error: the squared residual, or NaN if not audited.
    """

    rows: pl.DataFrame

    @classmethod
    def of(cls, rows: Mapping[str, Ints | Floats], share: float, seed: int) -> "Lookalikes":
        """Sample one part of the table, keeping about `share` of its feature vectors."""
        vector, person = (np.asarray(rows[name], np.int64) for name in ("vector", "person"))
        kept = np.flatnonzero((uniform(vector, seed, "copies") < share) & (rows["weight"] > 0))
        sample = pl.DataFrame({name: values[kept] for name, values in rows.items()})
        return cls(_thinned(sample.with_columns(draw=uniform(person[kept], seed, "copies"))))

    def __add__(self, other: "Lookalikes") -> "Lookalikes":
        return Lookalikes(_thinned(pl.concat([self.rows, other.rows])))

    @property
    def vectors(self) -> int:
        """How many different feature vectors the sample holds."""
        return self.rows["vector"].n_unique()

    def copied_share(self) -> float:
        """The estimated share of audited feature vectors with a copied row; 0 unless certain."""
        audited = self.rows.filter(pl.col("error").is_not_nan())
        first = audited.unique("vector", keep="first", maintain_order=True)
        pairs = first.join(self.rows, on="vector", suffix="_other", maintain_order="left_right")
        pairs = pairs.filter(pl.col("person") != pl.col("person_other"))
        pairs = pairs.unique("vector", keep="first", maintain_order=True)
        if pairs.is_empty():
            return 0.0
        own, other, error = pairs.select("outcome", "outcome_other", "error").to_numpy().T
        worst = _MOST_ERROR * np.sum((own - first["outcome"].to_numpy().mean()) ** 2)
        expected = 2 * np.clip(error.sum(), _LEAST_ERROR * own.var() * len(own), worst)
        seen = np.sum(own != other)
        if seen > expected / 2 or pdtr(seen, expected) > _FALSE_ALARM:
            return 0.0
        share = float((1 - seen / expected) * pairs.height / first.height)
        return share if share >= _LEAST_SHARE else 0.0


def vectors_of(people: pl.DataFrame, columns: Sequence[str]) -> Ints:
    """A hash of each row's values in these columns, so that equal rows get the same number."""
    compared = [people.get_column(name) for name in columns]
    return row_hashes(pl.DataFrame(compared or None, height=people.height)).view(np.int64)


def is_coarse(people: pl.DataFrame, columns: Sequence[str], vectors: float) -> bool:
    """Whether the columns vary so little that, among `vectors` rows, many would match by chance."""
    _, rows = np.unique(vectors_of(people, columns), return_index=True)
    different = people[rows[:_PROFILED_ROWS]]
    pairs, chance = max(different.height * (different.height - 1), 1), 1.0
    for column in map(different.get_column, columns):
        counts = column.alias("").unique_counts().to_numpy().astype(np.float64)
        chance *= (counts * (counts - 1)).sum() / pairs
    return vectors * chance > _SPARSE


def _thinned(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep at most two audited people and two others per feature vector, picked at random."""
    vector, person = rows["vector"].to_numpy(), rows["person"].to_numpy()
    audited = rows["error"].is_not_nan().to_numpy()
    order = np.lexsort((rows["draw"].to_numpy(), audited, vector))
    order = order[~_repeats([vector[order], person[order]], 1)]
    return rows[order[~_repeats([vector[order], audited[order]], 2)]]


def _repeats(keys: Sequence[Ints | Mask], back: int) -> Mask:
    """Whether each row has the keys of the row so many places before it."""
    same = np.zeros(len(keys[0]), np.bool_)
    same[back:] = np.logical_and.reduce([key[back:] == key[:-back] for key in keys])
    return same
