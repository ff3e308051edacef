"""The audit stage: measure a frozen score on rows that it has not seen."""

import operator
from dataclasses import replace
from functools import partial, reduce
from typing import Literal, get_args

import numpy as np
import polars as pl

from betterworld.core.audit.calibration import Standard, calibration_tables, group_errors
from betterworld.core.audit.certificate import fold_gaps
from betterworld.core.audit.copies import SAMPLED_ROWS
from betterworld.core.audit.dependence import Dependence
from betterworld.core.audit.discovery import discover
from betterworld.core.audit.groups import group_table, skill_columns
from betterworld.core.audit.importance import feature_table
from betterworld.core.cohorts import Cohorts, Levels
from betterworld.core.columns.codebook import Codebook, Column
from betterworld.core.decisions.cautions import order_changed
from betterworld.core.disclosure import shown_rows
from betterworld.core.errors import listing
from betterworld.core.findings import Finding
from betterworld.core.holdout import Scored
from betterworld.core.model import Model
from betterworld.core.randomness import uniform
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
    ScoresStage,
)
from betterworld.schemas.study import Study
from betterworld.schemas.table import parquet
from betterworld.store.model_files import read_model
from betterworld.store.workspace import Workspace
from betterworld.tasks.audit.allowance import UNMEASURED, allowance_of
from betterworld.tasks.audit.decisions import DecisionSetup, decision_tables
from betterworld.tasks.audit.drivers import drivers_file
from betterworld.tasks.audit.examine import AuditSetup, Totals, examine, stretches_of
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
from betterworld.tasks.parts import codebook_of, parts

Diagnostic = Literal[
    "cells", "discovered", "drivers", "features", "periods", "stability", "worldviews"
]
DIAGNOSTICS: tuple[Diagnostic, ...] = get_args(Diagnostic)

MOST_SAMPLED_ROWS = 200_000
_MOST_SAMPLED_VALUES = 16_000_000


class AuditInputs(Frozen):
    outcomes: IngestStage
    partition: PartitionStage
    parameters: LearnStage
    samples: GenerateStage
    scores: ScoresStage
    model: FitStage | None
    """The model that gave the scores. None for a score from elsewhere."""
    transformation: TransformationSpec
    study: Study
    baseline: str | None = None
    """A column that holds another score, to compare decisions with."""
    diagnostics: tuple[Diagnostic, ...] = DIAGNOSTICS
    """The tables to make besides the certificate's and the decisions'."""
    off_over_time: dict[str, float] | None = None
    """As in `Standard`."""


def audit(work: Workspace, given: AuditInputs) -> AuditStage:
    """Test the scores against recorded and corrected outcomes, on the rows marked `audited`."""
    outcomes, parameters, study = given.outcomes, given.parameters, given.study
    codebook, scored = codebook_of(work, outcomes), given.scores.facts
    model = read_model(partial(work.read, given.model)).model if given.model else None
    setup = audit_setup(work, given, codebook, model)
    every_part = parts(work, outcomes, given.partition, given.samples, given.scores)
    stretches = stretches_of(every_part, scored.audited_rows / outcomes.facts.rows)
    examined = work.map_and_put(partial(examine, setup), stretches)
    seen = reduce(operator.add, (replace(found, candidates=[file]) for file, found in examined))
    applicants = _at_most(Scored.concat(seen.sample), setup.most_sampled, study.seed)
    sample = applicants.with_outcomes

    fresh = Freshness.of(
        sample, scored.columns, seen.lookalikes, setup.compared, setup.compared_share, study
    )
    unmeasured = parameters.facts.parameter_error is None and setup.allowance is None
    anchored = study.transformation.needs_anchors
    withheld = fresh.withheld or (UNMEASURED if unmeasured and not anchored else None)
    if scored.unknown_share > study.calibration.gamma:
        withheld = f"{scored.unknown_share:.0%} of the rows are in groups that the model never saw"
    awaited = 1 - len(sample) / max(len(applicants), 1)
    if outcomes.facts.awaits_outcomes and awaited > study.calibration.gamma:
        withheld = f"{awaited:.0%} of the rows have no outcome yet"
    if not setup.calibrates or outcomes.facts.rarer_rate is None:
        withheld = "no row has an outcome" if setup.calibrates else "the score is in points"
    dependence = Dependence(sample, setup.cohorts) if sample.repeated else None
    standard = Standard(**study.calibration.model_dump(), withheld=withheld, dependence=dependence)
    standard = replace(standard, off_over_time=given.off_over_time)
    shipped = sample
    if model and scored.folds:  # What describes the model itself needs its own scores.
        own = model.predict(sample.people)
        shipped = replace(sample, score=own.better, real_score=own.real)
        gaps = fold_gaps(sample, own.better, setup.cohorts, setup.levels)
        standard = replace(standard, folds=scored.folds, gaps=gaps)
    tables = _calibration_tables(seen, setup, standard, given)
    candidates = seen.candidates if seen.applicants else []
    files, warnings = decision_tables(work, setup.decision, candidates, sample, study)
    warnings = [*fresh.findings(), *warnings]
    if model and anchored:
        group = setup.groups.assign(sample.people)
        warnings += order_changed(group, shipped.real_score, shipped.score)
    wanted = given.diagnostics
    if "cells" not in wanted:
        del tables["cells"]
    if "discovered" in wanted:
        searched = _searched_columns(codebook, setup.cohorts, study)
        tables["discovered"] = discover(sample, searched, setup.cohorts, standard.beta, study.seed)
    if "drivers" in wanted:
        files["drivers"] = drivers_file(applicants, setup, codebook, study)
    if "periods" in wanted and setup.periods and seen.periods:
        files["periods"] = setup.periods.table(seen.periods, setup.levels, standard)
    if "stability" in wanted:
        more, cautions = stability_tables(work, outcomes, parameters, sample, study)
        files, warnings = files | more, warnings + cautions
    if "features" in wanted and model and model.columns and len(sample):
        tables["features"] = feature_table(model, shipped, codebook, study.seed)
        if scored.folds:  # The model has seen these outcomes, which would flatter every column.
            tables["features"] = tables["features"].with_columns(accuracy=pl.lit(None, pl.Float64))
    if "worldviews" in wanted:
        more, cautions = worldview_tables(shipped, setup.groups, codebook, study, model)
        files, warnings = files | more, warnings + cautions
    files |= {name: parquet(table, AUDIT_TABLES[name]) for name, table in tables.items()}

    facts = AuditFacts(
        **tables["summary"].row(0, named=True),
        sampled_rows=len(sample),
        discovered=len(tables.get("discovered", ())),
        largest_uncertified=_largest_uncertified(tables["cohorts"]),
        leaks=fresh.leaks,
        copied_share=round(fresh.copied_share, 3),
    )
    if not seen.applicants:
        warnings.append(Finding.of("empty_holdout"))
    if facts.discovered and given.model and study.data.score and not study.model.refine:
        warnings.append(Finding.of("unlisted_subgroups", subgroups=facts.discovered))
    return AuditStage(
        files={f"audit/{name}.parquet": work.put(content) for name, content in files.items()},
        facts=facts,
        findings=warnings,
    )


