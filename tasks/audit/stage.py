"""The audit stage: measure a frozen score on rows that it has not seen."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from math import ceil
from typing import NamedTuple

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.audit.allowance import Allowance
from betterworld.core.audit.calibration import Standard, calibration_tables, group_errors
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.audit.copies import SAMPLED_ROWS, Lookalikes, vectors_of
from betterworld.core.audit.discovery import discover
from betterworld.core.audit.groups import GroupSums, group_table
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.columns.codebook import Codebook, Column
from betterworld.core.columns.values import as_text
from betterworld.core.errors import listing
from betterworld.core.groups import Groups
from betterworld.core.holdout import Scored
from betterworld.core.model import Model
from betterworld.core.randomness import uniform
from betterworld.core.sampling.generation import better_outcomes
from betterworld.schemas.audit import AUDIT_TABLES
from betterworld.schemas.facts import (
    AuditFacts,
    Frozen,
    UncertifiedCohort,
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
from betterworld.tasks.audit.allowance import UNMEASURED, allowance_of
from betterworld.tasks.audit.decisions import DecisionSetup, decision_tables
from betterworld.tasks.audit.freshness import Freshness
from betterworld.tasks.audit.periods import PeriodAudit
from betterworld.tasks.audit.stability import stability_tables
from betterworld.tasks.audit.worldviews import worldview_tables
from betterworld.tasks.binding import (
    TransformationSpec,
    cohorts_of,
    correction_of,
    reported_groups,
)
from betterworld.tasks.parts import Part, codebook_of, parts

MOST_SAMPLED_ROWS = 200_000
_MOST_SAMPLED_VALUES = 16_000_000
_FEWEST_STRETCHES = 4


class AuditInputs(Frozen):
    outcomes: IngestStage
    partition: PartitionStage
    parameters: LearnStage
    samples: GenerateStage
    model: FitStage | None
    transformation: TransformationSpec
    study: Study
    baseline: str | None = None
    """With no model, a column that holds another score to compare decisions with."""
    fixed_correction: bool = False
    """Whether the learned correction is taken as given, so that its own error does not count."""
    brief: bool = False
    """Whether to stop at the certificate and the decisions."""


def audit(work: Workspace, given: AuditInputs) -> AuditStage:
    """Audit a model on the holdout or, with no model, `data.score` on every row."""
    outcomes, parameters, study = given.outcomes, given.parameters, given.study
    codebook = codebook_of(work, outcomes)
    setup = _setup(work, given, codebook)
    every_part = parts(work, outcomes, given.partition, given.samples)
    audited_share = given.partition.facts.holdout_rows / outcomes.facts.rows
    stretches = _stretches(every_part, audited_share if setup.model else 1)
    examined = work.map_and_put(partial(_examine, setup), stretches)
    seen = reduce(operator.add, (replace(found, candidates=[file]) for file, found in examined))
    sample = _at_most(Scored.concat(seen.sample), setup.most_sampled, study.seed)

    fresh = Freshness.of(
        sample, setup.read, seen.lookalikes, setup.compared, setup.compared_share, study
    )
    unmeasured = parameters.facts.parameter_error is None and setup.allowance is None
    withheld = fresh.withheld or (UNMEASURED if unmeasured and not given.fixed_correction else None)
    standard = Standard(**study.calibration.model_dump(), withheld=withheld)
    tables = _calibration_tables(seen, setup, standard, parameters)
    files, warnings = decision_tables(work, setup.decision, seen.candidates, sample, study)
    warnings = fresh.warnings() + warnings
    if given.brief:
        del tables["cells"]
    else:
        searched = _searched_columns(codebook, setup.cohorts, study)
        tables["discovered"] = discover(sample, searched, setup.cohorts, standard.beta, study.seed)
        if setup.periods and seen.periods:
            files["periods"] = setup.periods.table(seen.periods, setup.levels, standard)
        for more_files, more_warnings in (
            stability_tables(work, outcomes, parameters, sample, study),
            worldview_tables(sample, setup.groups, codebook, study, setup.model),
        ):
            files |= more_files
            warnings += more_warnings
    files |= {name: parquet(table, AUDIT_TABLES[name]) for name, table in tables.items()}

    facts = AuditFacts(
        **tables["summary"].row(0, named=True),
        sampled_rows=len(sample),
        discovered=len(tables.get("discovered", ())),
        largest_uncertified=_largest_uncertified(tables["cohorts"]),
        leaks=fresh.leaks,
        copied_share=round(fresh.copied_share, 3),
        swamped=parameters.facts.swamped,
    )
    if not facts.rows:
        warnings.append(
            "The holdout has no rows, so nothing was audited. Add rows, or raise data.holdout."
        )
    if facts.discovered and setup.model and study.data.score and not study.model.refine:
        warnings.append(
            "The audit found subgroups that no cohort lists, on which the score is off. Set "
            "model.refine = true to learn from the features what data.score missed; scoring will "
            "then need those columns too."
        )
    return AuditStage(
        files={f"audit/{name}.parquet": work.put(content) for name, content in files.items()},
        facts=facts,
        warnings=tuple(warnings),
    )


@dataclass(frozen=True)
class _Setup:
    """What a worker needs to examine one part."""

    model: Model | None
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
    read: tuple[str, ...]
    """The columns that the audited score depends on."""
    compared: tuple[str, ...]
    """The columns in which copies of a row agree."""
    compared_share: float
    seed: int

    @property
    def drawn(self) -> bool:
        return self.label == "better_outcome"


def _setup(work: Workspace, given: AuditInputs, codebook: Codebook) -> _Setup:
    study, transformation, rows = given.study, given.transformation, given.outcomes.facts.rows
    model = read_model(partial(work.read, given.model)).model if given.model else None
    most_sampled = min(MOST_SAMPLED_ROWS, _MOST_SAMPLED_VALUES // max(len(codebook.columns), 1))
    read = model.columns if model else tuple(filter(None, [study.data.score]))
    correction = correction_of(transformation, codebook)
    table = parts(work, given.outcomes, given.partition)
    allowance = allowance_of(work, given.parameters, correction, study)
    return _Setup(
        model=model,
        columns=tuple(codebook.columns),
        label=given.samples.facts.label_column,
        allowance=None if given.fixed_correction else allowance,
        cohorts=cohorts_of(transformation, study.cohorts, codebook),
        groups=reported_groups(transformation, study.cohorts, codebook),
        levels=Levels.for_alpha(study.calibration.alpha),
        decision=DecisionSetup.of(
            work, given.outcomes, transformation, study, given.baseline, trained=bool(model)
        ),
        periods=PeriodAudit.of(work, table, study.data.time, codebook, held_out=bool(model)),
        most_sampled=most_sampled,
        sampled_share=most_sampled / max(given.partition.facts.holdout_rows if model else rows, 1),
        read=read,
        compared=tuple(dict.fromkeys([*codebook.features, *read])),
        compared_share=min(SAMPLED_ROWS / rows, 1),
        seed=study.seed,
    )


@dataclass(frozen=True)
class _Findings:
    """What one part showed, or several added together."""

    cohorts: CohortSums
    audited: GroupSums
    real_world: GroupSums | None
    lookalikes: Lookalikes
    sample: list[Scored]
    periods: CohortSums | None
    candidates: list[str] = field(default_factory=list)
    """The files that were set aside for the table of decisions."""

    def __add__(self, other: "_Findings") -> "_Findings":
        return _Findings(
            self.cohorts + other.cohorts,
            self.audited + other.audited,
            self.real_world + other.real_world if self.real_world and other.real_world else None,
            self.lookalikes + other.lookalikes,
            self.sample + other.sample,
            self.periods + other.periods if self.periods and other.periods else None,
            self.candidates + other.candidates,
        )


def _stretches(table: Sequence[Part], audited_share: float) -> list[Sequence[Part]]:
    """Runs of parts that together have about as many audited rows as one part has rows.

    Much of the work is for each cell and not each row, so fewer and fuller batches cost less.
    """
    size = min(int(1.1 / max(audited_share, 0.25)), ceil(len(table) / _FEWEST_STRETCHES))
    return [table[start : start + size] for start in range(0, len(table), size)]


def _examine(setup: _Setup, stretch: Sequence[Part]) -> tuple[bytes, _Findings]:
    """The findings on some parts, and their candidates for the table of decisions."""
    batches, vectors = zip(*(_read(setup, part) for part in stretch), strict=True)
    batch = Scored.concat(list(batches))
    compared = {name: np.concatenate([some[name] for some in vectors]) for name in vectors[0]}
    some = batch.filter(uniform(batch.person, setup.seed, "audit sample") < setup.sampled_share)
    return setup.decision.packed(batch), _Findings(
        CohortSums.of(batch, setup.cohorts, setup.levels, setup.groups, setup.drawn),
        GroupSums.of(batch, batch.score, setup.groups),
        GroupSums.of(batch, batch.real_score, setup.groups) if setup.model else None,
        Lookalikes.of(compared, setup.compared_share, setup.seed),
        [replace(some, people=as_text(some.people))],
        setup.periods.sums(batch, setup.levels, setup.drawn) if setup.periods else None,
    )


def _read(setup: _Setup, part: Part) -> tuple[Scored, dict[str, Ints | Floats]]:
    """A part's audited rows with their scores, and what `Lookalikes` needs of all its rows."""
    rows = _Rows(
        part.people(setup.columns, coded=True),
        part.ints("person"),
        part.floats("weight"),
        part.floats("real_outcome"),
    )
    kept = (rows.weight > 0) & (part.held_out() if setup.model else True)
    batch = _scored(setup, part, rows, kept)
    error = np.full(len(kept), np.nan)
    error[kept] = (batch.real_score - batch.real_outcome) ** 2
    return batch, {
        "vector": vectors_of(rows.people, setup.compared),
        "person": rows.person,
        "weight": rows.weight,
        "outcome": rows.outcome,
        "error": error,
    }


