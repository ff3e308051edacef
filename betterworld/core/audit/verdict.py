"""An audit's verdict, from the calibration tolerances shown met or missed (Definitions 2, 3)."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.audit.pooling import grown, least_evidence, pooled_alphas
from betterworld.core.audit.residuals import Residuals
from betterworld.core.audit.sums import running, starts

_MOST_DOUBLINGS = 30


@dataclass(frozen=True)
class BiasSizes:
    """Confidence bounds on |mean score − mean label| for each set of people."""

    least: Floats
    most: Floats

    @classmethod
    def of(cls, bias: Mapping[str, Floats]) -> "BiasSizes":
        lower, upper = bias["lower"], bias["upper"]
        return cls(np.maximum(np.maximum(lower, -upper), 0), np.maximum(-lower, upper))


@dataclass(frozen=True)
class Tolerances:
    """For each cohort, the calibration tolerance α below which it is shown to fail (`refuted`),
    and the α at which it is shown to pass, both on average and by score bin (`certified`)."""

    refuted: Floats
    certified: Floats
    worst_case: Floats
    """Like `certified`, but only the largest among the judged cohorts is sure to hold."""

    @classmethod
    def of(
        cls,
        cohorts: BiasSizes,
        cells: BiasSizes,
        residuals: Residuals,
        judged: Mask,
        alpha: float,
        risk: float,
    ) -> "Tolerances":
        """Compute them from two-sided bias intervals for cohorts and bins, at half `risk` each.

        Only one end of each interval can understate an error, which leaves half of the risk for
        pooling. A worst case needs only one cohort's intervals, which leaves nearly all of it.
        """
        owner = residuals.cohort
        least, most = residuals.share_range(np.log(4 * max(len(owner), 1) / risk))
        refuted = np.maximum(cohorts.least, passing_alpha(owner, cells.least, least))
        together, alone = np.tile(passing_alpha(owner, cells.most, most), (2, 1))
        if judged.any():
            risks = [risk / 2 / judged.sum(), risk * (1 - residuals.sizes[judged] / len(owner) / 4)]
            together[judged], alone[judged] = pooled_alphas(
                residuals[np.repeat(judged, residuals.sizes)], together[judged], alpha, risks
            )
        return cls(refuted, np.maximum(cohorts.most, together), np.maximum(cohorts.most, alone))


def verdict(refuted: float, certified: float, alpha: float) -> str:
    """`fail` if calibration error is shown over α, `pass` if shown within, or `inconclusive`."""
    if refuted > alpha:
        return "fail"
    return "pass" if certified <= alpha else "inconclusive"


def with_off(
    cohorts: pl.DataFrame, alpha: float, over_time: Mapping[str, float] | None = None
) -> pl.DataFrame:
    """Add to `cohorts` the one definition of "off" (shown miscalibrated), and `off_by`, how far.

    A judged cohort is off if its error, on average or in some score bins, is shown to exceed α.
    So is one in `over_time`, which has the errors that a monitored model's history shows.
    """
    earlier = pl.col("cohort").replace_strict(over_time or {}, default=0, return_dtype=pl.Float64)
    least = pl.max_horizontal(pl.col("^(error_at_least|alpha_refuted|off_by)$"), earlier)
    judged = pl.col("judged") | (earlier > alpha)
    return cohorts.with_columns(judged, off_by=least, off=judged & (least > alpha))


def passing_alpha(owner: Ints, error: Floats, share: Floats) -> Floats:
    """For each cohort, the least α such that score bins off by over α hold at most α of it."""
    order = np.lexsort((-error, owner))
    excused = running(owner, share[order])
    return np.maximum.reduceat(np.minimum(error[order], excused), starts(owner))


def rows_needed(
    cohorts: BiasSizes, cells: Residuals, known: Floats, rows: int, alpha: float, risk: float
) -> int | None:
    """About how many rows the audit would need to pass, if each score bin's error is `known`.

    It is rounded up to two digits, and None if no number would do.
    """
    tried, surprise = np.full((1, len(cohorts.least)), alpha), -np.log(risk)

    def passes(doublings: float) -> bool:
        growth = 2**doublings
        means = cohorts.least + (cohorts.most - cohorts.least) / np.sqrt(growth)
        evidence = least_evidence(grown(cells, known, growth), tried, surprise)
        return bool(means.max() <= alpha and evidence.min() >= surprise)

    low, high = 0.0, float(_MOST_DOUBLINGS)
    if not rows or not passes(high):
        return None
    while high - low > 0.05:
        middle = (low + high) / 2
        low, high = (low, middle) if passes(middle) else (middle, high)
    unit: int = 10 ** max(floor(log10(rows * 2**high)) - 1, 0)
    return ceil(rows * 2**high / unit) * unit
