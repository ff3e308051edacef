"""Additive distortion (Definition 4): how distances between people differ between two spaces."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy  # which imports scipy.spatial only when that is first used
from numpy.typing import ArrayLike

from betterworld.core.arrays import Floats
from betterworld.core.worldviews.distances import mean_distance, mean_distortion, pairs_of
from betterworld.core.worldviews.inputs import paired
from betterworld.core.worldviews.rows import content_keys

MOST_PAIRS = 500_000
_CLIMBS = 4


@dataclass(frozen=True)
class Distortion:
    """How much the distance between two people changes, over all pairs of different people."""

    maximum: float
    """ρ_f. Exact if `exact`, or if both spaces have one dimension; otherwise a lower bound."""
    p95: float
    median: float
    mean: float
    """Exact if `exact`, or if both spaces have one dimension."""
    exact: bool
    """False if the pairs were sampled."""
    status: Literal["ok", "one_row", "constant"]


def distortion(
    source: ArrayLike,
    target: ArrayLike,
    normalise: bool = False,
    *,
    weights: ArrayLike | None = None,
    seed: int = 0,
) -> Distortion:
    """Measure |distance in `source` − distance in `target`| over pairs of people.

    Each space has a number or a row of numbers for each person, in the same order. Distances are
    Euclidean, and in the spaces' own units unless `normalise` divides each by its mean distance.
    This is ρ_f for the map at hand, not the least distortion of any map.
    """
    before, after, weight = paired(source, target, weights, seed)
    rows = np.flatnonzero(weight)
    rows = rows[np.argsort(content_keys([*before.T, *after.T, weight], len(weight), seed)[rows])]
    before, after, weight = before[rows], after[rows], weight[rows]
    if normalise:
        before, after = (
            points / (mean_distance(points, weight, MOST_PAIRS, seed) or 1.0)
            for points in (before, after)
        )
    return distortion_of(before, after, weight, MOST_PAIRS, seed)


def distortion_of(
    source: Floats, target: Floats, weight: Floats, most_pairs: int, seed: int
) -> Distortion:
    """Summarise how pairwise distances differ between two validated, consistently sorted arrays."""
    if len(weight) == 1:
        return Distortion(0.0, 0.0, 0.0, 0.0, True, "one_row")
    pairs = pairs_of(weight, most_pairs, seed)
    changes = np.abs(pairs.distances(source) - pairs.distances(target))
    median, p95 = np.quantile(changes, [0.5, 0.95], weights=pairs.share, method="inverted_cdf")
    maximum, total = float(changes.max()), pairs.mean(changes)
    if not pairs.exact and source.shape[1] == target.shape[1] == 1:
        before, after = source[:, 0], target[:, 0]
        maximum = max(_most_shrunk(before, after), _most_shrunk(after, before))
        total = mean_distortion(source, target, weight, most_pairs, seed)
    elif not pairs.exact:
        maximum = max(maximum, _climbed(source, target, int(pairs.first[changes.argmax()])))
    constant = not (np.ptp(source, axis=0).any() and np.ptp(target, axis=0).any())
    mean = total / float(pairs.share.sum())
    status: Literal["ok", "constant"] = "constant" if constant else "ok"
    return Distortion(maximum, float(p95), float(median), mean, pairs.exact, status)


def _most_shrunk(before: Floats, after: Floats) -> float:
    """The largest |Δbefore| − |Δafter|. In the order of `after`, that is the largest rise of
    before − after, or of −before − after."""
    order = np.argsort(after)
    before, after = before[order] - before[0], after[order] - after[0]
    lines = (before - after, -before - after)
    return max(float((line - np.minimum.accumulate(line)).max()) for line in lines)


def _climbed(source: Floats, target: Floats, row: int) -> float:
    """A lower bound on the largest distortion, found by stepping from a row to its worst partner.

    Random pairs alone would miss outliers.
    """
    worst = 0.0
    for _ in range(_CLIMBS):
        before, after = (scipy.spatial.distance.cdist(p[[row]], p)[0] for p in (source, target))
        changes = np.abs(before - after)
        if changes.max() <= worst:
            break
        row, worst = int(changes.argmax()), float(changes.max())
    return worst