class _Rows(NamedTuple):
    """All of a part's rows, audited or not."""

    people: pl.DataFrame
    person: Ints
    weight: Floats
    outcome: Floats


def _scored(setup: _Setup, part: Part, rows: _Rows, audited: Mask) -> Scored:
    kept = np.flatnonzero(audited)
    people, outcome = rows.people.filter(audited), rows.outcome[kept]
    if setup.model:
        prediction = setup.model.predict(people)
        score, real_score = prediction.better, prediction.real
    else:
        score = real_score = part.floats("score")[kept]
    label_range = setup.allowance.label_range(people, outcome) if setup.allowance else None
    if label_range is not None and setup.drawn:
        # The same coins, tossed at each end of the range.
        row = part.ints("row")[kept]
        ends = [better_outcomes(end, row, setup.seed) for end in label_range.T]
        label_range = np.column_stack(ends).astype(np.float64)
    return Scored(
        people,
        rows.person[kept],
        part.floats("person_rows")[kept],
        rows.weight[kept],
        outcome,
        part.floats(setup.label)[kept],
        score,
        real_score,
        label_range,
    )


def _calibration_tables(
    seen: _Findings, setup: _Setup, standard: Standard, parameters: LearnStage
) -> dict[str, pl.DataFrame]:
    """The tables `summary`, `cohorts`, `cells` and `groups`."""
    tables = calibration_tables(seen.cohorts, setup.cohorts.names, setup.levels, standard)
    setters = pl.lit(listing(parameters.facts.target_set_by) or None, pl.String)
    names = setup.groups.names
    errors = group_errors(seen.cohorts, names, setup.levels, standard, tables["cohorts"])
    groups = group_table(seen.audited, seen.real_world, names, standard.beta)
    return tables | {
        "summary": tables["summary"].with_columns(target_set_by=setters),
        "groups": groups.join(
            errors.with_columns(score=pl.lit("audited")),
            on=["score", "group"],
            how="left",
            maintain_order="left",
        ),
    }


def _largest_uncertified(cohorts: pl.DataFrame) -> UncertifiedCohort | None:
    left = cohorts.filter(world="better", certified=False)
    if left.is_empty():
        return None
    row = left.row(int(left["share"].to_numpy().argmax()), named=True)
    return UncertifiedCohort(name=row["cohort"], **row)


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
