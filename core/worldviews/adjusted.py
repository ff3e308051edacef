"""The gap between groups among people who stand at the same place in another space."""

import numpy as np
from threadpoolctl import threadpool_limits

from betterworld.core.arrays import Floats
from betterworld.core.worldviews.entry import Entry
from betterworld.core.worldviews.layout import Layout
from betterworld.core.worldviews.panel import Panel

_MOST_INFLATION = 100
"""Past this variance inflation the source all but names the group, and nobody is comparable."""
_NO_OVERLAP = "too few people of the two groups are alike in the source"


def adjusted_entries(source: Layout, targets: list[Layout], panel: Panel) -> list[Entry]:
    """Regress each target on the groups and a broken line in each of the source's dimensions.

    The gap is the group's coefficient, and its floor is 1.96 robust standard errors.
    """
    if len(panel.parts) == 1:
        return []
    root = np.sqrt(panel.weight / panel.weight.sum())[:, None]
    marks = np.zeros((len(root), len(panel.parts) - 1))
    for place, part in enumerate(panel.parts[1:]):
        marks[part, place] = 1
    values = np.column_stack([target.space.axis for target in targets])
    basis, stacked = _basis(source.space.points) * root, np.hstack([marks, values]) * root
    # Threaded matrix products round differently from one machine's core count to another's.
    with threadpool_limits(1, "blas"):
        fitted, _, rank, _ = np.linalg.lstsq(basis.T @ basis, basis.T @ stacked, rcond=1e-12)
        own, rest = np.hsplit(stacked - basis @ fitted, [marks.shape[1]])
        shares = (marks * root**2).sum(axis=0)
        inverse = np.linalg.inv(own.T @ own + np.diag(1e-9 * shares))
        influence = own @ inverse
        gaps = influence.T @ rest
        variances = (influence**2).T @ (rest - own @ gaps) ** 2
    spare = len(root) - rank - marks.shape[1]
    floors = 1.96 * np.sqrt(variances * len(root) / max(spare, 1))
    known = (np.diag(inverse) * shares * (1 - shares) < _MOST_INFLATION) & (spare > 0)

    entries = []
    for column, target in enumerate(targets):
        for place, group in enumerate(panel.names[1:]):
            about = ("adjusted_gap", source.name, target.name, group, panel.names[0])
            gap, floor = float(gaps[place, column]), float(floors[place, column])
            if known[place]:
                entries.append(Entry(*about, gap, floor, exact=panel.exact))
            else:
                entries.append(Entry(*about, finding="undefined", note=_NO_OVERLAP))
    return entries


def _basis(points: Floats) -> Floats:
    bends = np.linspace(0, 1, 11 if points.shape[1] <= 3 else 5)[1:-1]
    lines = [np.ones(len(points))]
    for column in points.T:
        if span := np.ptp(column):
            line = (column - column.min()) / span
            knots = np.unique(np.quantile(line, bends)) if (line % 1).any() else []
            lines += [line, *(np.maximum(line - knot, 0) for knot in knots if 0 < knot < 1)]
    return np.array(lines).T
