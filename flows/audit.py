"""Audit an existing score from a column of the table, without training a model or using Prefect."""

import warnings
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from betterworld.core.errors import BetterworldWarning, InputError
from betterworld.core.findings import Finding
from betterworld.flows.frame_input import StudySource, plain_study
from betterworld.flows.pipeline import Pipeline
from betterworld.flows.result import Accounted
from betterworld.flows.runner import Runner
from betterworld.flows.runtime.workspaces import workspace_on
from betterworld.flows.versions import versions
from betterworld.schemas.certificate import Certificate, certificate_of
from betterworld.schemas.handles import IngestStage
from betterworld.schemas.manifest import AuditManifest
from betterworld.schemas.study import ModelSettings, Study
from betterworld.schemas.study.loading import load_study
from betterworld.schemas.study.transformation import Identity
from betterworld.store.audit_folder import folder_to_write
from betterworld.tasks.audit.decisions import is_on_scale
from betterworld.tasks.describe import describe, report, write_results


@dataclass(frozen=True)
class AuditResult(Accounted):
    """What an audit found. A failed audit is a result too, and not an error."""

    verdict: str
    """The better-world audit's: `"pass"`, `"fail"` or `"inconclusive"`."""
    tables: dict[str, pl.DataFrame] = field(repr=False)
    """By name, such as `"summary"`."""
    html: str = field(repr=False)
    """The report."""
    warnings: tuple[str, ...]
    certificate: Certificate | None = None
    """For whom the score is shown to be right."""
    findings: tuple[Finding, ...] = ()
    """The warnings as data, each with a code, a severity and a cure."""


def audit(
    study: StudySource,
    score: str,
    out: str | Path | None = None,
    *,
    dask: str | int | None = None,
) -> AuditResult:
    """Audit the column `score` of a study's table against the world that the study declares.

    Nothing is trained, so every row is audited. `study` is a study file, or its keys as a mapping,
    in which `data.path` may be a polars or pandas frame.
    If `out` is given, that folder gets `audit/`, `report.html` and `manifest.json`. `dask` is a
    scheduler's address or a number of local workers.
    """
    dask = None if dask is None else str(dask)
    warn = partial(warnings.warn, category=BetterworldWarning)
    with plain_study(study) as keys, workspace_on(dask, None, warn) as work:
        declared = load_study(keys)
        baseline = None if declared.data.score == score else declared.data.score
        settings = _auditing(declared, score, baseline)
        columns = ({baseline: "data.score"} if baseline else {}) | settings.mentioned_columns
        folder = None if out is None else folder_to_write(out, settings.data.path)
        pipeline = Pipeline(Runner(work), settings)
        has_outcomes = pipeline.ingest(columns).facts.rarer_rate is not None
        if not has_outcomes or settings.data.score_scale == "points":
            declared = settings = _selection_alone(pipeline.study, has_outcomes)
            pipeline.declare(settings)
        pipeline.check(baseline)
        pipeline.require_learnable()
        pipeline.partition(holdout=settings.data.holdout)
        pipeline.anchors(_anchoring(declared, pipeline))
        pipeline.learn()
        pipeline.generate()
        pipeline.given_scores()
        audited = pipeline.audit(baseline)
        described = describe(pipeline.stages, settings, pipeline.transformation, versions())
        ours = AuditManifest.extending(described, command="betterworld audit", files=audited.files)
        reported = report(work, ours, pipeline.stages.findings)
        manifest, tables = reported.manifest, reported.tables
        if folder:
            write_results(work, manifest, folder)
    for warning in manifest.warnings:
        warnings.warn(warning, BetterworldWarning, stacklevel=2)
    found = manifest.verdict, tables, reported.html, manifest.warnings, certificate_of(tables)
    return AuditResult(*found, reported.findings, account=reported.account)


def _anchoring(study: Study, pipeline: Pipeline) -> Study:
    """The study that gives the uncorrected scores a correction starts from. It uses `data.score`
    as a run would, or only the features if that column holds no probabilities."""
    stages, given = pipeline.stages, study.transformation.needs_anchors and study.data.score
    if given and not is_on_scale(stages.work, stages[IngestStage], study.data.given_score(given)):
        return study.model_copy(update={"data": study.data.model_copy(update={"score": None})})
    return study


def _auditing(study: Study, score: str, baseline: str | None) -> Study:
    """The study with the audited column as its `data.score`, and no model to train."""
    data = study.data
    for role in ("outcome", "id", "weight"):
        if score == getattr(data, role):
            raise InputError(
                f'"{score}" is data.{role}. Audit the column that holds the score.',
                key=f"data.{role}",
                column=score,
            )
    # The score that a run would start from is no more a fact about people than the audited one.
    others = [baseline] if baseline else []
    data = data.model_copy(update={"score": score, "ignore": (*data.ignore, *others)})
    return study.model_copy(update={"data": data, "model": ModelSettings()})


def _selection_alone(study: Study, has_outcomes: bool) -> Study:
    """Drop the study's correction, to audit selection alone, without outcomes or probabilities."""
    if not (has_outcomes or study.decision):
        raise InputError(
            "No row has an outcome, so only selection can be audited. Add a [decision] section "
            "with a share or a threshold, or check data.outcome.",
            key="decision",
        )
    cohorts = study.cohorts.model_copy(update={"columns": study.cohort_columns})
    changes = {"transformation": Identity(kind="identity"), "cohorts": cohorts, "worldview": None}
    return study.model_copy(update=changes)
