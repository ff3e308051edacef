"""Attributes: the ways of dividing people into groups whose selection rates are compared."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from betterworld.core.columns.coders import Coder
from betterworld.core.groups import Crossed, Groups, Selection


@dataclass(frozen=True)
class Attribute:
    """Disjoint groups, each of which is compared with the others in its stratum."""

    groups: Groups
    strata: tuple[str, ...]
    """A name for each run of consecutive groups. Most attributes have one, for all groups."""

    @classmethod
    def of(cls, coders: Sequence[Coder], within: Sequence[Coder] = ()) -> "Attribute":
        """Each combination of the values of `coders`, inside each of those of `within`."""
        name = " & ".join(coder.column for coder in coders)
        strata = [f"{name} within {s}" for s in Crossed(tuple(within)).names] if within else [name]
        return cls(Crossed((*within, *coders)), tuple(strata))


def attributes_of(
    groups: Groups, within: Collection[str], cohort_columns: Sequence[Coder]
) -> tuple[Attribute, ...]:
    """The transformation's groups as wholes, then by stratum, then each cohort column alone."""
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
