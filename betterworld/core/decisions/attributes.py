"""Attributes: the ways of dividing people into groups whose selection rates are compared."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
import polars as pl

from betterworld.core.arrays import Ints, Mask
from betterworld.core.cohorts import Cohorts
from betterworld.core.columns.coders import UNSEEN, Categories, Coder
from betterworld.core.columns.values import Value, label
from betterworld.core.errors import InputError, listing
from betterworld.core.groups import MOST_GROUPS, Crossed, Groups, Selection


@dataclass(frozen=True)
class Named:
    """A split into two groups: 1 for the members of one user-defined cohort, 0 for the rest."""

    cohorts: Cohorts

    @property
    def columns(self) -> tuple[str, ...]:
        return self.cohorts.columns

    @property
    def names(self) -> tuple[str, ...]:
        return ("everyone else", *self.cohorts.named)

    def assign(self, people: pl.DataFrame) -> Ints:
        return np.asarray(self.cohorts.encode(people)[0] + 1)


@dataclass(frozen=True)
class Attribute:
    """A split of people, as by sex, into groups whose selection rates are compared in strata."""

    groups: Groups | Named
    strata: tuple[str, ...]
    """A name for each run of consecutive groups. Most attributes have one, for all groups."""
    least_share: float = 0.0
    """A group with less of everyone's weight is left out."""

    @classmethod
    def of(cls, coders: Sequence[Coder], within: Sequence[Coder] = ()) -> "Attribute":
        """Make a group per combination of `coders`' values, in strata of the `within` columns."""
        name = " & ".join(coder.column for coder in coders)
        strata = [f"{name} within {s}" for s in Crossed(tuple(within)).names] if within else [name]
        return cls(Crossed((*within, *coders)), tuple(strata))

    def controls(self, reference: Mapping[str, Value]) -> Mask:
        """A mask of the groups that may be the reference, given the user's choice by column."""
        if not isinstance(self.groups, Crossed):
            return np.array([True, not isinstance(self.groups, Named)])
        mask = np.ones(1, np.bool_)
        for coder in self.groups.coders:
            allowed = np.ones(len(coder.names), np.bool_)
            # The columns that make the strata come first, and each stratum needs a control.
            if coder.column in reference and len(mask) >= len(self.strata):
                allowed = np.arange(len(allowed)) == control_of(coder, reference[coder.column])
            mask = np.outer(mask, allowed).ravel()
        return mask


def control_of(coder: Coder, value: Value) -> int:
    """The code of the reference group that the user named: a category, or the name of a bin."""
    if label(value) in coder.names:
        return coder.names.index(label(value))
    person = pl.DataFrame({coder.column: [label(value)]})
    if isinstance(coder, Categories) and (code := coder.encode(person)[0]) != UNSEEN:
        return int(code)
    raise InputError(
        f'decision.reference names "{label(value)}", which is no group of "{coder.column}". Its '
        f"groups are {listing(coder.names)}.",
        key="decision.reference",
        column=coder.column,
    )


def attributes_of(
    groups: Groups, within: Collection[str], cohort_columns: Sequence[Coder]
) -> tuple[Attribute, ...]:
    """Splits to compare selection by: the correction's groups, those by stratum, cohort columns."""
    found = []
    if isinstance(groups, Crossed) and groups.coders:
        by = [coder for coder in groups.coders if coder.column not in within]
        strata = [coder for coder in groups.coders if coder.column in within]
        found += [Attribute.of(by), Attribute.of(by, strata)]
    elif isinstance(groups, Selection) and groups.listed:
        columns = [coder for coder in cohort_columns if coder.column in groups.columns]
        # One of a column's two values, against everyone else, is that column over again.
        is_column = len(columns) == 1 and len(columns[0].names) <= 2
        found += [Attribute.of(columns) if is_column else Attribute(groups, (groups.names[1],))]
    return tuple(dict.fromkeys([*found, *(Attribute.of([coder]) for coder in cohort_columns)]))


def cohort_attributes(
    cohorts: Cohorts, listed: Sequence[Attribute], gamma: float
) -> Iterator[Attribute]:
    """Yield more splits to compare selection by: named cohorts, and intersections not `listed`.

    Strata are meant to differ, so an intersection with one of their columns is left out.
    """
    for name, rule in cohorts.named.items():
        yield Attribute(Named(Cohorts(named={name: rule})), (name,))
    done = [set(each.groups.columns) for each in listed if len(each.strata) == 1]
    stratified = (set(each.groups.columns) for each in listed if len(each.strata) > 1)
    strata = {name for columns in stratified for name in columns - done[0]}
    for places in cohorts.column_sets:
        coders = [cohorts.coders[place] for place in places]
        columns = {coder.column for coder in coders}
        is_new = len(coders) > 1 and columns not in done and strata.isdisjoint(columns)
        if is_new and prod(len(coder.names) for coder in coders) <= MOST_GROUPS:
            yield replace(Attribute.of(coders), least_share=gamma)
