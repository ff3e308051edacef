"""The audit's one pass over the rows, which reduces each batch of files to sums and samples."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from math import ceil

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints
from betterworld.core.audit.allowance import Allowance
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.audit.copies import Lookalikes, vectors_of
from betterworld.core.audit.groups import GroupSums
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.columns.values import as_text
from betterworld.core.groups import Groups
from betterworld.core.holdout import Scored
from betterworld.core.randomness import uniform
from betterworld.core.sampling.generation import better_outcomes
from betterworld.tasks.audit.decisions import DecisionSetup
from betterworld.tasks.audit.periods import PeriodAudit
from betterworld.tasks.parts import Part

_FEWEST_STRETCHES = 4


@dataclass(frozen=True)
class AuditSetup:
    """The settings that a worker needs to compute the audit's sums on one file of rows."""

    columns: tuple[str, ...]
    label: str
    allowance: Allowance | None
    cohorts: Cohorts
    groups: Groups
    levels: Levels
    decision: DecisionSetup
    periods: PeriodAudit | None
    most_sampled: int
    sampled_share: float
    compared: tuple[str, ...]
    """The columns in which copies of a row agree."""
    compared_share: float
    seed: int
    calibrates: bool
    """False for a score in points, which claims no probability."""

    @property
    def drawn(self) -> bool:
        return self.label == "better_outcome"


@dataclass(frozen=True)
class Totals:
    """The audit's sums and sampled rows for one batch of files. Batches combine with `+`."""

    cohorts: CohortSums
    audited: GroupSums
    real_world: GroupSums | None
    existing: GroupSums | None
    lookalikes: Lookalikes
    sample: list[Scored]
    """Of every applicant, with an outcome or without."""
    periods: CohortSums | None
    applicants: int
    candidates: list[str] = field(default_factory=list)
    """The files that were set aside for the table of decisions."""

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.cohorts + other.cohorts,
            self.audited + other.audited,
            self.real_world + other.real_world if self.real_world and other.real_world else None,
            self.existing + other.existing if self.existing and other.existing else None,
            self.lookalikes + other.lookalikes,
            self.sample + other.sample,
            self.periods + other.periods if self.periods and other.periods else None,
            self.applicants + other.applicants,
            self.candidates + other.candidates,
        )


def stretches_of(table: Sequence[Part], audited_share: float) -> list[Sequence[Part]]:
    """Batch consecutive files of rows, so that a batch has about one file's worth to audit.

    Much of the work is for each cell and not each row, so fewer and fuller batches cost less.
    """
    size = min(int(1.1 / max(audited_share, 0.25)), ceil(len(table) / _FEWEST_STRETCHES))
    return [table[start : start + size] for start in range(0, len(table), size)]


def examine(setup: AuditSetup, stretch: Sequence[Part]) -> tuple[bytes, Totals]:
    """Compute the audit's sums for a batch of files, and the bytes that `decisions` later reads."""
    stretch = [part.applicants() for part in stretch]
    whole, lookalikes = _read(setup, stretch)
    applicants, rows = whole, len(whole)
    if stretch[0].proxies:
        applicants = Scored.concat([scored_rows(setup, part.weighted_rows()) for part in stretch])
    everyone = applicants
    batch = applicants.with_outcomes
    if not setup.calibrates:
        applicants = batch = whole = whole.filter(np.zeros(len(whole), np.bool_))
    some = whole.filter(uniform(whole.person, setup.seed, "audit sample") < setup.sampled_share)
    existing = setup.decision.existing
    totals = Totals(
        CohortSums.of(batch, setup.cohorts, setup.levels, setup.groups, setup.drawn),
        GroupSums.of(applicants, applicants.score, setup.groups),
        GroupSums.of(applicants, applicants.real_score, setup.groups)
        if setup.decision.trained
        else None,
        GroupSums.of(batch, existing.probability(batch.people), setup.groups) if existing else None,
        lookalikes,
        [replace(some, people=as_text(some.people))],
        setup.periods.sums(batch, setup.levels, setup.drawn) if setup.periods else None,
        rows,
    )
    return setup.decision.packed(everyone), totals


def _read(setup: AuditSetup, stretch: Sequence[Part]) -> tuple[Scored, Lookalikes]:
    """Read the audited rows with their scores, and a sample of all rows for detecting copies."""
    batches, lookalikes = [], []
    for part in stretch:
        people, weight = part.people(setup.columns, coded=True), part.floats("weight")
        batch, error = scored_rows(setup, part, people), np.full(len(weight), np.nan)
        audited = (weight > 0) & part.numbers("audited")
        error[audited] = (batch.sampled_score - batch.real_outcome) ** 2
        rows: dict[str, Ints | Floats] = {
            "vector": vectors_of(people, setup.compared),
            "person": part.ints("person"),
            "weight": weight * part.observed() * setup.calibrates,
            "outcome": part.floats("real_outcome"),
            "error": error,
        }
        batches.append(batch)
        lookalikes.append(Lookalikes.of(rows, setup.compared_share, setup.seed))
    return Scored.concat(batches), reduce(operator.add, lookalikes)


def scored_rows(setup: AuditSetup, part: Part, people: pl.DataFrame | None = None) -> Scored:
    """Read one file's audited rows with scores and labels. Pass `people` if already loaded."""
    people = part.people(setup.columns, coded=True) if people is None else people
    weight, observed, split = part.floats("weight"), part.observed(), part.split
    audited = (weight > 0) & part.numbers("audited")
    kept = np.flatnonzero(audited)
    people, outcome = people.filter(audited), part.floats("real_outcome")[kept]
    scores, other_weight = part.scores(), part.other_weight()
    label_range = setup.allowance.label_range(people, outcome) if setup.allowance else None
    if label_range is not None and setup.drawn:
        # The same coins, tossed at each end of the range.
        row = part.ints("row")[kept]
        ends = [better_outcomes(end, row, setup.seed) for end in label_range.T[:2]]
        label_range = np.column_stack([*ends, np.zeros(len(row))])
    return Scored(
        people,
        part.ints("person")[kept],
        part.floats("person_rows")[kept],
        weight[kept],
        outcome,
        part.floats(setup.label)[kept],
        scores.better[kept],
        scores.real[kept],
        label_range,
        None if other_weight is None else other_weight[kept],
        observed[kept],
        *((split.share[kept], part.ints("row")[kept], split.truth[kept]) if split else ()),
    )
