"""Regression-adjusted gaps between groups: differences among people alike in other variables."""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from betterworld.core.arrays import Floats, Mask
from betterworld.core.worldviews.entry import Entry
from betterworld.core.worldviews.layout import FLOOR_ERRORS, Layout

_MOST_INFLATION = 100
"""Past this variance inflation the source all but names the group, and nobody is comparable."""
NO_OVERLAP = "too few people of different groups are alike"


class _Fit(NamedTuple):
    """A regression of targets on groups. `gaps` and `errors` have a row for each group but the
    reference, and a column for each target."""

    gaps: Floats
    errors: Floats
    known: Mask
    explained: Floats
    """The part of each person's targets that the source accounts for."""


def adjusted_gaps(source: Layout, targets: list[Layout]) -> list[list[Entry]]:
    """Estimate group gaps in each target, adjusted for piecewise-linear terms in the source.

    Each target gets an entry for each group but the reference. The gap is the group's
    coefficient, and its noise floor is 1.96 robust standard errors.
    """
    if not (panel := source.panel).others:
        return [[] for _ in targets]
    marks = np.repeat(np.eye(len(panel.parts))[:, 1:], [len(part) for part in panel.parts], axis=0)
    values = np.column_stack([target.space.axis for target in targets])
    points = source.space.points
    basis = [np.ones(len(points)), *_broken_lines(points, 10 if points.shape[1] <= 3 else 4)]
    # Threaded matrix products round differently from one number of cores to another.
    with threadpool_limits(1, "blas"):
        fit = _fitted(basis, marks, values, panel.weight)
        if not source.on_a_line:
            # A score bends as its features add up, and a group that sits at one end of the bend
            # would be blamed for it.
            fit = _fitted(basis + _broken_lines(fit.explained, 10), marks, values, panel.weight)

    def entry(place: int, column: int) -> Entry:
        ends = source.name, targets[column].name
        about = ("adjusted_gap", *ends, panel.names[place + 1], panel.names[0])
        if not fit.known[place]:
            return Entry(*about).undefined(NO_OVERLAP)
        gap, error = float(fit.gaps[place, column]), float(fit.errors[place, column])
        return Entry(*about, gap, FLOOR_ERRORS * error, exact=panel.exact)

    return [[entry(g - 1, column) for g in panel.others] for column in range(len(targets))]


def _fitted(lines: list[Floats], marks: Floats, values: Floats, weight: Floats) -> _Fit:
    """Weighted least squares, with the source partialled out of the groups and the values."""
    root, groups = np.sqrt(weight / weight.sum())[:, None], marks.shape[1]
    basis, stacked = np.array(lines).T, np.hstack([marks, values]) * root
    basis *= root
    slopes, _, rank, _ = np.linalg.lstsq(basis.T @ basis, basis.T @ stacked, rcond=1e-12)
    own, rest = np.hsplit(stacked - basis @ slopes, [groups])
    shares = (marks * root**2).sum(axis=0)
    inverse = np.linalg.inv(own.T @ own + np.diag(1e-9 * shares))
    influence = own @ inverse
    gaps = influence.T @ rest
    residuals, spare = rest - own @ gaps, len(root) - rank - groups
    return _Fit(
        gaps,
        errors=np.sqrt((influence**2).T @ residuals**2 * len(root) / max(spare, 1)),
        known=(np.diag(inverse) * shares * (1 - shares) < _MOST_INFLATION) & (spare > 0),
        explained=values - marks @ gaps - residuals / root,
    )


def _broken_lines(points: Floats, pieces: int) -> list[Floats]:
    lines, bends = [], np.arange(1, pieces) / pieces
    for column in points.T:
        if span := np.ptp(column):
            line = (column - column.min()) / span
            two_valued = ((line == 0) | (line == 1)).all()
            knots = np.zeros(0) if two_valued else np.unique(np.quantile(line, bends))
            lines += [line, *(np.maximum(line - knot, 0) for knot in knots if 0 < knot < 1)]
    return lines
