"""Paired group skew: do distances change more between groups than within them, across two spaces?

This is our computable form of the group skew of Friedler, Scheidegger and Venkatasubramanian.
Each row is one person in both spaces, and that pairing replaces their search for a coupling.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, isqrt
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from betterworld.core.arrays import Floats, Ints
from betterworld.core.randomness import generator
from betterworld.core.worldviews.distances import mean_distance, mean_distortion, pairs_of
from betterworld.core.worldviews.inputs import group_codes, paired
from betterworld.core.worldviews.rows import content_keys, members, pooled
from betterworld.core.worldviews.transport import wasserstein_distances

Status = Literal["ok", "one_group", "constant", "no_within", "one_row_group"]

ROUNDING = 1e-9
"""A distortion this small beside the distances themselves is rounding error."""
_MOST_PAIRS = _MOST_COSTS = 1_000_000
_MOST_GROUP_PAIRS = 2_000
_SHUFFLES = 3


@dataclass(frozen=True)
class GroupSkew:
    between: float
    """How much the Wasserstein distances between groups change."""
    within: float
    """How much the distances between members of one group change."""
    skew: float | None
    """between / within, or None for the reason in `status`."""
    floor: float
    """`between` when the same people are shuffled among the groups: the mean of three tries."""
    exact: bool
    """False if rows or pairs were sampled."""
    status: Status


def group_skew(
    source: ArrayLike,
    target: ArrayLike,
    groups: ArrayLike,
    normalise: bool = True,
    *,
    weights: ArrayLike | None = None,
    seed: int = 0,
) -> GroupSkew:
    """Measure group skew: between-group over within-group distance change, `source` to `target`.

    Each space has a number or a row of numbers for each person, and `groups` a label. `normalise`
    divides each space by its mean within-group distance; turn it off if they share their units.
    Two groups that swap places have no skew, so look at their means as well.
    """
    before, after, weight = paired(source, target, weights, seed)
    kept = weight > 0
    group = group_codes(groups, len(weight))[kept]
    before, after, weight = before[kept], after[kept], weight[kept]
    keys = content_keys([*before.T, *after.T, weight], len(weight), seed)
    parts = members(group, keys)
    most_pairs = max(_MOST_PAIRS // len(parts), 5_000)

    (source_unit, source_flat), (target_unit, target_flat) = (
        unit_of(points, weight, parts, most_pairs, seed) for points in (before, after)
    )
    flat, noise = source_flat or target_flat, ROUNDING * max(source_unit, target_unit)
    if normalise:
        before, after, noise = before / source_unit, after / target_unit, ROUNDING
    inside = [mean_distortion(before[r], after[r], weight[r], most_pairs, seed) for r in parts]
    within = float(np.mean(inside)) / 2
    within = within if within > noise else 0.0

    group_pairs = comb(len(parts), 2)
    most_rows = max(isqrt(_MOST_COSTS // min(group_pairs or 1, _MOST_GROUP_PAIRS)), 30)
    cuts, everyone = np.cumsum([len(rows) for rows in parts])[:-1], np.concatenate(parts)
    shuffles = (generator(seed, "shuffle", turn).permutation(everyone) for turn in range(_SHUFFLES))
    between, *floors = (
        _between(before, after, weight, np.split(rows, cuts), most_rows, seed)
        for rows in (everyone, *shuffles)
    )

    largest, on_a_line = len(parts[0]), before.shape[1] == after.shape[1] == 1
    every_row = comb(largest, 2) <= most_pairs and (largest <= most_rows or not group_pairs)
    defined = len(parts) > 1 and within > 0 and not (flat and normalise)
    return GroupSkew(
        between=between,
        within=within,
        skew=between / within if defined else None,
        floor=float(np.mean(floors)),
        exact=group_pairs <= _MOST_GROUP_PAIRS and (on_a_line or every_row),
        status=_status(parts, flat, within),
    )


def unit_of(
    points: Floats, weight: Floats, parts: Sequence[Ints], most_pairs: int, seed: int
) -> tuple[float, bool]:
    """The mean over groups of the mean distance between their members, and whether that is 0.

    If it is, the mean distance over everyone stands in for it, or 1 if everyone is alike.
    """
    each = [mean_distance(points[rows], weight[rows], most_pairs, seed) for rows in parts]
    if any(each):
        return float(np.mean(each)), False
    rows = np.concatenate(parts)
    return mean_distance(points[rows], weight[rows], most_pairs, seed) or 1.0, True


def _status(parts: list[Ints], flat: bool, within: float) -> Status:
    if len(parts) == 1:
        return "one_group"
    if flat:
        return "constant"
    if not within:
        return "no_within"
    return "one_row_group" if min(map(len, parts)) == 1 else "ok"


def _between(
    source: Floats, target: Floats, weight: Floats, parts: list[Ints], most_rows: int, seed: int
) -> float:
    """The weighted mean change, from source to target, in Wasserstein distances between groups."""
    pairs = pairs_of(np.array([weight[rows].sum() for rows in parts]), _MOST_GROUP_PAIRS, seed)
    changes = []
    for one, other in zip(pairs.first, pairs.second, strict=True):
        rows, side = pooled(parts[one], parts[other])
        (before,), (after,) = (
            wasserstein_distances(points[rows], weight[rows], [side], most_rows, matched=False)
            for points in (source, target)
        )
        changes.append(abs(before - after))
    return pairs.mean(np.array(changes)) / 2 / max(comb(len(parts), 2), 1)
