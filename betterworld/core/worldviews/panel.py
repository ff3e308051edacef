"""Draw the size-limited sample of people, in a few groups, on which worldview tests are run."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from betterworld.core.arrays import Floats, Ints, Mask, sums_by
from betterworld.core.columns.coders import UNSEEN
from betterworld.core.groups import Groups
from betterworld.core.holdout import Scored
from betterworld.core.randomness import generator
from betterworld.core.worldviews.rows import members, pooled, spaced

FEWEST_PEOPLE = 30
"""In a group. Percentiles of fewer would say little, and would describe individuals."""
MOST_GROUPS = 12
MOST_PEOPLE = 30_000
POOLED = "all smaller groups"
SHUFFLES = 19
"""A gap between like groups is the largest of twenty, with these, one time in twenty."""


@dataclass(frozen=True)
class Panel:
    """The rows sampled for the worldview tests, by group. The first group is the reference."""

    rows: Ints
    weight: Floats
    names: tuple[str, ...]
    parts: tuple[Ints, ...]
    """Each group's places in `rows`."""
    left_out: int
    """Rows that lack the construct, or whose groups are too small even when pooled."""
    exact: bool
    """False if a group was sampled, or a person had several rows."""
    seed: int

    @property
    def others(self) -> range:
        """The groups that are compared with the reference."""
        return range(1, len(self.parts))

    @cached_property
    def shuffles(self) -> dict[int, list[Mask]]:
        """Permutations of the labels of each group and the reference, for measuring chance gaps.

        Every space uses the same ones, so that the difference of two gaps has a noise floor too.
        """
        random = generator(self.seed, "shuffle")
        sides = {group: pooled(self.parts[0], self.parts[group])[1] for group in self.others}
        return {g: [random.permutation(sides[g]) for _ in range(SHUFFLES)] for g in sides}


def panel_of(sample: Scored, groups: Groups, usable: Mask, keys: Ints, seed: int) -> Panel | None:
    """Sample the usable rows by group, pooling small groups. None if there are too few people."""
    rows = np.flatnonzero(usable & (sample.weight > 0))
    if len(rows) < FEWEST_PEOPLE:
        return None
    weight, count = sample.weight[rows] / sample.weight.max(), len(rows)
    if sample.person_rows.max() > 1:
        # One row stands for each person, or the noise floors would count them many times.
        order = np.argsort(keys[rows])
        people = np.unique(sample.person[rows[order]], return_index=True, return_inverse=True)
        rows, weight = rows[order][people[1]], sums_by(people[2], weight[order], len(people[0]))
    group, keys = groups.assign(sample.people)[rows], keys[rows]

    parts = members(group, keys)
    large = [p for p in parts if len(p) >= FEWEST_PEOPLE and group[p[0]] != UNSEEN]
    large = large[: MOST_GROUPS - (len(parts) > MOST_GROUPS)]
    names = [groups.names[group[part[0]]] for part in large]
    rest = np.flatnonzero(~np.isin(group, [group[part[0]] for part in large]))
    if len(rest) >= FEWEST_PEOPLE:
        large, names = [*large, rest[np.argsort(keys[rest])]], [*names, POOLED]
    if not large:
        return None

    most = MOST_PEOPLE // len(large)
    kept = [p if len(p) <= most else p[spaced(np.ones(len(p)), most)] for p in large]
    weights = [weight[k] * (len(p) / len(k)) for k, p in zip(kept, large, strict=True)]
    ends = list(accumulate(map(len, kept)))
    return Panel(
        rows[np.concatenate(kept)],
        np.concatenate(weights),
        tuple(names),
        tuple(np.split(np.arange(ends[-1]), ends[:-1])),
        left_out=int((~usable).sum()) + (len(rest) if len(rest) < FEWEST_PEOPLE else 0),
        exact=len(rows) == count and max(map(len, large)) <= most,
        seed=seed,
    )
