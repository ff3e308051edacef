"""Simulated audits in which every cohort's true error is known.

Most scores here are off by a little more than α in every cell. Noise then cannot pad the bounds,
which is the hardest case for them.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from betterworld.core.audit.allowance import ExactAllowance, SpreadAllowance
from betterworld.core.audit.calibration import Standard, WorldAudit
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.audit.intervals import CORRECTION_RISK
from betterworld.core.audit.verdict import passing_alpha
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.columns.coders import Categories
from betterworld.core.groups import Crossed
from betterworld.core.transformations.anchored import line_through
from betterworld.core.transformations.groupwise import Moments
from betterworld.core.transformations.parity import StatisticalParity
from betterworld.schemas.stages import Rates
from tests.audit.scored import coins, scored

ALPHA, BETA, ROWS = 0.05, 0.05, 4_000
GROUP = Categories("group", tuple("01234"))
COHORTS, LEVELS = Cohorts((GROUP,)), Levels.for_alpha(ALPHA)
SHARES = [0.5, 0.3, 0.15, 0.045, 0.005]


def people(rng, rows=ROWS):
    return {"group": rng.choice(len(SHARES), rows, p=SHARES)}


def plain(rng, score, truth, **keys):
    return scored(people(rng, len(score)), score, coins(rng, truth), **keys), truth


def perfect(rng):
    score = rng.random(ROWS)
    return plain(rng, score, score)


def one_level(rng):
    """One cohort with one cell, so that no risk is wasted on others."""
    score = np.full(10 * ROWS, 0.48)
    return scored(
        {"group": np.zeros(len(score), int)}, score, coins(rng, score + 0.051)
    ), score + 0.051


def shifted(rng):
    score = rng.uniform(0.3, 0.5, 3 * ROWS)
    return plain(rng, score, score + 0.055)


def zigzag(rng):
    score = rng.uniform(0.2, 0.8, ROWS)
    return plain(rng, score, score + 0.2 * (-1) ** LEVELS.index(score))


def one_bad_level(rng):
    score = rng.uniform(0.2, 0.7, ROWS)
    return plain(rng, score, score + 0.3 * (LEVELS.index(score) == 8))


def rare_outcomes(rng):
    score = rng.uniform(0, 0.002, ROWS)
    return plain(rng, score, score + 0.003)


def sure_and_wrong(rng):
    score = coins(rng, np.full(ROWS, 0.5))
    return plain(rng, score, np.abs(score - 0.06))


def heavy_weights(rng):
    """Only the heavy rows are miscalibrated."""
    score, weight = rng.uniform(0.1, 0.3, ROWS), rng.lognormal(0, 2, ROWS)
    return plain(rng, score, score + 0.3 * (weight > 20), weight=weight)


def repeated_people(rng):
    """A person's rows lie in several cells and cohorts, and share one stroke of luck."""
    person, score = np.sort(rng.integers(ROWS // 8, size=ROWS)), rng.uniform(0.3, 0.5, ROWS)
    label = rng.random(ROWS)[person] < score + 0.1
    return scored(people(rng), score, label, person=person), score + 0.1


def undersampled(rng, rates, shift=0.0, rows=8 * ROWS):
    """A sample that keeps each outcome at 1 in `rates`, and the population that it stands for."""
    held, truth = people(rng, rows), rng.beta(8, 1, rows) * 0.8 + 0.1
    score, outcome = truth + shift, coins(rng, truth)
    weight = rates(rng, held["group"], outcome)
    kept = rng.random(rows) < 1 / weight
    sample = scored({"group": held["group"][kept]}, score[kept], outcome[kept], weight=weight[kept])
    return sample, truth, scored(held, score, outcome)


DESIGNS = {
    "1 good in 20": lambda rng, group, good: 1 + 19 * good,
    "1 bad in 20": lambda rng, group, good: 20 - 19 * good,
    "1 good in 20, in one group": lambda rng, group, good: 1 + 19 * good * (group == 1),
    "1 good in 10, in a survey": lambda rng, group, good: (
        (1 + 9 * good) * (1 + rng.lognormal(0, 1, len(good)))
    ),
}


def learned_correction(rng, keys, rates, *, spread=False, weighted=False, allowed=True):
    """The score follows the correction as it was learned, and is held against the true one."""
    parity, rates = StatisticalParity(Crossed((GROUP,)), **keys), np.array(rates)
    group, part = people(rng)["group"], np.arange(ROWS) % 10
    weight = rng.lognormal(0, 1, ROWS) if weighted else np.ones(ROWS)
    sums = Moments.of(part * 5 + group, coins(rng, rates[group]), weight, 50).sums.reshape(4, 10, 5)
    fits = parity.learn_from_sums(sums, np.ones(5, bool)).others
    if spread:
        allowance = SpreadAllowance(parity, fits, False, BETA * CORRECTION_RISK)
    else:
        heaviest = [weight[group == each].max(initial=0) for each in range(5)]
        table = pl.DataFrame(
            [GROUP.names, *sums.sum(axis=1)[:3], heaviest],
            list(Rates.to_schema().columns),
            orient="col",
        )
        allowance = ExactAllowance.of(parity, table, BETA * CORRECTION_RISK)

    held = pl.DataFrame(people(rng, 5 * ROWS))
    group, p = held["group"].to_numpy(), rates[held["group"]]
    outcome = coins(rng, p)
    low, high = np.mean(
        [[parity.curve(np.arange(5), np.full(5, y), f) for y in (0, 1)] for f in fits], 0
    )
    score, label = (low[group] + (high - low)[group] * each for each in (p, outcome))
    batch = scored(held, score, label, real=outcome, real_score=p)
    target = rates[keys["reference"]][0] if keys else rates.max()
    ranges = allowance.label_range(held, outcome) if allowed else None
    return replace(batch, label_range=ranges), np.maximum(p, target)


def anchored(rng):
    """An odds ratio of 3, anchored at a score that leaves the result just past α from the truth."""
    anchor = rng.uniform(0.1, 0.5, 3 * ROWS)
    score, p = 3 * anchor / (1 + 2 * anchor), anchor + 0.055 * (1 + 2 * anchor)
    outcome = coins(rng, p)
    label, truth = (line_through(anchor, score, each) for each in (outcome, p))
    return scored(people(rng, len(p)), score, label, real=outcome, real_score=anchor), truth


SMALL_REFERENCE = {"keys": {"reference": np.arange(5) == 3}, "rates": [0.2, 0.3, 0.2, 0.5, 0.2]}
WORLDS = {
    "a perfect score": perfect,
    "one level, just past α": one_level,
    "shifted": shifted,
    "zigzag": zigzag,
    "one bad level": one_bad_level,
    "rare outcomes": rare_outcomes,
    "sure and wrong": sure_and_wrong,
    "heavy weights": heavy_weights,
    "repeated people": repeated_people,
    "anchored": anchored,
    "learned from a small reference": partial(learned_correction, **SMALL_REFERENCE),
    "learned with weights": partial(learned_correction, **SMALL_REFERENCE, weighted=True),
    "learned, with near ties": partial(
        learned_correction, keys={}, rates=[0.4, 0.4, 0.44, 0.2, 0.2]
    ),
    "learned, by the jackknife": partial(learned_correction, **SMALL_REFERENCE, spread=True),
    **{name: partial(undersampled, rates=rates, shift=0.055) for name, rates in DESIGNS.items()},
}


def true_errors(batch, truth):
    """For each cohort that holds anybody: its average error, and the least α that it meets."""
    average, tolerance = [], []
    for cohort in COHORTS.memberships(COHORTS.encode(batch.people)):
        for inside in (cohort == number for number in np.unique(cohort)):
            level, weight = LEVELS.index(batch.score[inside]), batch.weight[inside]
            share = np.bincount(level, weight) / weight.sum()
            off = np.bincount(level, weight * (batch.score - truth)[inside]) / weight.sum()
            share, off = share[share > 0], off[share > 0]
            by_level = passing_alpha(np.zeros(len(off), int), np.abs(off) / share, share)[0]
            average.append(np.abs(off).sum())
            tolerance.append(max(by_level, abs(off.sum())))
    return np.array(average), np.array(tolerance)


def misses(batch, truth, population=None):
    """Which of the audit's claims are false. Each may be with chance β.

    `truth` is for the `population`, if the batch is only a sample of it.
    """
    sums, standard = CohortSums.of(batch, COHORTS, LEVELS, drawn=False), Standard(ALPHA, 0.01, BETA)
    tables = WorldAudit(sums, COHORTS.names, LEVELS, standard, "better").tables()
    summary, table = tables["summary"].row(0, named=True), tables["cohorts"]
    average, tolerance = true_errors(batch if population is None else population, truth)
    column = {name: table[name].to_numpy() for name in table.columns}
    judged, rounding = column["judged"], 1e-9

    def outside(least, value, most):
        return bool(np.any((value < least - rounding) | (value > most + rounding)))

    return {
        "any cohort's error": outside(column["error_at_least"], average, column["error_at_most"]),
        "the worst error": outside(0, average[judged].max(), summary["error_at_most"]),
        "any cohort's α": outside(column["alpha_refuted"], tolerance, column["alpha_certified"]),
        "the worst α": outside(0, tolerance[judged].max(), summary["alpha_certified"]),
    }
