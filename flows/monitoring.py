"""Audit a published model on later outcomes, without Prefect and without changing the store."""

import warnings
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from betterworld.core.drift.reasons import reasons
from betterworld.core.errors import BetterworldWarning, listing
from betterworld.flows.pipeline import Pipeline, Runner
from betterworld.flows.versions import versions
from betterworld.schemas.certificate import Certificate, certificate_of
from betterworld.schemas.facts import Frozen
from betterworld.schemas.handles import (
    AuditStage,
    FitStage,
    IngestStage,
    LearnStage,
    PartitionStage,
)
from betterworld.schemas.manifest import MonitorManifest, StageFacts
from betterworld.schemas.study.data import Dialect
from betterworld.store.audit_folder import require_room
from betterworld.store.runs import StoredRun, open_run
from betterworld.store.storage import absolute
from betterworld.store.workspace import Workspace
from betterworld.tasks import published
from betterworld.tasks.audit.decisions import require_amounts
from betterworld.tasks.finished import files_of, warnings_of
from betterworld.tasks.gate.comparison import compare_later
from betterworld.tasks.gate.profile import Side
from betterworld.tasks.gate.stage import drift_table
from betterworld.tasks.parts import parts
from betterworld.tasks.publish import write_results
from betterworld.tasks.times import require_times

_MOST_REASONS = 3
_OWN_TABLES = ("summary", "cohorts", "groups", "decisions")
"""Tables of the model's own audit that are copied beside the new ones, as `own_summary`."""


@dataclass(frozen=True)
class MonitorResult:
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


def monitor(store: str | Path, table: str | Path, out: str | Path | None = None) -> MonitorResult:
    """Audit a store's current model, or one run's, on a table of later outcomes.

    The outcomes are corrected as they were when the model was published; nothing is learned. If
    `out` is given, that folder gets `audit/`, `report.html` and `manifest.json`.
    """
    result, _ = monitor_with_manifest(store, table, out, Dialect())
    for warning in result.warnings:
        warnings.warn(warning, BetterworldWarning, stacklevel=2)
    return result


def monitor_with_manifest(
    store: str | Path, table: str | Path, out: str | Path | None, told: Dialect
) -> tuple[MonitorResult, MonitorManifest]:
    """`monitor`, for a table saved in another dialect, and the manifest that describes it."""
    run = open_run(store)
    study, trained = published.study_for(run, absolute(table), told)
    if out is not None:
        require_room(out, study.data.path, "monitor")
    with TemporaryDirectory(prefix="betterworld-monitor-") as private:
        work = Workspace(Path(private))
        manifest = _manifest(_LaterPipeline(Runner(work), study, run=run, trained=trained))
        tables, html = write_results(work, manifest, out)
    result = MonitorResult(
        run=run.id,
        passed=manifest.passed,
        reasons=manifest.reasons,
        verdict=manifest.verdict,
        certificate=certificate_of(tables),
        drift=manifest.drift,
        tables=tables,
        html=html,
        warnings=manifest.warnings,
    )
    return result, manifest


@dataclass(kw_only=True)
class _LaterPipeline(Pipeline):
    """The pipeline on later rows, with a stored run in the place of each stage that learns."""

    run: StoredRun

    @cached_property
    def ingest(self) -> IngestStage:
        work, read = self.runner.work, super().ingest
        later = self.stages[read.name] = published.coded_as_trained(work, read, self.run)
        if self.study.decision:
            require_amounts(work, later, self.study.decision)
        if time := self.study.data.time:
            require_times(work, parts(work, later), time)
        return later

    @cached_property
    def partition(self) -> PartitionStage:
        given = self.ingest, self.learn, self._transformation, self.study
        return self._run(lambda work, _: published.all_held_out(work, *given), Frozen())

    @cached_property
    def learn(self) -> LearnStage:
        return published.stored_parameters(self.runner.work, self.run)

    @cached_property
    def fit(self) -> FitStage:
        return published.stored_model(self.runner.work, self.run)

    def require_same_code(self) -> None:
        published.require_same_code(self.runner.work, self.run, self._transformation)


def _manifest(pipeline: _LaterPipeline) -> MonitorManifest:
    """Run the stages, compare them with the model's own run, and describe both."""
    work, run, study = pipeline.runner.work, pipeline.run, pipeline.study
    pipeline.require_same_code()
    audited, later = pipeline.audit, pipeline.ingest
    stages = [*pipeline.stages.values(), pipeline.learn, pipeline.fit]
    changes = compare_later(Side(work, files_of(stages), later.facts.rows), study, run)
    own = {
        f"audit/own_{name}.parquet": work.put(run.read(file))
        for name in _OWN_TABLES
        if (file := f"audit/{name}.parquet") in run.manifest.files
    }
    failures = _failures(work, audited)
    facts = {stage.name: StageFacts(facts=stage.facts.model_dump(mode="json")) for stage in stages}
    familiar = published.familiar_rows(work, run, pipeline.source, later)
    return MonitorManifest(
        command="betterworld monitor",
        run=run.id,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        verdict=audited.facts.verdict,
        passed=not failures,
        reasons=failures,
        drift=tuple(reasons(changes, causes=False)),
        study=study.model_dump(mode="json"),
        versions=versions(),
        inputs=pipeline.source.files,
        check=run.manifest.check,
        warnings=(
            *familiar,
            *published.changed_columns(work, later, pipeline.fit),
            *warnings_of(stages),
        ),
        stages=facts,
        files=audited.files | drift_table(work, {"current": changes}) | own,
        own_run=run.manifest,
    )


def _failures(work: Workspace, audited: AuditStage) -> tuple[str, ...]:
    """A sentence for each of the cohorts that are shown to be furthest off."""
    alpha, cohorts = audited.facts.alpha, work.table(audited, "audit/cohorts.parquet")
    off = (
        cohorts.with_columns(least=pl.max_horizontal("error_at_least", "alpha_refuted"))
        .filter(pl.col("least") > alpha, world="better", judged=True)
        .sort("least", descending=True, maintain_order=True)
    )
    said = [
        f"The score is off by at least {row['least']:.3f} for {row['cohort']}: it averages "
        f"{row['mean_score']:.3f}, and corrected outcomes {row['mean_label']:.3f}. Alpha is "
        f"{alpha:g}."
        for row in off.head(_MOST_REASONS).iter_rows(named=True)
    ]
    others = off["cohort"][_MOST_REASONS:]
    return (*said, *([f"It is also off for {listing(others)}."] if len(others) else []))
