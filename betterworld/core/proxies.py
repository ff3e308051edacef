"""Groups that are given as probabilities, such as race estimated from surname and address."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from betterworld.core.arrays import Floats, Ints, ratio
from betterworld.core.columns.coders import UNSEEN, Categories
from betterworld.core.columns.values import numbers
from betterworld.core.groups import Groups

_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Proxy:
    """An unrecorded attribute, such as race, given as one column of probabilities per group."""

    coder: Categories
    columns: tuple[str, ...]
    known: str | None = None
    """The stored column that has the true group of some people."""

    @property
    def name(self) -> str:
        return self.coder.column

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.columns, *filter(None, [self.known]))

    def given(self, people: pl.DataFrame) -> Floats:
        """The group probabilities as the table has them: a row per person, a column per group."""
        return np.column_stack([numbers(people.get_column(name)) for name in self.columns])

    def probabilities(self, people: pl.DataFrame) -> Floats:
        """Each person's group probabilities, clipped to [0, 1] and rescaled to add up to 1."""
        given = np.fmin(np.fmax(self.given(people), 0), 1)
        return ratio(given, given.sum(axis=1, keepdims=True))

    def known_groups(self, people: pl.DataFrame) -> Ints:
        """The code of each person's recorded true group, or UNSEEN where it is not known."""
        if self.known is None:
            return np.full(people.height, UNSEEN)
        return self.coder.encode(people.get_column(self.known).to_frame(self.name))

    def column(self, codes: Ints) -> pl.Series:
        """Turn group codes into a Series of the groups' names."""
        return pl.Series(self.name, self.coder.values, pl.String).gather(codes)

    def drawn(self, people: pl.DataFrame, draw: Floats) -> pl.Series:
        """A group for each person, picked with its probability by a uniform draw."""
        passed = self.probabilities(people).cumsum(axis=1)[:, :-1] <= draw[:, None]
        return self.column(passed.sum(axis=1))


@dataclass(frozen=True)
class WeightedRows:
    """Rows split into one per possible group, with its probability. Attributes are independent."""

    source: Ints
    """The place of the person's own row. It ascends."""
    share: Floats
    """The probability of this row's groups. A person's shares add up to 1."""
    truth: Floats
    """The same, given the person's known groups. NaN if a column of known groups is blank."""
    groups: dict[str, pl.Series]

    @classmethod
    def of(cls, proxies: Sequence[Proxy], people: pl.DataFrame) -> "WeightedRows":
        source, groups = np.arange(people.height), dict[str, pl.Series]()
        share = truth = np.ones(people.height)
        for proxy in proxies:
            chance, known = proxy.probabilities(people)[source], proxy.known_groups(people)[source]
            is_true = known[:, None] == np.arange(len(proxy.columns))
            row, code = np.nonzero((chance > _NEGLIGIBLE) | is_true)
            sure = np.where(known[:, None] == UNSEEN, np.nan, is_true) if proxy.known else chance
            source, truth = source[row], truth[row] * sure[row, code]
            share = share[row] * np.maximum(chance[row, code], _NEGLIGIBLE)
            groups = {name: values.gather(row) for name, values in groups.items()}
            groups[proxy.name] = proxy.column(code)
        return cls(source, share, truth, groups)


def memberships(groups: Groups, proxies: Sequence[Proxy], people: pl.DataFrame) -> sparse.csr_array:
    """A sparse people-by-groups matrix of membership probabilities; 0 or 1 without proxies."""
    rows = WeightedRows.of(proxies, people)
    group = groups.assign(people[rows.source].with_columns(**rows.groups))
    return sparse.csr_array((rows.share, (rows.source, group)), (people.height, len(groups.names)))


def linear_estimator(
    groups: Groups, proxies: Sequence[Proxy], people: pl.DataFrame, weight: Floats
) -> tuple[Floats, Floats]:
    """Regress on group probabilities: each person's coefficient in each group's estimated
    selection rate, and the matrix that maps expected probabilities to those of the true groups."""
    chances = memberships(groups, proxies, people)
    weighted = sparse.diags_array(weight) @ chances
    inverse = np.linalg.pinv((chances.T @ weighted).toarray(), 1e-10, hermitian=True)
    return weighted @ inverse, inverse * weighted.sum(axis=0)
