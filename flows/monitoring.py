"""Audit a published model on later outcomes, without Prefect and without changing the store."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from betterworld.core.audit.calibration import Standard
from betterworld.core.drift.reasons import reasons
from betterworld.core.errors import BetterworldWarning, InputError
from betterworld.core.findings import Finding
from betterworld.core.model.input_checks import first_few, refused_columns
from betterworld.core.periods import Period
from betterworld.findings import messages
from betterworld.flows.frame_input import table_path
from betterworld.flows.pipeline import Pipeline
from betterworld.flows.result import Accounted
from betterworld.flows.runner import Runner
from betterworld.flows.runtime.workspaces import workspace_on
from betterworld.flows.versions import versions
from betterworld.schemas.certificate import Certificate, certificate_of
from betterworld.schemas.handles import AuditStage, FitStage, IngestStage, ScoresStage
from betterworld.schemas.history import TRAINING, History, table_hash
from betterworld.schemas.manifest import MonitorManifest
from betterworld.schemas.study.data import FRAME, Dialect
from betterworld.schemas.table import parquet
from betterworld.store.audit_folder import in_turn, require_room
from betterworld.store.runs import StoredRun, open_run
from betterworld.store.storage import absolute
from betterworld.tasks import published
from betterworld.tasks.audit.stage import DIAGNOSTICS
from betterworld.tasks.describe import Report, describe, report, write_results
from betterworld.tasks.gate.audit_reasons import off_reasons
from betterworld.tasks.gate.comparison import compare_later
from betterworld.tasks.gate.profile import Side
from betterworld.tasks.gate.stage import drift_table
from betterworld.tasks.history import TABLES, Audited, period_rows, remember
from betterworld.tasks.parts import codebook_of, parts
from betterworld.tasks.scores import scores_within
from betterworld.tasks.then_and_now import ThenAndNow
from betterworld.tasks.times import periods_in


@dataclass(frozen=True)
class MonitorResult(Accounted):
    """The result of auditing a published model on later outcomes. A fail is not an exception."""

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
    period: str | None = None,
    dask: str | int | None = None,
) -> MonitorResult:
    """Audit a store's current model, or one run's, on a table or frame of later outcomes.

    The outcomes are corrected as they were when the model was published; nothing is learned. If
    `out` is given, that folder gets `audit/`, `report.html` and `manifest.json`, and its
    `history.parquet` gains the table: as `period`, or else by `data.time` or the table's hash. A
    column that scoring would refuse is a reason to fail, unless it is named in `allow_changed`.
    """
    with table_path(table) as path:
        result = monitor_quietly(
            store, path, out, Dialect(), allow_changed, period, None if dask is None else str(dask)
        )
    for warning in result.warnings:
        warnings.warn(warning, BetterworldWarning, stacklevel=2)
    return result


def monitor_quietly(
    store: str | Path,
    table: str | Path,
    out: str | Path | None,
    dialect: Dialect,
    allow_changed: Collection[str] = (),
    period: str | None = None,
    dask: str | None = None,
) -> MonitorResult:
    """Audit a stored model on later outcomes, read as `dialect` says. It issues no warnings."""
    if period is not None and period.strip() in ("", TRAINING):
        raise InputError(f'A period cannot be called "{period}". Name it like 2024-03.')
    run, cautions = open_run(store), list[str]()
    path = FRAME if table == FRAME else absolute(table)
    study, trained = published.study_for(run, path, dialect)
    if out is not None:
        require_room(out, study.data.path, "monitor", run)
    with workspace_on(dask, None, cautions.append) as work:
        published.require_same_code(work, run)
        pipeline = Pipeline(Runner(work), study)
        later = pipeline.ingest(trained=trained)
        if later.facts.unobserved_rows:
            pipeline.declare(published.with_cutoff(study, run))
        pipeline.stages.add(published.coded_as_trained(work, later, run))
        pipeline.stages.add(published.stored_parameters(work, run))
        pipeline.stages.add(published.stored_model(work, run))
        pipeline.partition(holdout=1)
        pipeline.stored_scores()
        pipeline.generate()
        samples = ThenAndNow.of(pipeline.stages, study, run)
        new = _audited_periods(pipeline, samples, run, period)
        standard = Standard(**study.calibration.model_dump())
        with in_turn(out):
            trend, names = remember(out, run.id, new, standard, pipeline.stages.source.files)
            reported = _reported(pipeline, samples, run, trend, names, allow_changed)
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
        warnings=(*cautions, *manifest.warnings),
        findings=reported.findings,
        account=reported.account,
    )


def _audited_periods(
    pipeline: Pipeline, samples: ThenAndNow, run: StoredRun, name: str | None
) -> Audited:
    """Audit each time period of the table separately, and return its rows for the history."""
    stages, work, time = pipeline.stages, pipeline.runner.work, pipeline.study.data.time
    later, whole, table = stages[IngestStage], stages[ScoresStage], table_hash(stages.source.files)
    periods, found = [Period(name or table)], []
    if time and not name:
        dates = codebook_of(work, later).columns[time].kind == "date"
        periods = periods_in(work, parts(work, later, whole), time, dates) or periods
    for period in periods:
        if time and periods[1:]:
            stages.add(scores_within(work, later, whole, time, period))
        audited = pipeline.audit(diagnostics=() if periods[1:] else DIAGNOSTICS)
        own = samples.within(period)
        figures = {"run": run.id, "table": table, "first": period.first, "last": period.last}
        figures |= {psi.measure: psi.change for psi in own.score_psi()}
        read = partial(work.read, audited)
        found.append((period, period_rows(read, audited.files, sketch=own.sketch(), **figures)))
    stages.add(whole)
    return found


def _reported(
    pipeline: Pipeline,
    samples: ThenAndNow,
    run: StoredRun,
    trend: pl.DataFrame,
    periods: list[str],
    allowed: Collection[str],
) -> Report[MonitorManifest]:
    """Build the monitoring report: the audit given past periods, and drift since training."""
    stages, study, work = pipeline.stages, pipeline.study, pipeline.runner.work
    later, judged = stages[IngestStage], trend.drop_nulls("bias")["period"]
    latest = ([name for name in periods if name in judged] or periods)[-1]
    off = trend.filter(period=latest, off=True)
    if periods[1:] or (off["off_by"] > off["off_alone_by"]).any():
        pipeline.audit(off_over_time=dict(off.select("cohort", "off_by").rows()))
    audited = stages[AuditStage]
    described = describe(stages, study, pipeline.transformation, versions())
    side = Side(work, stages.files, later.facts.rows, later.facts.weighting)
    changes = compare_later(side, study, run) if audited.facts.rows else []
    changes += [*samples.score_psi(), *samples.column_psi()]
    own = {
        f"audit/own_{name}.parquet": work.put(run.read(file))
        for name in TABLES
        if (file := f"audit/{name}.parquet") in run.manifest.files
    }
    training = period_rows(run.read, run.manifest.files, run=run.id, period=TRAINING, table="")
    shown = pl.concat([training, trend]).with_columns(sketch=pl.lit(None, pl.Binary))
    own["audit/trend.parquet"] = work.put(parquet(shown, History))
    changed = published.changed_columns(work, later, stages[FitStage], allowed)
    failures = [
        *refused_columns(changed),
        *samples.explained(trend, latest),
        *off_reasons(audited.facts),
    ]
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
    blank, rows = later.facts.unobserved_rows, later.facts.rows
    if blank == rows or later.facts.awaits_outcomes:
        findings.append(Finding.of("outcomes_lacking", study.data.outcome, rows=blank, total=rows))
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
        periods=periods,
        latest=latest,
        own_run=run.manifest,
    )
    return report(work, manifest, findings)
