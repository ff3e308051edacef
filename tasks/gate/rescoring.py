"""Score a new run's rows with an earlier model whose columns the new run did not all keep."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from betterworld.core.arrays import Ints
from betterworld.core.errors import InputError
from betterworld.core.model import Model, Prediction
from betterworld.schemas.model import SavedModel
from betterworld.schemas.study.data import Data, Dialect
from betterworld.tables.batches import map_model_batches
from betterworld.tables.sources import InputChangedError, Source, fingerprinted_files


@dataclass(frozen=True)
class Rescored:
    """A model's scores for some rows of a table, whose positions are in rising order."""

    rows: Ints
    scores: Prediction

    def of(self, rows: Ints) -> Prediction:
        places = np.searchsorted(self.rows, rows)
        return Prediction(self.scores.better[places], self.scores.real[places])


def rescore(saved: SavedModel, source: Source, data: Data, rows: Ints) -> Rescored | None:
    """Score these rows with a saved model, rereading the input files. None if that fails."""
    # Which values stand for none belongs to the model, and the other keys to the files.
    keys = data.model_dump(include=set(Dialect.model_fields) - {"missing"}, exclude_defaults=True)
    kinds = {name: saved.kinds[name] for name in saved.model.columns}
    predicted = partial(_predicted, saved.model, rows)
    try:
        with fingerprinted_files(source) as files:
            read = files, saved.dialect, kinds
            batches = list(map_model_batches(predicted, *read, lambda _: None, Dialect(**keys)))
    except (InputError, InputChangedError):
        return None
    better, real = np.hstack([(batch.better, batch.real) for batch in batches])
    return Rescored(rows, Prediction(better, real))


def _predicted(model: Model, rows: Ints, start: int, people: pl.DataFrame) -> Prediction:
    people = people[rows[(rows >= start) & (rows < start + people.height)] - start]
    if (given := model.real.given) and np.isnan(given.probability(people)).any():
        raise InputError(f'"{given.column}" has blanks.', column=given.column)
    return model.predict(people)
