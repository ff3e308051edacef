"""Group-by sums that add across batches, so that an audit's memory does not grow with its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from betterworld.core.arrays import Floats, Ints, largest_by, sums_by

HEAVIEST = "heaviest"
"""The one column that keeps its largest value, not its sum."""
SWING = "swing"
"""The column of squared changes in weight, were outcomes otherwise. It is absent if all are 0."""

_GRID_BUDGET = 2_000_000


@dataclass(frozen=True)
class Sums:
    """Named totals by integer key. Only the keys that occur are kept, in ascending order."""

    keys: Ints
    columns: dict[str, Floats]

    @classmethod
    def of(cls, keys: Ints, columns: Mapping[str, Floats]) -> "Sums":
        """Add up each column by key. Negative keys are left out."""
        if len(keys) and keys.min() < 0:
            kept = np.flatnonzero(keys >= 0)
            keys, columns = keys[kept], {name: values[kept] for name, values in columns.items()}
        first, last = (keys.min(), keys.max()) if len(keys) else (0, -1)
        if last - first < 4 * len(keys):
            slots, index = np.arange(first, last + 1), keys - first
        else:
            slots, index = np.unique(keys, return_inverse=True)
        used = np.flatnonzero(np.bincount(index, minlength=len(slots)))
        totals = {
            name: (largest_by if name == HEAVIEST else sums_by)(index, values, len(slots))[used]
            for name, values in columns.items()
        }
        return cls(slots[used], totals)

    @classmethod
    def stacked(cls, pieces: Sequence["Sums"]) -> "Sums":
        """Concatenate pieces whose keys already ascend from one to the next."""
        columns = {name: np.concatenate([p[name] for p in pieces]) for name in pieces[0].columns}
        return cls(np.concatenate([piece.keys for piece in pieces]), columns)

    def __add__(self, other: "Sums") -> "Sums":
        both = Sums.stacked([self, other])
        return Sums.of(both.keys, both.columns)

    def __getitem__(self, name: str) -> Floats:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self.keys)

    def mean(self, name: str) -> Floats:
        """A column's weighted mean at each key, clipped to [0, 1] against rounding errors."""
        return np.clip(self[name] / self["weight"], 0, 1)


def grid_size(sets: int, most: int) -> int:
    """The number of score bins per set that keeps the total within a memory budget."""
    return min(max(_GRID_BUDGET // sets, 32), most)


def grid_index(score: Floats, size: int) -> Ints:
    """Each score's bin. Bins narrow toward 0 and 1, to tell apart scores for rare outcomes."""
    turned = np.arcsin(np.sqrt(score)) * (2 / np.pi)
    return np.minimum((turned * size).astype(np.int64), size - 1)


def starts(owner: Ints) -> Ints:
    """Where each run of equal values begins, in an ascending array that is not negative."""
    return np.flatnonzero(np.diff(owner, prepend=-1))


def running(owner: Ints, values: Floats) -> Floats:
    """Cumulative sums that begin again with each run of `owner`."""
    total, first = np.cumsum(values), starts(owner)
    return total - np.repeat((total - values)[first], np.diff(first, append=len(owner)))
