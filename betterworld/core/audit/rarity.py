"""Calibration tolerances and ratios for rare outcomes, where a small error multiplies the rate."""

import polars as pl

_COMMON, _USUAL_ALPHA, _LEAST_ALPHA = 0.1, 0.05, 0.005


def default_alpha(rarer_rate: float | None) -> float:
    """The default calibration tolerance: half the rarer outcome's rate, kept in [0.005, 0.05]."""
    if rarer_rate is None or rarer_rate >= _COMMON:
        return _USUAL_ALPHA
    return max(round(rarer_rate / 2, 3), _LEAST_ALPHA)


def is_too_coarse(alpha: float, rarer_rate: float) -> bool:
    """Whether the calibration tolerance α is so wide that the rarer outcome could nearly double."""
    return alpha > 0.75 * rarer_rate


def with_ratios(cohorts: pl.DataFrame) -> pl.DataFrame:
    """Add each cohort's observed/expected ratio, with interval, for the overall rarer outcome."""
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
