"""Families of simulated worlds whose form is not our model's.

A draw picks a world's law at random, and then its people. Everyone has the three cohort traits,
two traits that no study lists, and six measures; a family may add columns of its own.
"""

import numpy as np
import polars as pl
from scipy.special import expit

COHORTS = ("group", "region", "band")
_TRAITS = {"group": 3, "region": 8, "band": 4, "product": 6, "channel": 3}
_MEASURES = 6


def population(family, rows, draw):
    """`truth` is each person's probability of `outcome`. The law does not depend on `rows`."""
    law, chance = (np.random.default_rng([draw, part, *family.encode()]) for part in (0, 1))
    traits = {
        name: chance.choice(size, rows, p=law.dirichlet(np.full(size, 6.0)))
        for name, size in _TRAITS.items()
    }
    x = chance.standard_normal((_MEASURES, rows))
    x += law.normal(0, 0.25, (_MEASURES, _TRAITS["group"]))[:, traits["group"]]
    offset, gaps = law.uniform(-1.2, 0.5), law.normal(0, 0.3, _TRAITS["group"])
    logit, measures = FAMILIES[family](law, chance, traits, x)
    truth = expit(logit + offset + gaps[traits["group"]])
    return pl.DataFrame(
        {
            **{name: np.char.add(name, codes.astype(str)) for name, codes in traits.items()},
            **{f"x{place}": values for place, values in enumerate(measures)},
            "outcome": (chance.random(rows) < truth).astype(np.int8),
            "truth": truth,
        }
    )


def sets(law, chance, traits, x):
    """Sets of categories, crossed, have shifts and slopes of their own."""
    logit = law.normal(0, 0.35, 2) @ x[:2]
    for _ in range(16):
        inside = np.ones(x.shape[1], bool)
        for name in law.choice(list(_TRAITS), law.integers(2, 4), replace=False):
            size = _TRAITS[name]
            inside &= np.isin(traits[name], law.choice(size, round(0.4 * size), replace=False))
        acts_on = x[law.integers(_MEASURES)] if law.random() < 0.65 else 1
        logit += law.normal(0, 0.8) * inside * acts_on
    return logit, x


def network(law, chance, traits, x):
    """A neural network with two hidden layers reads every column."""
    layer = law.normal(0, 0.6, (12, _MEASURES)) @ x
    for name, size in _TRAITS.items():
        layer += law.normal(0, 0.45, (12, size))[:, traits[name]]
    layer = np.maximum(law.normal(0, 0.5, (8, 12)) @ np.tanh(layer), 0)
    out = law.normal(0, 0.65, 8)
    return (out - out.mean()) @ layer, x


def switch(law, chance, traits, x):
    """One measure and one trait decide which of the other measures matter."""
    regime = np.digitize(x[0], np.sort(law.normal(0, 0.7, 2))) * 2 + (traits["channel"] == 0)
    slopes = law.normal(0, 0.8, (6, _MEASURES - 1)) * (law.random((6, _MEASURES - 1)) < 0.4)
    return law.normal(0, 0.3, 6)[regime] + (slopes[regime].T * x[1:]).sum(axis=0), x


def categories(law, chance, traits, x):
    """Columns of 40 to 1,000 categories, most of them rare, have random effects."""
    logit = law.normal(0, 0.3, _MEASURES) @ x
    for name, size in {"job": 40, "employer": 250, "postcode": 1_000}.items():
        shares = 1 / (np.arange(size) + size / 20)
        traits[name] = chance.choice(size, x.shape[1], p=shares / shares.sum())
        logit += law.normal(0, law.uniform(0.2, 0.6), size)[traits[name]]
    return logit + law.normal(0, 0.3, 40)[traits["job"]] * x[0], x


def skewed(law, chance, traits, x):
    """Amounts with long tails, zeros and gaps act through ratios, logarithms and limits."""
    amounts = np.exp(law.uniform(0.6, 1.6, (_MEASURES, 1)) * x + law.uniform(0, 8, (_MEASURES, 1)))
    logit = law.uniform(0.5, 1.2) * np.tanh(np.log(amounts[0] / amounts[1]) / 2 - law.normal())
    logit += law.normal(0, 0.8) * (x[2] - x[3] > law.uniform(0, 1)) + law.normal(0, 0.4) * x[1]
    amounts[4] *= x[4] > 0.3
    logit += law.normal(0, 0.15) * np.log1p(amounts[4]) * np.where(x[0] > 0, 1, 0.3)
    unknown = chance.random(x.shape[1]) < expit(x[5] - 1.5)
    amounts[5, unknown] = np.nan
    return logit + law.normal(0, 0.5) * np.minimum(x[5], 0.5) + law.normal(
        0, 0.5
    ) * unknown, amounts


def useless(law, chance, traits, x):
    """Forty columns mean nothing, and the few that matter act through steps and waves."""
    logit = law.uniform(0.4, 0.9) * np.sin(law.uniform(1, 2) * (x[0] + x[1] / 2))
    for _ in range(6):
        first, second = x[law.choice(_MEASURES, 2, replace=False)] > law.normal(0, 0.6, (2, 1))
        logit += law.normal(0, 0.8) * (first & ~second)
    for place in range(8):
        traits[f"code{place}"] = chance.integers(3 + 4 * place, size=x.shape[1])
    return logit, np.vstack([x, chance.standard_normal((32, x.shape[1]))])


def tree(law, chance, traits, x):
    """One decision tree, six questions deep, about measures and traits alike."""

    def grown(depth):
        if not depth:
            return np.zeros(x.shape[1])
        if law.random() < 0.6:
            left = x[law.integers(_MEASURES)] < law.normal(0, 0.6)
        else:
            name = law.choice(list(_TRAITS))
            left = np.isin(traits[name], law.permutation(_TRAITS[name])[: _TRAITS[name] // 2])
        step = law.normal(0, 0.45)
        return np.where(left, step + grown(depth - 1), grown(depth - 1) - step)

    return grown(6), x


def bumps(law, chance, traits, x):
    """Risk gathers around a few points among correlated measures, which move with one trait."""
    logit = law.normal(0, 0.25, _TRAITS["region"])[traits["region"]]
    for _ in range(10):
        used = law.choice(_MEASURES, 3, replace=False)
        centre = law.normal(0, 0.8, (3, 1)) + law.normal(0, 0.4, (3, _TRAITS["band"]))
        distance = ((x[used] - centre[:, traits["band"]]) ** 2).sum(axis=0)
        logit += law.normal(0, 1.6) * np.exp(-distance / law.uniform(1, 3))
    return logit, x + law.normal(0, 0.3, (_MEASURES, _MEASURES)) @ x


# The last two were written once the model was settled, and it has not been tuned on them.
FAMILIES = {
    f.__name__: f for f in (sets, network, switch, categories, skewed, useless, tree, bumps)
}
