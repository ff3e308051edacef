"""Groups: the disjoint sets of people whom a transformation treats alike."""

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
        """Which groups have a marked code in some column."""
        return np.array([any(codes) for codes in product(*map(marks, self.coders))])

    def assign(self, people: pl.DataFrame) -> Ints:
        """Each person's place in `names`, or UNSEEN if they have a value that training had not."""
        return combine(self.coders, [coder.encode(people) for coder in self.coders], people.height)


@dataclass(frozen=True)
class Selection:
    """Two groups: at 1 the people who have one of the listed values in every column, at 0 the
    others. With no columns, everyone is selected."""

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
