"""How far a score is from the truth, or from the outcomes where nobody knows the truth."""

from itertools import combinations

import numpy as np
import polars as pl

FEWEST_IN_SLICE = 0.02


def bands(column):
    """A code for each category, or for each quarter of a measurement."""
    if column.dtype == pl.String or column.n_unique() <= 12:
        return column.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    values = column.to_numpy()
    edges = np.unique(np.nanquantile(values, [0.25, 0.5, 0.75]))
    return np.where(np.isnan(values), 4, np.digitize(values, edges, right=True))


def rmse(score, truth):
    return float(np.sqrt(np.mean((score - truth) ** 2)))


def log_loss(score, outcome):
    """A score is taken to be no surer than 999,999 to 1, which spares those of exactly 0 or 1."""
    return float(-np.log(np.where(outcome, score, 1 - score).clip(1e-6)).mean())


def worst_cohort(people, columns, score, truth):
    """The worst calibration error of a cohort of one or two columns and at least 1% of the people.

    A cohort's error is the mean, over its people, of how far off their level is on average.
    """
    level, miss = np.minimum(score * 20, 19).astype(np.int64), truth - score
    codes, worst = [bands(people[name]) for name in columns], 0.0
    for code in (*codes, *(a * (b.max() + 1) + b for a, b in combinations(codes, 2))):
        size = np.bincount(code)
        off = np.abs(np.bincount(code * 20 + level, miss, len(size) * 20)).reshape(-1, 20).sum(1)
        large = size >= 0.01 * len(score)
        worst = max(worst, (off[large] / size[large]).max(initial=0))
    return float(worst)


def worst_slice(people, columns, score, truth):
    """The worst error of a slice: one value or quarter of one column, and 2% of the people or more.

    A slice's error is the range of its cumulative residuals, in order of score, per person. Unlike
    an error by levels, it stays small for a true score when `truth` holds only outcomes.
    """
    order, worst = np.argsort(score, kind="stable"), 0.0
    miss = (truth - score)[order]
    for name in columns:
        code = bands(people[name])[order]
        for value in np.flatnonzero(np.bincount(code) >= max(FEWEST_IN_SLICE * len(score), 30)):
            running = np.cumsum(miss[code == value])
            worst = max(worst, np.ptp(np.append(running, 0)) / len(running))
    return float(worst)
