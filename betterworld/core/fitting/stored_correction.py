"""Turn a learned correction into data that a model can carry."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Mask, sums_by
from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.values import as_text
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.fitting.examples import Batch
from betterworld.core.fitting.trees import imitate
from betterworld.core.groups import Groups, Selection
from betterworld.core.model.chords import ChordTable, ChordTrees
from betterworld.core.model.features import Feature, matrix_of
from betterworld.core.randomness import generator
from betterworld.core.transformations.canonical import chord
from betterworld.core.transformations.groupwise import Groupwise
from betterworld.core.transformations.protocol import Correction, Parameters

_CLOSE_ENOUGH = 0.005


def stored_correction(
    correction: Correction,
    learned: Sequence[Parameters],
    read: Sequence[str],
    some: Batch,
    codebook: Codebook,
    blind: Collection[str],
    seed: int,
) -> ChordTable | ChordTrees | None:
    """The correction as a table or as trees, or None if scoring could not apply it, as when it
    reads a blind column or the id. `read` has the columns that custom code reads."""
    if isinstance(correction, Groupwise):
        groups = correction.groups
        if any(column in blind for column in groups.columns):
            return None
        low, high = chord(correction, correction.everyone(), learned, generator(seed, "no coins"))
        mass = sums_by(groups.assign(some.people), some.weight, len(groups.names))
        known = np.array([not learned[0] or name in learned[0] for name in groups.names])
        return _table(groups, low, high, mass, known)

    people = as_text(some.people)
    members = correction.members(people)
    low, high = chord(correction, members, learned, generator(seed, "stored coins"))
    if correction.learns_from != "nothing":
        # What custom code learned from a few people would tell their outcomes.
        few = np.bincount(members.group, 1 / some.person_rows)[members.group] < FEWEST_SHOWN
        low, high = (np.where(few, end.mean(), end) for end in (low, high))
    if not read:
        averages = np.full(2, low.mean()), np.full(2, high.mean())
        return _table(Selection(), *averages, np.ones(2), np.ones(2, np.bool_))
    unusable = (c for c in map(codebook.columns.__getitem__, read) if c.categorical and not c.coder)
    if any(name in blind for name in read) or any(unusable):
        return None
    return _trees(tuple(Feature.of(name, codebook) for name in read), people, low, high)


def _table(groups: Groups, low: Floats, high: Floats, mass: Floats, known: Mask) -> ChordTable:
    """The two ends by group. A group that training did not hold gets the average."""

    def completed(ends: Floats) -> tuple[float, ...]:
        average = float(np.average(ends, weights=mass))
        return (*np.where(known, ends, average).tolist(), average)

    return ChordTable(groups, completed(low), completed(high), tuple(known.tolist()))


def _trees(
    features: tuple[Feature, ...], people: pl.DataFrame, low: Floats, high: Floats
) -> ChordTrees | None:
    """Trees that imitate the two ends, or None if they miss them on rows held back."""
    matrix, tested = matrix_of(features, people), np.arange(people.height) % 5 == 0
    for end in (low, high):
        trial = imitate(features, matrix[:, ~tested], end[~tested])
        if np.abs(trial.predict(matrix[:, tested]) - end[tested]).mean() > _CLOSE_ENOUGH:
            return None
    return ChordTrees(features, imitate(features, matrix, low), imitate(features, matrix, high))
