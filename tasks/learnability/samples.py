"""Seeded samples of the table, which keep the learnability check cheap on any size of table."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints
from betterworld.core.columns.coders import Categories, Coder
from betterworld.core.errors import InputError
from betterworld.core.groups import Groups, Selection
from betterworld.core.learnability.subjects import Rows, one_row_each, unusual_rows
from betterworld.core.randomness import uniform
from betterworld.core.transformations.protocol import Correction, Members
from betterworld.tasks.parts import Part
from betterworld.threads import Mapper, in_threads

_TYPICAL_PEOPLE = 1_000
"""A set of 1% of people escapes this many with a chance of 1 in 23,000."""


def subjects(
    mapper: Mapper,
    table: Sequence[Part],
    correction: Correction,
    coders: Mapping[str, Coder],
    seed: int,
) -> Members:
    """Pick people to test a correction on: one per group, or else typical and unusual rows."""
    if correction.by_group:
        present = _present(mapper, table, correction.groups)
        return Members(pl.DataFrame(height=len(present)), present, np.ones(len(present)))
    columns, groups = correction.columns, correction.groups
    listed = [c for c in coders.values() if isinstance(c, Categories) and c.column in columns]
    listed.sort(key=lambda coder: len(coder.values))

    # The first part usually has every value of a column, which then need not be searched again.
    first = unusual_rows(table[0].people(columns), groups, listed)
    lacking = [c for c in listed if first.get_column(c.column).n_unique() < len(c.values)]
    typical_a_part = _TYPICAL_PEOPLE / len(table)

    def typical_and_rare(part: Part) -> tuple[pl.DataFrame, pl.DataFrame]:
        people, draw = part.people(columns), uniform(part.ints("row"), seed, "subjects")
        typical = np.flatnonzero(draw < typical_a_part / len(draw))
        return people[typical], unusual_rows(people, groups, lacking)

    typical, rare = zip(*mapper(typical_and_rare, table), strict=True)
    people = [*typical, unusual_rows(pl.concat([first, *rare]), groups, listed)]
    return correction.members(pl.concat(people, rechunk=True))


def recorded_rows(
    table: Sequence[Part], columns: Iterable[str], rows: int, person: str | None, seed: int
) -> Rows:
    """Sample about `rows` rows that have an outcome, at most one for each id in column `person`."""
    columns = list(dict.fromkeys([*columns, *([person] if person else [])]))
    lengths = list(in_threads(lambda part: np.count_nonzero(part.floats("weight")), table))

    def sampled(part: Part) -> tuple[pl.DataFrame, Floats]:
        draw, weight = uniform(part.ints("row"), seed, "recorded rows"), part.floats("weight")
        kept = np.flatnonzero((draw < rows / max(sum(lengths), 1)) & (weight > 0))
        numbers = draw, weight, part.floats("real_outcome"), part.floats("score")
        return part.people(columns)[kept], np.stack([line[kept] for line in numbers])

    frames, lines = zip(*in_threads(sampled, table), strict=True)
    people, (draw, weight, outcome, score) = pl.concat(frames), np.concatenate(lines, axis=1)
    order = np.argsort(draw)
    if person:
        order, weight = one_row_each(people.get_column(person), order, weight, seed)
    scored = not np.isnan(score).any()
    return Rows(people[order], outcome[order], weight[order], score[order] if scored else None)


def _present(mapper: Mapper, table: Sequence[Part], groups: Groups) -> Ints:
    """The indices of the non-empty groups. The first file of rows usually has them all."""

    def rows_by_group(part: Part) -> Ints:
        group = groups.assign(part.people(groups.columns, coded=True))
        return np.bincount(group, minlength=len(groups.names))

    found = rows_by_group(table[0])
    if not found.all():
        found += sum(mapper(rows_by_group, table[1:]))
    if isinstance(groups, Selection) and not found[1]:
        raise InputError(
            f"transformation.where selects nobody: no row has {groups.names[1]}. A person must "
            "match in every column that it names.",
            key="transformation.where",
        )
    return np.flatnonzero(found)
