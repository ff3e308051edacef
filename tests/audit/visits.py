"""People with four rows each, which are independent or move together, and a score that is true."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, ndtr

from betterworld.core.audit.calibration import Standard, calibration_tables
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.audit.dependence import Dependence
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.columns.coders import Categories
from betterworld.core.decisions.attributes import Attribute
from betterworld.core.decisions.candidates import Candidates
from betterworld.core.decisions.table import Comparison
from tests.audit.scored import scored

GROUP = Categories("group", tuple("012"))
DEPENDENCE = {
    "independent": (0, 0, 0),
    "half shared": (0.5, 0.5, 0.5),
    "together": (1, 1, 1),
    "together in one group": (0, 0, 1),
}
"""For each group, the share of a row's variance that its person's other rows have too."""


def visits(rng, people, together, base=1.0, bias=0.0):
    """The rows as the audit has them, and as candidates for a decision."""
    person = np.arange(people).repeat(4)
    group = rng.choice(3, people, p=[0.55, 0.35, 0.1])[person]
    shared = np.array(together, float)[group]
    merit, error, chance = (
        shared**0.5 * rng.normal(size=people)[person]
        + (1 - shared) ** 0.5 * rng.normal(size=4 * people)
        for _ in range(3)
    )
    score = expit(base + merit - 0.4 * group)
    good = ndtr(chance) < score - bias
    batch = scored({"group": group}, score, good, person=person)
    scores = {"existing": expit(base + merit - 0.6 * group + error / 2), "audited": score}
    value = np.where(good, 0.4, -1)
    rows = scores, [group], batch.weight, batch.person_rows, good, 0 * value, value
    return batch, Candidates(*rows, person=person)


def flags(batch, measured=True):
    """The table `cohorts`, in the better world."""
    cohorts, levels = Cohorts((GROUP,)), Levels.for_alpha(0.05)
    dependence = Dependence(batch, cohorts) if measured else None
    standard = Standard(0.05, 0.01, 0.05, dependence=dependence)
    tables = calibration_tables(
        CohortSums.of(batch, cohorts, levels), cohorts.names, levels, standard
    )
    return tables["cohorts"].filter(world="better")


def compared(rows, rule, with_id=True):
    """The audited score's part of the table `decisions`."""
    rows = rows if with_id else replace(rows, person_rows=np.ones(len(rows.weight)))
    comparison = Comparison(list(rows.scores), [Attribute.of([GROUP])], rule, by_person=with_id)
    return comparison.tables(lambda of: of(rows), 0.05)[0].filter(score="audited")
