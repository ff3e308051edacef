"""The audit stage: measure a frozen score on rows that it has not seen."""

import operator
from dataclasses import dataclass, replace
from functools import partial, reduce
from statistics import NormalDist

import numpy as np

from betterworld.core.audit.calibration import Standard, calibration_tables
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.audit.discovery import discover
from betterworld.core.audit.groups import GroupSums, group_table
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.columns.codebook import Codebook, Column
from betterworld.core.columns.values import as_text
from betterworld.core.groups import Groups
from betterworld.core.holdout import Scored
from betterworld.core.model import Model
from betterworld.core.randomness import uniform
from betterworld.schemas.audit import AUDIT_TABLES
from betterworld.schemas.facts import (
    AuditFacts,
    Frozen,
)
from betterworld.schemas.handles import (
    AuditStage,
    FitStage,
    GenerateStage,
    IngestStage,
    LearnStage,
    PartitionStage,
)
from betterworld.schemas.study import Study
from betterworld.schemas.table import parquet
from betterworld.store.model_files import read_model
from betterworld.store.workspace import Workspace
from betterworld.tasks.audit.stability import stability_tables
from betterworld.tasks.audit.worldviews import worldview_tables
from betterworld.tasks.binding import (
    TransformationSpec,
    cohorts_of,
    reported_groups,
)
from betterworld.tasks.parts import Part, codebook_of, parts

MOST_SAMPLED_ROWS = 200_000
_MOST_SAMPLED_VALUES = 16_000_000


class AuditInputs(Frozen):
    outcomes: IngestStage
    partition: PartitionStage
    parameters: LearnStage
    samples: GenerateStage
    model: FitStage | None
    transformation: TransformationSpec
    study: Study


def audit(work: Workspace, given: AuditInputs) -> AuditStage:
    """Audit a model on the holdout or, with no model, `data.score` on every row."""
    outcomes, parameters, model, study = given.outcomes, given.parameters, given.model, given.study
    codebook, transformation = codebook_of(work, outcomes), given.transformation
    most_sampled = min(MOST_SAMPLED_ROWS, _MOST_SAMPLED_VALUES // max(len(codebook.columns), 1))
    expected_rows = outcomes.facts.rows * (study.data.holdout if model else 1)
    setup = _Setup(
        model=read_model(partial(work.read, model)).model if model else None,
        columns=tuple(codebook.columns),
        label=given.samples.facts.label_column,
        cohorts=cohorts_of(transformation, study.cohorts, codebook),
        groups=reported_groups(transformation, study.cohorts, codebook),
        levels=Levels.for_alpha(study.calibration.alpha),
        sampled_share=most_sampled / max(expected_rows, 1),
        seed=study.seed,
    )
    every_part = parts(work, outcomes, given.partition, given.samples)
    seen = reduce(operator.add, work.map(partial(_examine, setup), every_part))
    sample = _at_most(Scored.concat(seen.sample), most_sampled, study.seed)

    # A model follows the same learned correction as the labels; a score from elsewhere cannot.
    label_error = 0 if model else _label_error(parameters, seen.audited, study)
    standard = Standard(**study.calibration.model_dump(), label_error=label_error)
    searched = _searched_columns(codebook, setup.cohorts, study)
    tables = {
        **calibration_tables(seen.cohorts, setup.cohorts.names, setup.levels, standard),
        "groups": group_table(seen.audited, seen.real_world, setup.groups.names, standard.beta),
        "discovered": discover(sample, searched, setup.cohorts, standard.beta, study.seed),
    }
    files = {name: parquet(table, AUDIT_TABLES[name]) for name, table in tables.items()}
    warnings: list[str] = []
    for more_files, more_warnings in (
        stability_tables(work, outcomes, parameters, sample, study),
        worldview_tables(sample, setup.groups, codebook, study),
    ):
        files |= more_files
        warnings += more_warnings

    better = tables["summary"].row(0, named=True)
    if not better["rows"]:
        warnings.append(
            "The holdout has no rows, so nothing was audited. Add rows, or raise data.holdout."
        )
    if 0 < better["alpha_refuted"] - standard.alpha <= 2 * label_error:
        warnings.append(
            "The audit fails by less than the noise in the learned correction, so the score may be "
            "right. More rows, or a fixed transformation.target, would tell."
        )
    return AuditStage(
        files={f"audit/{name}.parquet": work.put(content) for name, content in files.items()},
        facts=AuditFacts(
            **better, sampled_rows=len(sample), discovered=tables["discovered"].height
        ),
        warnings=tuple(warnings),
    )


@dataclass(frozen=True)
class _Setup:
    model: Model | None
    columns: tuple[str, ...]
    label: str
    cohorts: Cohorts
    groups: Groups
    levels: Levels
    sampled_share: float
    seed: int


@dataclass(frozen=True)
class _Findings:
    cohorts: CohortSums
    audited: GroupSums
    real_world: GroupSums | None
    sample: list[Scored]

    def __add__(self, other: "_Findings") -> "_Findings":
        return _Findings(
            self.cohorts + other.cohorts,
            self.audited + other.audited,
            self.real_world + other.real_world if self.real_world and other.real_world else None,
            self.sample + other.sample,
        )


def _examine(setup: _Setup, part: Part) -> _Findings:
    batch = _scored(setup, part)
    some = batch.filter(uniform(batch.person, setup.seed, "audit sample") < setup.sampled_share)
    return _Findings(
        CohortSums.of(batch, setup.cohorts, setup.levels),
        GroupSums.of(batch, batch.score, setup.groups),
        GroupSums.of(batch, batch.real_score, setup.groups) if setup.model else None,
        [replace(some, people=as_text(some.people))],
    )


def _scored(setup: _Setup, part: Part) -> Scored:
    weight = part.floats("weight")
    kept = (weight > 0) & (part.held_out() if setup.model else True)
    people = part.people(setup.columns, coded=True).filter(kept)
    if setup.model:
        prediction = setup.model.predict(people)
        score, real_score = prediction.better, prediction.real
    else:
        score = real_score = part.floats("score")[kept]
    return Scored(
        people,
        part.ints("person")[kept],
        part.floats("person_rows")[kept],
        weight[kept],
        part.floats("real_outcome")[kept],
        part.floats(setup.label)[kept],
        score,
        real_score,
    )


def _label_error(parameters: LearnStage, groups: GroupSums, study: Study) -> float:
    """The learned correction's standard error. Few instantiations measure that very loosely, so
    it is capped by the most that a rate in the smallest group can have."""
    most: float = 0.5 / (groups.fewest_people() * (1 - study.data.holdout)) ** 0.5
    measured = parameters.facts.parameter_error
    deviations = NormalDist().inv_cdf(1 - study.sampling.rho / 2)
    return most if measured is None else min(measured / deviations, most)


def _at_most(sample: Scored, rows: int, seed: int) -> Scored:
    if len(sample) <= rows:
        return sample
    order = np.argsort(uniform(sample.person, seed, "audit sample"), kind="stable")
    kept = np.zeros(len(sample), np.bool_)
    kept[order[:rows]] = True
    return sample.filter(kept)


def _searched_columns(codebook: Codebook, cohorts: Cohorts, study: Study) -> dict[str, Column]:
    """Not the worldview's columns, which may be measured along with the outcome."""
    names = (*cohorts.columns, *study.model.blind, *codebook.features)
    return {name: codebook.columns[name] for name in names}
