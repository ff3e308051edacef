"""Rare outcomes, for which an error of a few points is a multiple of the rate itself."""

import polars as pl

_COMMON, _USUAL_ALPHA, _LEAST_ALPHA = 0.1, 0.05, 0.005


def default_alpha(rarer_rate: float | None) -> float:
    """The tolerance for a study that states none: half the rarer outcome's rate, within limits."""
    if rarer_rate is None or rarer_rate >= _COMMON:
        return _USUAL_ALPHA
    return max(round(rarer_rate / 2, 3), _LEAST_ALPHA)


def is_too_coarse(alpha: float, rarer_rate: float) -> bool:
    """Whether a score could nearly double the rarer outcome's chance, and stay within α."""
    return alpha > 0.75 * rarer_rate


def with_ratios(cohorts: pl.DataFrame) -> pl.DataFrame:
    """Add each cohort's observed over expected rate of the outcome that is rarer for everyone."""
    score, is_rarer = pl.col("mean_score"), pl.col("mean_label").first() <= 0.5
    expected = pl.when(is_rarer).then(score).otherwise(1 - score)
    ratios = [
        pl.when(expected > 1e-12)
        .then(1 + pl.when(is_rarer).then(-pl.col(bias)).otherwise(pl.col(turned)) / expected)
        .clip(0)
        for bias, turned in (("bias", "bias"), ("upper", "lower"), ("lower", "upper"))
    ]
    names = "observed_over_expected", "ratio_lower", "ratio_upper"
    return cohorts.with_columns(**dict(zip(names, ratios, strict=True)))
