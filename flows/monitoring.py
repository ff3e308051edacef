"""Audit a published model on later outcomes, without Prefect and without changing the store."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from betterworld.core.drift.reasons import reasons
from betterworld.core.errors import BetterworldWarning
from betterworld.core.findings import Finding
from betterworld.core.model.input_checks import first_few, refused_columns
from betterworld.findings import messages
from betterworld.flows.frame_input import table_path
from betterworld.flows.pipeline import Pipeline
from betterworld.flows.result import Accounted
from betterworld.flows.runner import Runner
from betterworld.flows.versions import versions
from betterworld.schemas.certificate import Certificate, certificate_of
from betterworld.schemas.handles import (
    AuditStage,
    FitStage,
    IngestStage,
    ScoresStage,
)
from betterworld.schemas.manifest import MonitorManifest
from betterworld.schemas.study.data import FRAME, Dialect
from betterworld.store.audit_folder import require_room
from betterworld.store.runs import StoredRun, open_run
from betterworld.store.scratch import local_workspace
from betterworld.store.storage import absolute
from betterworld.tasks import published
from betterworld.tasks.describe import Report, describe, report, write_results
from betterworld.tasks.gate.audit_reasons import off_reasons
from betterworld.tasks.gate.comparison import compare_later
from betterworld.tasks.gate.profile import Side
from betterworld.tasks.gate.stage import drift_table

_OWN_TABLES = ("summary", "cohorts", "groups", "decisions")
"""Tables of the model's own audit that are copied beside the new ones, as `own_summary`."""


@dataclass(frozen=True)
class MonitorResult(Accounted):
    """What later outcomes showed of a model. A fail is a result too, and not an error."""

    run: str
    """The id of the model's run."""
    passed: bool
    """False if the score is shown to be off, by more than alpha, for some cohort."""
    reasons: tuple[str, ...]
    """Why it did not pass."""
    verdict: str
    """The better-world audit's: `"pass"`, `"fail"` or `"inconclusive"`."""
    certificate: Certificate | None
    drift: tuple[str, ...]
    """What has moved beyond the gate's limits since the model's run, skill included."""
    tables: dict[str, pl.DataFrame] = field(repr=False)
    """By name. Those of the model's own run begin with `own_`."""
    html: str = field(repr=False)
    """The report."""
    warnings: tuple[str, ...]
    findings: tuple[Finding, ...] = ()
    """The reasons, warnings and drift as data: failures, warnings and notes."""


def monitor(
    store: str | Path,
    table: Any,
    out: str | Path | None = None,
    *,
    allow_changed: Collection[str] = (),
) -> MonitorResult:
    """Audit a store's current model, or one run's, on a table or frame of later outcomes.

    The outcomes are corrected as they were when the model was published; nothing is learned. If
    `out` is given, that folder gets `audit/`, `report.html` and `manifest.json`. A column that
    scoring would refuse is a reason to fail, unless it is named in `allow_changed`.
    """
    with table_path(table) as path:
        result = monitor_quietly(store, path, out, Dialect(), allow_changed)
    for warning in result.warnings:
        warnings.warn(warning, BetterworldWarning, stacklevel=2)
    return result


def monitor_quietly(
    store: str | Path,
    table: str | Path,
    out: str | Path | None,
    dialect: Dialect,
    allow_changed: Collection[str] = (),
) -> MonitorResult:
    """Run `monitor` on a table that is saved in this dialect. It issues no warnings."""
    run = open_run(store)
    path = FRAME if table == FRAME else absolute(table)
    study, trained = published.study_for(run, path, dialect)
    if out is not None:
        require_room(out, study.data.path, "monitor", run)
    with local_workspace(None) as work:
        published.require_same_code(work, run)
        pipeline = Pipeline(Runner(work), study)
        later = pipeline.ingest(trained=trained)
        pipeline.stages.add(published.coded_as_trained(work, later, run))
        pipeline.stages.add(published.stored_parameters(work, run))
        pipeline.stages.add(published.stored_model(work, run))
        pipeline.partition(holdout=1)
        pipeline.stored_scores()
        pipeline.generate()
        pipeline.audit()
        reported = _reported(pipeline, run, allow_changed)
        manifest, tables = reported.manifest, reported.tables
        if out is not None:
            write_results(work, manifest, out)
    return MonitorResult(
        run=run.id,
        passed=manifest.passed,
        reasons=manifest.reasons,
        verdict=manifest.verdict,
        certificate=certificate_of(tables),
        drift=manifest.drift,
        tables=tables,
        html=reported.html,
        warnings=manifest.warnings,
        findings=reported.findings,
        account=reported.account,
    )


def _reported(
    pipeline: Pipeline, run: StoredRun, allowed: Collection[str]
) -> Report[MonitorManifest]:
    """Compare the finished stages with the model's own run, and describe both."""
    stages, study, work = pipeline.stages, pipeline.study, pipeline.runner.work
    audited, later = stages[AuditStage], stages[IngestStage]
    described = describe(stages, study, pipeline.transformation, versions())
    side = Side(work, stages.files, later.facts.rows, later.facts.weighting)
    changes = compare_later(side, study, run)
    own = {
        f"audit/own_{name}.parquet": work.put(run.read(file))
        for name in _OWN_TABLES
        if (file := f"audit/{name}.parquet") in run.manifest.files
    }
    changed = published.changed_columns(work, later, stages[FitStage], allowed)
    failures = [*refused_columns(changed), *off_reasons(audited.facts)]
    if stages[ScoresStage].facts.unknown_share > study.calibration.gamma:
        failures += [left_out.at("failure") for left_out in stages[ScoresStage].findings]
    drift = [moved.at("note") for moved in reasons(changes, causes=False)]
    findings = [
        *failures,
        *published.familiar_rows(run, stages),
        *first_few(sorted(changed, key=lambda change: change.severity != "failure")),
        *stages.findings,
        *drift,
    ]
    manifest = MonitorManifest.extending(
        described,
        command="betterworld monitor",
        run=run.id,
        passed=not failures,
        reasons=messages(failures, "failure"),
        drift=messages(drift, "note"),
        check=run.manifest.check,
        warnings=messages(findings),
        files=audited.files | drift_table(work, {"current": changes}) | own,
        own_run=run.manifest,
    )
    return report(work, manifest, findings)
