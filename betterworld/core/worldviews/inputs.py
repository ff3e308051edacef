"""Checks and conversions for the arrays that users give to `distortion` and `group_skew`."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from betterworld.core.arrays import Floats, Ints
from betterworld.core.errors import InputError, counted

LARGEST = 1e150
"""Squares of anything larger overflow."""


def paired(
    source: ArrayLike, target: ArrayLike, weights: ArrayLike | None, seed: int
) -> tuple[Floats, Floats, Floats]:
    """Validate `source` and `target`, and return them as 2-D arrays, with a weight for each row."""
    if not 0 <= seed < 2**63:
        raise InputError(f"seed must be a whole number from 0 to 2**63 - 1, not {seed}.")
    before, after = _points("source", source), _points("target", target)
    weight = np.ones((len(before), 1)) if weights is None else _points("weights", weights)
    _expect_rows("target", len(after), len(before))
    _expect_rows("weights", weight.size, len(before))
    if (weight < 0).any() or not weight.any():
        raise InputError("weights must not be negative, nor all zero.")
    return before, after, weight[:, 0] / weight.max()


def group_codes(groups: ArrayLike, rows: int) -> Ints:
    """Encode group labels as integers. Missing labels make one group."""
    if isinstance(groups, pl.Series):
        groups = groups.rank("dense").fill_null(0)
    labels = np.asarray(groups, None if hasattr(groups, "dtype") else object)
    if labels.ndim != 1:
        raise InputError(f"groups needs one label for each row, and has the shape {labels.shape}.")
    _expect_rows("groups", len(labels), rows)
    if labels.dtype != object:
        return np.unique(labels, return_inverse=True)[1]
    codes: dict[object, int] = {}
    # NaN differs from itself, and would otherwise make a group of each such row.
    known = (None if isinstance(label, float) and np.isnan(label) else label for label in labels)
    return np.fromiter((codes.setdefault(label, len(codes)) for label in known), np.int64)


def _points(name: str, values: ArrayLike) -> Floats:
    try:
        points = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be numbers, with the same count in each row. Encode any text first."
        ) from None
    if points.ndim not in (1, 2) or not points.size:
        raise InputError(
            f"{name} has the shape {points.shape}. Give a number or a row of numbers for each "
            "person, and at least one person."
        )
    points = points.reshape(len(points), -1)
    if bad := int((~(np.abs(points) <= LARGEST)).any(axis=1).sum()):
        raise InputError(
            f"{name} has {counted(bad, 'row')} with a value that is missing, infinite or beyond "
            f"{LARGEST:g}. Fill or drop them."
        )
    return points


def _expect_rows(name: str, found: int, rows: int) -> None:
    if found != rows:
        raise InputError(
            f"source has {counted(rows, 'row')} and {name} has {found:,}. Each row must be the "
            "same person in both."
        )
