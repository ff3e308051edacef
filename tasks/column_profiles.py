"""Summarise the distribution of each column that a model reads, from a bounded sample of rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from betterworld.core.arrays import Mask
from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.coders import Categories
from betterworld.core.columns.profile import BROKEN_SHARE, ColumnProfile, unseen_share
from betterworld.core.model import Model
from betterworld.core.model.predictor import Predictor
from betterworld.core.model.unseen_values import coders_of
from betterworld.store.workspace import Workspace
from betterworld.tables.part_size import part_rows
from betterworld.tasks.parts import Part

_MOST_PARTS = 6


def column_profiles(
    work: Workspace, table: Sequence[Part], model: Model, codebook: Codebook, gamma: float
) -> dict[str, ColumnProfile]:
    """Summarise each model column's distribution, from slices spread evenly through the table.

    Held-out rows count too, since a profile predicts nothing.
    """
    columns = model.columns
    grouping = () if isinstance(model.correction, Predictor) else model.correction_columns
    spots = np.linspace(0, 1, min(len(table), _MOST_PARTS))
    chosen = [(table[round(spot * (len(table) - 1))], float(spot)) for spot in spots]
    rows = max(part_rows(len(columns)) // max(len(chosen) - 1, 1), 2)
    stretches, splits = zip(*work.map(partial(_stretch, columns, rows), chosen), strict=True)
    people, held_out = pl.concat(stretches), np.concatenate(splits)
    profiles = {
        c.name: ColumnProfile.of(c, codebook.columns[c.name], c.name in grouping) for c in people
    }
    for name, coder in coders_of(model).items():
        profiles[name] = replace(
            profiles[name],
            unseen=unseen_share(people, coder, held_out) if isinstance(coder, Categories) else 0,
            gap_limit=min(gamma, BROKEN_SHARE) if name in grouping else BROKEN_SHARE,
        )
    return profiles


def _stretch(
    columns: Sequence[str], rows: int, chosen: tuple[Part, float]
) -> tuple[pl.DataFrame, Mask]:
    """Read a contiguous slice of one file's rows, with a mask of those that are held out."""
    part, spot = chosen
    people = part.people(columns)
    start = round(spot * max(people.height - rows, 0))
    return people.slice(start, rows), part.held_out()[start : start + rows]
