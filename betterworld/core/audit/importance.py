"""Permutation importance: what each column does to a model's score, and to its accuracy."""

import numpy as np
import polars as pl

from betterworld.core.columns.bands import QuantileSample
from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.coders import Bands
from betterworld.core.columns.values import numbers
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.fitting.smooth import by_promise
from betterworld.core.holdout import Scored
from betterworld.core.model import Model
from betterworld.core.model.features import Feature, matrix_of
from betterworld.core.randomness import uniform

_MOST_PEOPLE, _FEW, _MOST_COLUMNS = 2_000, 300, 60


def feature_table(model: Model, sample: Scored, codebook: Codebook, seed: int) -> pl.DataFrame:
    """The table `features`. A value that under ten of the people drawn have is left out."""
    person, rows = np.unique(sample.person, return_index=True)
    rows = rows[uniform(person, seed, "importance").argsort()[:_MOST_PEOPLE]]
    people, weight, label = sample.people[rows], sample.weight[rows], sample.better_label[rows]
    own, others, found = model.predict(people).better, sample.people[rows[::-1]], []
    coders = {name: coder for name in model.columns if (coder := codebook.columns[name].coder)}
    if given := model.real.given:
        quantiles = QuantileSample.of(np.sort(numbers(people[given.column])), 1.0)
        coders.setdefault(given.column, Bands(given.column, quantiles.edges(shortened=True)))
    features = tuple(Feature.of(name, codebook) for name in coders)
    likeliest = by_promise(matrix_of(features, people), own, weight)[:_MOST_COLUMNS]
    for name in (features[place].column for place in likeliest):
        swapped = model.predict(people.with_columns(others[name])).better
        errors = (swapped - label) ** 2 - (own - label) ** 2
        whole = name, *np.average([abs(own - swapped), errors], axis=1, weights=weight)
        coder, ordered = coders[name], people[people[name].alias("").arg_sort()]
        counts = np.bincount((codes := coder.encode(ordered)) + 1)[1:]
        for code in np.flatnonzero(counts >= FEWEST_SHOWN):
            # Partial dependence: the same few people all take the band's middle value.
            middle = np.flatnonzero(codes == code)[counts[code] // 2]
            alike = people[:_FEW].with_columns(ordered[np.full(len(own[:_FEW]), middle)][name])
            moved = np.average(model.predict(alike).better - own[:_FEW], weights=weight[:_FEW])
            found.append((*whole, coder.names[code], counts[code], moved))
    types = {"feature": str, "importance": float, "accuracy": float, "value": str, "rows": int}
    return pl.DataFrame(sorted(found, key=lambda r: -r[1]), types | {"moved": float}, orient="row")
