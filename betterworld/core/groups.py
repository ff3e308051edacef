"""Groups: the disjoint sets of people whom the declared correction of risks treats alike."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import numpy as np
import polars as pl

from betterworld.core.arrays import Ints, Mask
from betterworld.core.cohorts import EVERYONE
from betterworld.core.columns.coders import UNSEEN, Categories, Coder, combine, condition
from betterworld.core.errors import InputError

MOST_GROUPS = 10_000


@dataclass(frozen=True)
class Crossed:
    """One group for each combination of the columns' values. Some may hold nobody."""

    coders: tuple[Coder, ...] = ()

    def __post_init__(self) -> None:
        count = prod(len(coder.names) for coder in self.coders)
        if count > MOST_GROUPS:
            raise InputError(
                f"Columns {', '.join(self.columns)} make {count:,} groups; the limit is "
                f"{MOST_GROUPS:,}. Group by fewer or coarser columns.",
                column=self.columns[-1],
            )

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(coder.column for coder in self.coders)

    @cached_property
    def names(self) -> tuple[str, ...]:
        crossed = product(*(coder.names for coder in self.coders))
        return tuple(" & ".join(parts) or EVERYONE for parts in crossed)

    def marked(self, marks: Callable[[Coder], list[bool]]) -> Mask:
        """A mask of the groups that have, in any column, a value for which `marks` is true."""
        return np.array([any(codes) for codes in product(*map(marks, self.coders))])

    def assign(self, people: pl.DataFrame) -> Ints:
        """Each person's group as an index in `names`, or UNSEEN for a value new since training."""
        return combine(self.coders, [coder.encode(people) for coder in self.coders], people.height)


@dataclass(frozen=True)
class Selection:
    """A split into two groups: group 1 has one of the listed values in every column, and group 0
    is everyone else. With no columns, everyone is in group 1."""

    listed: tuple[Categories, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(coder.column for coder in self.listed)

    @cached_property
    def names(self) -> tuple[str, ...]:
        choices = (" | ".join(condition(c.column, v) for v in c.values) for c in self.listed)
        several = len(self.listed) > 1
        selected = " & ".join(f"({c})" if several and " | " in c else c for c in choices)
        return ("everyone else", selected or EVERYONE)

    def assign(self, people: pl.DataFrame) -> Ints:
        selected = np.ones(people.height, np.int64)
        for coder in self.listed:
            selected &= coder.encode(people) != UNSEEN
        return selected


Groups = Crossed | Selection
