"""Turn a learned correction into data that a model can carry."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, sums_by
from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.values import as_text
from betterworld.core.groups import Selection
from betterworld.core.model.chords import ChordTable, ChordTrees
from betterworld.core.model.examples import Batch
from betterworld.core.model.features import Feature
from betterworld.core.randomness import generator
from betterworld.core.transformations.canonical import chord
from betterworld.core.transformations.groupwise import Groupwise
from betterworld.core.transformations.protocol import Correction, Parameters


def stored_correction(
    correction: Correction,
    learned: Sequence[Parameters],
    some: Batch,
    codebook: Codebook,
    blind: Collection[str],
    seed: int,
) -> ChordTable | ChordTrees | None:
    """None if scoring could not apply it, as when it reads a blind column or the id."""

    def ends(people: pl.DataFrame, sets: Sequence[Parameters]) -> tuple[Floats, Floats]:
        return chord(correction, correction.members(people), sets, generator(seed, "stored coins"))

    if isinstance(correction, Groupwise):
        groups = correction.groups
        if any(column in blind for column in groups.columns):
            return None
        low, high = chord(correction, correction.everyone(), learned, generator(seed, "no coins"))
        mass = sums_by(groups.assign(some.people), some.weight, len(groups.names))
        known = np.array([not learned[0] or name in learned[0] for name in groups.names])
        return ChordTable.of(groups, low, high, mass, known)

    # Custom code reads a column if shuffling that column changes its answers.
    people = as_text(some.people)
    order = generator(seed, "shuffle").permutation(people.height)
    usual = ends(people, learned[:1])
    read = [
        column.name
        for column in people
        if not np.array_equal(
            ends(
                people.with_columns(column.alias("").gather(order).alias(column.name)), learned[:1]
            ),
            usual,
        )
    ]
    low, high = ends(people, learned)
    if not read:
        averages = np.full(2, low.mean()), np.full(2, high.mean())
        return ChordTable.of(Selection(), *averages, np.ones(2), np.ones(2, np.bool_))
    unusable = (c for c in map(codebook.columns.__getitem__, read) if c.categorical and not c.coder)
    if any(name in blind for name in read) or any(unusable):
        return None
    return ChordTrees.of(tuple(Feature.of(name, codebook) for name in read), people, low, high)
