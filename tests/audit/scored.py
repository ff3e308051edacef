"""Audited rows made from plain arrays, for tests that know the truth."""

import numpy as np
import polars as pl

from betterworld.core.audit.calibration import Standard, calibration_tables
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.columns.survey import Survey
from betterworld.core.holdout import Scored
from betterworld.core.sampling.weighting import Weighting, weight_histogram


def scored(people, score, label, *, real=None, weight=None, person=None, real_score=None):
    rows = len(score)
    person = np.arange(rows) if person is None else person
    weight = np.ones(rows) if weight is None else weight
    real = np.asarray(label if real is None else real, float)
    weighting = Weighting.of(weight_histogram(weight, real))
    return Scored(
        pl.DataFrame(people) if len(people) else pl.DataFrame(height=rows),
        person,
        np.bincount(person)[person].astype(float),
        weight,
        real,
        np.asarray(label, float),
        np.asarray(score, float),
        np.asarray(score if real_score is None else real_score, float),
        other_weight=weighting and weighting.other_weight(weight, real),
    )


def codebook_for(people):
    survey = Survey()
    survey.add(people)
    return survey.codebook(people.columns, grouped=people.columns)[0]


def cohorts_for(batch, columns=None):
    return Cohorts(codebook_for(batch.people).coders(columns or batch.people.columns))


def audited(batch, cohorts=None, alpha=0.05, gamma=0.01, beta=0.05, drawn=True):
    """The better world's rows of `summary` (as a dict), `cohorts` and `cells`."""
    cohorts, levels = cohorts or cohorts_for(batch), Levels.for_alpha(alpha)
    tally = CohortSums.of(batch, cohorts, levels, drawn=drawn)
    tables = calibration_tables(tally, cohorts.names, levels, Standard(alpha, gamma, beta))
    summary, by_cohort, by_cell = (table.filter(world="better") for table in tables.values())
    return summary.row(0, named=True), by_cohort, by_cell


def coins(rng, chance):
    return (rng.random(len(chance)) < chance).astype(float)
