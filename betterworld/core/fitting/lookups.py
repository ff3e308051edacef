"""Fit lookups: tables of random effects on the logit, indexed by the values of a few features.

A lookup pools what many small subgroups say, such as a slope for each pair of branch and product.
No one of them need stand out, so neither a score test nor a tree's greedy split would find it.
"""

from collections.abc import Sequence
from math import log, prod

import numpy as np
from scipy import sparse
from scipy.special import expit

from betterworld.core.arrays import Floats, sums_by
from betterworld.core.fitting.shrinkage import random_effects
from betterworld.core.fitting.smooth import by_promise
from betterworld.core.model.features import Feature, Matrix
from betterworld.core.model.lookups import Key, Lookup, entries
from betterworld.core.model.smooth import Factor

_MOST_CROSSED = 12
"""How many features, the most promising first, may be crossed or have slopes."""
_MOST_CROSSED_ENTRIES = 1_000
_MOST_LOOKUPS = 16
_MOST_TRIED = 40
_BAND_SHARES = (0.2, 0.4, 0.6, 0.8)

Shape = tuple[tuple[Key, ...], Factor | None]


def fit_lookups(
    features: Sequence[Feature], matrix: Matrix, label: Floats, weight: Floats, start: Floats
) -> tuple[Lookup, ...]:
    """Fit random-effect tables that improve the logits `start`. Weights sum to effective rows."""
    single, crossed, slopes = _candidates(features, matrix, label, weight)
    keyed = [(key,) for key in single] + _extended([(key,) for key in crossed], crossed)
    # The price of a lookup's evidence rises with the number that are tried.
    enough = log(len(keyed) * len(slopes) + 1)
    logit, kept = start.copy(), dict[Shape, Floats]()

    def refit(keys: tuple[Key, ...], times: Factor | None) -> None:
        size, entry = prod(key.size for key in keys), entries(keys, matrix)
        line = times.of(matrix) if times else np.ones(1)
        p, old = expit(logit), kept.pop((keys, times), np.zeros(size))
        precision = sums_by(entry, weight * p * (1 - p) * line**2, size)
        pull = sums_by(entry, weight * (label - p) * line, size) + precision * old
        evidence, new = random_effects(pull, precision)
        if evidence > enough and len(kept) < _MOST_LOOKUPS:
            kept[keys, times] = new
        logit[:] += (kept.get((keys, times), 0) - old)[entry] * line

    # The second round tries one more key on each lookup that the first one found.
    for _ in range(2):
        for shape in _by_evidence(keyed, slopes, matrix, label, weight, logit, enough):
            refit(*shape)
        for shape in list(kept):
            refit(*shape)
        if not (keyed := _extended([keys for keys, _ in kept], crossed)):
            break
    return tuple(Lookup(*shape, tuple(values.tolist())) for shape, values in kept.items())


def _extended(keyed: list[tuple[Key, ...]], crossed: list[Key]) -> list[tuple[Key, ...]]:
    """Extend each set of index features by one more, unless its table would grow too large."""
    longer = (
        tuple(sorted([*keys, more], key=lambda key: key.feature))
        for keys in keyed
        for more in crossed
        if more not in keys and prod(key.size for key in (*keys, more)) <= _MOST_CROSSED_ENTRIES
    )
    return list(dict.fromkeys(longer))


def _candidates(
    features: Sequence[Feature], matrix: Matrix, label: Floats, weight: Floats
) -> tuple[list[Key], list[Key], list[Factor | None]]:
    """Candidates for lookup tables: index features, those that may be crossed, and slopes."""
    single: list[Key] = []
    crossed: list[Key] = []
    slopes: list[Factor | None] = [None]
    for rank, place in enumerate(by_promise(matrix, label, weight)):
        present = matrix[place, ~np.isnan(matrix[place])]
        if categories := features[place].categories:
            single.append(Key(place, len(categories.values) + 1))
        elif rank < _MOST_CROSSED and len(present):
            low, *edges, high = np.quantile(present, [0.01, *_BAND_SHARES, 0.99], method="lower")
            bands = tuple(np.unique(edges).tolist())
            single.append(Key(place, len(bands) + 2, bands))
            usual = np.clip(present, low, high).astype(np.float64)
            centre, reach = float(usual.mean()), 2.5 * float(usual.std())
            if low < high:
                slopes.append(Factor(place, "ramp", centre - reach, centre + reach))
        else:
            continue
        if rank < _MOST_CROSSED:
            crossed.append(single[-1])
    return single, crossed, slopes


def _by_evidence(
    keyed: list[tuple[Key, ...]],
    slopes: list[Factor | None],
    matrix: Matrix,
    label: Floats,
    weight: Floats,
    logit: Floats,
    enough: float,
) -> list[Shape]:
    """The candidate lookup tables whose own log Bayes factor exceeds `enough`, best first."""
    p, ones = expit(logit), np.ones(len(label), np.float32)
    lines = np.array([times.of(matrix) if times else ones for times in slopes])
    terms = np.vstack([lines * (weight * (label - p)), lines**2 * (weight * p * (1 - p))])
    terms, starts = np.ascontiguousarray(terms.T, np.float32), np.arange(len(label) + 1)
    codes = {key: key.of(matrix) for key in {key for keys in keyed for key in keys}}
    found: list[tuple[float, Shape]] = []
    for keys in keyed:
        sizes = [key.size for key in keys]
        entry = np.zeros(len(label), np.int64)
        for key in keys:
            entry *= key.size
            entry += codes[key]
        sums = sparse.csc_array((ones, entry, starts), (prod(sizes), len(label))) @ terms
        evidence = random_effects(*np.split(sums.T.astype(np.float64), 2))[0]
        # A pair also carries the evidence of each of its keys, which should have the first try.
        strength = evidence * (1 if len(keys) == 1 else 0.8)
        found += [(strength[k], (keys, slopes[k])) for k in np.flatnonzero(evidence > enough)]
    return [shape for _, shape in sorted(found, key=lambda entry: -entry[0])[:_MOST_TRIED]]
