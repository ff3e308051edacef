"""Profile the columns that a model reads, from a bounded number of the table's rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.profile import ColumnProfile
from betterworld.core.model import Model
from betterworld.core.model.predictor import Predictor
from betterworld.store.workspace import Workspace
from betterworld.tables.part_size import part_rows
from betterworld.tasks.parts import Part

_MOST_PARTS = 6


def column_profiles(
    work: Workspace, table: Sequence[Part], model: Model, codebook: Codebook
) -> dict[str, ColumnProfile]:
    """Each column's profile, from unbroken stretches that reach from the first row to the last.

    Held-out rows count too, since a profile predicts nothing.
    """
    columns = model.columns
    grouping = () if isinstance(model.correction, Predictor) else model.correction.columns
    spots = np.linspace(0, 1, min(len(table), _MOST_PARTS))
    chosen = [(table[round(spot * (len(table) - 1))], float(spot)) for spot in spots]
    rows = max(part_rows(len(columns)) // max(len(chosen) - 1, 1), 2)
    people = pl.concat(work.map(partial(_stretch, columns, rows), chosen))
    return {
        c.name: ColumnProfile.of(c, codebook.columns[c.name], c.name in grouping) for c in people
    }


def _stretch(columns: Sequence[str], rows: int, chosen: tuple[Part, float]) -> pl.DataFrame:
    part, spot = chosen
    people = part.people(columns)
    return people.slice(round(spot * max(people.height - rows, 0)), rows)
