"""Each group's rows by score: its mean score, accuracy and calibration, and where it has outcomes.

Scores are binned at their own quantiles, so any scale gives the same bins.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints, ratio, sums_by
from betterworld.core.audit.groups import FEW_PEOPLE, rank_bin
from betterworld.core.audit.sums import Sums, grid_size
from betterworld.core.decisions.candidates import Candidates, OverAll
from betterworld.core.disclosure import whole_people, whole_rows
from betterworld.core.logistic import logistic_line
from betterworld.core.model.predictor import logit

_FINEST, _GRID = 1_000, 2**20
_SAMPLED = 20_000
"""About how many rows of a batch are enough to place the bins' edges."""
_LEAST_OBSERVED = 0.05
"""The share of a set's rows that must have an outcome, for those to speak for it at all."""
_TERMS = "rows", "people", "observed", "weight", "score", "squares", "good", "bad", "logit", "brier"


@dataclass(frozen=True)
class Performance:
    """Sums by group and score bin, from which each group's accuracy and calibration follow."""

    sums: dict[str, Floats]

    @classmethod
    def of(
        cls, over_all: OverAll, score: str, sizes: Sequence[int], units: Callable[[Floats], Floats]
    ) -> list["Performance"]:
        """Sum all batches, for everyone and then each split into groups; `sizes` counts groups."""
        levels = np.linspace(0, 1, grid_size(10 * sum(sizes), _FINEST) + 1)[1:-1]
        counts = over_all(partial(_histogram, score))
        running = counts["rows"].cumsum()
        edges = np.unique(counts.keys[np.searchsorted(running, levels * running[-1])])
        summed = over_all(partial(_sums, score, edges, sizes, units))
        pieces = np.split(summed, np.cumsum(sizes)[:-1], axis=1)
        return [cls(dict(zip(_TERMS, piece, strict=True))) for piece in pieces]

    def columns(self, reference: Ints, is_probability: bool) -> dict[str, Floats]:
        """By group: standardised mean difference, Gini, KS, calibration slope and Brier score."""
        total = {name: values.sum(axis=1) for name, values in self.sums.items()}
        mean = ratio(total["score"], total["weight"])
        scatter = np.maximum(total["squares"] - mean * total["score"], 1e-12 * total["squares"])
        pooled = ratio(scatter + scatter[reference], total["weight"] + total["weight"][reference])
        good, bad = (ratio(self.sums[n], total[n][:, None], np.nan) for n in ("good", "bad"))
        seen, claimed = self.sums["good"] + self.sums["bad"], 1 if is_probability else np.nan
        slope = logistic_line(ratio(self.sums["logit"], seen), self.sums["good"], seen)[1]
        return {
            "smd": ratio(mean - mean[reference], np.sqrt(pooled) * (reference >= 0), np.nan),
            "gini": (2 * np.sum(good * (bad.cumsum(axis=1) - bad / 2), axis=1) - 1).clip(-1, 1),
            "ks": np.abs((good - bad).cumsum(axis=1)).max(axis=1).clip(0, 1),
            "calibration_slope": claimed * slope,
            "brier": claimed * ratio(total["brier"], seen.sum(axis=1), np.nan),
        }

    def coverage(self, everyone: "Performance", names: pl.DataFrame) -> pl.DataFrame:
        """Count the rows, and those with a known outcome, by group and overall score decile."""
        weight = everyone.sums["weight"][0]
        tenth = np.minimum(10 * (weight.cumsum() - weight / 2) // weight.sum(), 9)
        rows, people, observed = (
            np.column_stack([self.sums[name][:, tenth == t].sum(axis=1) for t in range(10)]).ravel()
            for name in _TERMS[:3]
        )
        return (
            names[np.arange(len(rows)) // 10]
            .with_columns(
                tenth=np.arange(len(rows)) % 10 + 1,
                rows=whole_rows(rows),
                people=whole_people(people),
                observed=whole_rows(observed),
            )
            .with_columns(supported=is_supported())
        )


def is_supported() -> pl.Expr:
    """An expression for whether enough of a set's `rows` have a known outcome to judge it by."""
    rows = pl.col("rows")
    return pl.col("observed") >= pl.max_horizontal(_LEAST_OBSERVED * rows, rows.clip(0, FEW_PEOPLE))


def _histogram(score: str, batch: Candidates) -> Sums:
    every = len(batch.weight) // _SAMPLED + 1
    some = batch.scores[score][::every]
    return Sums.of(rank_bin(some, _GRID), {"rows": np.full(len(some), float(every))})


def _sums(
    name: str,
    edges: Ints,
    sizes: Sequence[int],
    units: Callable[[Floats], Floats],
    batch: Candidates,
) -> Floats:
    score, weight, seen = batch.scores[name], batch.weight, batch.weight * batch.observed
    place, bins, value = (
        np.searchsorted(edges, rank_bin(score, _GRID)),
        len(edges) + 1,
        units(score),
    )
    terms = (
        *(batch.rows, 1 / batch.person_rows, batch.rows * batch.observed),
        *(weight, weight * value, weight * value**2),
        *(seen * batch.favourable, seen * ~batch.favourable),
        *(seen * logit(score), seen * (score - batch.favourable) ** 2),
    )
    pieces = []
    for group, size in zip([0 * place, *batch.groups], sizes, strict=True):
        # UNSEEN is -1, so it fills the first line of bins, which is dropped.
        cell = (group + 1) * bins + place
        pieces.append([sums_by(cell, term, (size + 1) * bins)[bins:] for term in terms])
    return np.hstack(pieces).reshape(len(terms), -1, bins)
