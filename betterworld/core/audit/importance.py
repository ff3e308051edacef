"""Permutation importance: what each column does to a model's score, and to its accuracy."""

import numpy as np
import polars as pl

from betterworld.core.columns.codebook import Codebook
from betterworld.core.fitting.smooth import by_promise
from betterworld.core.holdout import Scored
from betterworld.core.model import Model
from betterworld.core.model.features import Feature, matrix_of
from betterworld.core.randomness import uniform

_MOST_PEOPLE, _MOST_COLUMNS = 2_000, 60


def feature_table(model: Model, sample: Scored, codebook: Codebook, seed: int) -> pl.DataFrame:
    """The table `features`. Each column costs one prediction for each person that is drawn."""
    person, rows = np.unique(sample.person, return_index=True)
    rows = rows[uniform(person, seed, "importance").argsort()[:_MOST_PEOPLE]]
    people, weight, label = sample.people[rows], sample.weight[rows], sample.better_label[rows]
    own, others, found = model.predict(people).better, sample.people[rows[::-1]], []
    features = tuple(Feature.of(n, codebook) for n in model.columns if codebook.columns[n].coder)
    likeliest = by_promise(matrix_of(features, people), own, weight)[:_MOST_COLUMNS]
    for name in (features[place].column for place in likeliest):
        swapped = model.predict(people.with_columns(others[name])).better
        errors = (swapped - label) ** 2 - (own - label) ** 2
        whole = name, *np.average([abs(own - swapped), errors], axis=1, weights=weight)
        codes = (coder := codebook.coder(name)).encode(people)
        for code in np.unique(codes[codes >= 0]):
            moved = np.average(own - swapped, weights=weight * (codes == code))
            found.append((*whole, coder.names[code], int((codes == code).sum()), moved))
    columns = ["feature", "importance", "accuracy", "value", "rows", "moved"]
    table = pl.DataFrame(found, columns, orient="row")
    return table.sort("importance", descending=True, maintain_order=True)
