"""Permutation importance: what each column does to a model's score, and to its accuracy."""

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints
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
    """Tabulate each feature's permutation importance and partial dependence on a scored sample.

    A value that under ten of the people drawn have is left out.
    """
    person, rows = np.unique(sample.person, return_index=True)
    rows = rows[uniform(person, seed, "importance").argsort()[:_MOST_PEOPLE]]
    people, own = sample.people[rows], sample.score[rows]
    weight, label = sample.weight[rows], sample.better_label[rows]
    coders = {name: coder for name in model.columns if (coder := codebook.columns[name].coder)}
    if given := model.real.given:
        quantiles = QuantileSample.of(np.sort(numbers(people[given.column])), 1.0)
        coders.setdefault(given.column, Bands(given.column, quantiles.edges(shortened=True)))
    features = tuple(Feature.of(name, codebook) for name in coders)
    likeliest = by_promise(matrix_of(features, people), own, weight)[:_MOST_COLUMNS]
    everyone, found = np.arange(len(rows)), []
    few = everyone[:_FEW]
    for name in (features[place].column for place in likeliest):
        order = people[name].alias("").arg_sort().to_numpy()
        counts = np.bincount((codes := coders[name].encode(people[order])) + 1)[1:]
        shown = np.flatnonzero(counts >= FEWEST_SHOWN)
        # Everyone takes another's value. Then, for partial dependence, the same few people all
        # take each band's middle value.
        middles = order[[np.flatnonzero(codes == code)[counts[code] // 2] for code in shown]]
        takers = np.concatenate([everyone, np.tile(few, len(shown))])
        givers = np.concatenate([everyone[::-1], middles.repeat(len(few))])
        swapped, alike = np.split(
            _with_values(model, people, own, name, takers, givers), [len(own)]
        )
        errors = (swapped - label) ** 2 - (own - label) ** 2
        whole = name, *np.average([abs(own - swapped), errors], axis=1, weights=weight)
        moved = np.average(alike.reshape(-1, len(few)) - own[few], axis=1, weights=weight[few])
        for code, by in zip(shown, moved, strict=True):
            found.append((*whole, coders[name].names[code], counts[code], by))
    types = {"feature": str, "importance": float, "accuracy": float, "value": str, "rows": int}
    return pl.DataFrame(sorted(found, key=lambda r: -r[1]), types | {"moved": float}, orient="row")


def _with_values(
    model: Model, people: pl.DataFrame, own: Floats, column: str, takers: Ints, givers: Ints
) -> Floats:
    """Score rows `takers` with one column's values from rows `givers`, predicting none twice."""
    value = people[column].alias("").rank("dense").fill_null(0).to_numpy().astype(np.int64)
    pairs = takers + len(own) * value[givers]
    _, first, place = np.unique(pairs, return_index=True, return_inverse=True)
    takers, givers = takers[first], givers[first]
    scores, is_new = own[takers], value[takers] != value[givers]
    if is_new.any():
        made_up = people[takers[is_new]].with_columns(people[column][givers[is_new]])
        scores[is_new] = model.predict(made_up).better
    return scores[place]