def audit_setup(
    work: Workspace, given: AuditInputs, codebook: Codebook, model: Model | None
) -> AuditSetup:
    """Build the settings for the audit's pass over the rows: cohorts, score bins, sample sizes."""
    study, transformation, rows = given.study, given.transformation, given.outcomes.facts.rows
    most_sampled = min(MOST_SAMPLED_ROWS, _MOST_SAMPLED_VALUES // max(len(codebook.columns), 1))
    scored = given.scores.facts
    correction = correction_of(transformation, codebook)
    table = parts(work, given.outcomes, given.scores)
    return AuditSetup(
        columns=tuple(codebook.columns),
        label=given.samples.facts.label_column,
        allowance=allowance_of(work, given.parameters, correction, study),
        cohorts=cohorts_of(transformation, study.cohorts, codebook),
        groups=reported_groups(transformation, study.cohorts, codebook),
        levels=Levels.for_alpha(study.calibration.alpha),
        decision=DecisionSetup.of(
            work, given.outcomes, transformation, study, given.baseline, model
        ),
        periods=PeriodAudit.of(work, table, study.data.time, codebook),
        most_sampled=most_sampled,
        sampled_share=most_sampled / max(scored.audited_rows, 1),
        compared=tuple(dict.fromkeys([*codebook.features, *scored.columns])),
        compared_share=min(SAMPLED_ROWS / rows, 1),
        seed=study.seed,
        calibrates=bool(model) or study.data.score_scale != "points",
    )


def _calibration_tables(
    seen: Totals, setup: AuditSetup, standard: Standard, given: AuditInputs
) -> dict[str, pl.DataFrame]:
    """Build the audit tables `summary`, `cohorts`, `cells` and `groups` from the summed rows."""
    tables = calibration_tables(seen.cohorts, setup.cohorts.names, setup.levels, standard)
    setters = pl.lit(listing(given.parameters.facts.target_set_by) or None, pl.String)
    names = setup.groups.names
    errors = group_errors(seen.cohorts, names, setup.levels, standard, tables["cohorts"])
    groups = group_table(seen.audited, seen.real_world, names, standard.beta)
    skill = skill_columns(seen.audited, seen.existing, names, standard.beta)
    return tables | {
        "summary": tables["summary"].with_columns(target_set_by=setters),
        "groups": groups.join(
            errors.with_columns(score=pl.lit("audited")),
            on=["score", "group"],
            how="left",
            maintain_order="left",
        ).join(skill, on="group", how="left", maintain_order="left"),
    }


def _largest_uncertified(cohorts: pl.DataFrame) -> UncertifiedCohort | None:
    left = shown_rows(cohorts).filter(world="better", certified=False)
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
    """The columns to search for miscalibrated subgroups; not the worldview's, which may leak."""
    names = (*cohorts.columns, *study.model.blind, *codebook.features)
    return {name: codebook.columns[name] for name in names}
