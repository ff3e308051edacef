"""Run a study's variants through the pipeline, sharing every stage that they have in common."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from betterworld.core.errors import NotLearnableError
from betterworld.flows.pipeline import Handle, Inputs, Pipeline, Runner
from betterworld.flows.versions import versions
from betterworld.report.check import refusal
from betterworld.report.sweep import render_sweep
from betterworld.schemas.certificate import certificate_of
from betterworld.schemas.handles import IngestStage
from betterworld.schemas.study import Study
from betterworld.schemas.study.loading import load_study
from betterworld.schemas.study.variants import Variant, Vary, checked_vary, variants_of
from betterworld.schemas.sweep import Sweep, SweepManifest, VariantResult
from betterworld.schemas.table import parquet
from betterworld.store.audit_folder import MANIFEST, REPORT, SWEEP, folder_to_write, write_audit
from betterworld.store.workspace import Workspace
from betterworld.tables.sources import Source, list_files
from betterworld.tasks.binding import transformation_of
from betterworld.tasks.finished import warnings_of


@dataclass(frozen=True)
class SweepPlan:
    """A sweep's settings, checked as far as they can be without reading the table."""

    study: Study
    vary: Vary
    variants: list[Variant]
    folder: Path | None

    @classmethod
    def of(
        cls,
        source: str | Path | Mapping[str, Any],
        vary: Mapping[str, Iterable[Any]],
        out: str | Path | None,
    ) -> "SweepPlan":
        study, values = load_study(source), checked_vary(vary)
        variants, folder = variants_of(study, values), None
        for variant in variants:
            transformation_of(variant.study)
        for path in dict.fromkeys(variant.study.data.path for variant in variants):
            list_files(path)
            folder = None if out is None else folder_to_write(out, path, "sweep").absolute()
        return cls(study, values, variants, folder)


@dataclass(frozen=True)
class SweepResult:
    """What a sweep found. A variant that cannot be learned is a result too, and not an error."""

    table: pl.DataFrame = field(repr=False)
    """`variant`, then the columns of the audit's `decisions`."""
    variants: tuple[VariantResult, ...]
    html: str = field(repr=False)
    """The report."""
    warnings: tuple[str, ...]
    """Each once. One that only some variants have says which."""


@dataclass
class SharingRunner(Runner):
    """Has another runner run each stage, but only once for the same inputs."""

    runner: Runner
    _handles: dict[tuple[object, str], Any] = field(default_factory=dict)
    _sources: dict[str, Source] = field(default_factory=dict)

    def run(
        self, stage: Callable[[Workspace, Inputs], Handle], given: Inputs
    ) -> tuple[Handle, bool]:
        if (key := (stage, given.model_dump_json())) in self._handles:
            return self._handles[key], True
        self._handles[key], cached = self.runner.run(stage, given)
        return self._handles[key], cached

    def read(self, path: str, ingested: Callable[[Source], IngestStage]) -> IngestStage:
        def remembered(source: Source) -> IngestStage:
            self._sources[path] = source
            return ingested(source)

        if path in self._sources:
            return ingested(self._sources[path])
        return self.runner.read(path, remembered)


def run_variants(
    runner: Runner, plan: SweepPlan, say: Callable[[str], None] = lambda _: None
) -> SweepResult:
    """Train and audit each variant that can be learned, and write the results to any folder."""
    work, variants, pipelines = runner.work, plan.variants, _pipelines(runner, plan.variants)
    # Every variant is checked first, so that a slip in the last does not waste the others' fits.
    checks = [pipeline.check.facts for pipeline in pipelines]
    if all(check.learnable == "no" for check in checks):
        raise NotLearnableError(f"No variant can be learned. The first:\n{refusal(checks[0])}")

    results, tables = [], []
    for place, (variant, pipeline) in enumerate(zip(variants, pipelines, strict=True)):
        say(f"Variant {place + 1} of {len(variants)}: {variant.name}")
        try:
            stages = pipeline.finish()
        except NotLearnableError as error:
            results.append(VariantResult(variant.name, variant.changes, str(error)))
            continue
        audit = {Path(name).stem: work.table(stages.audit, name) for name in stages.audit.files}
        found = stages.audit.facts.verdict, certificate_of(audit), warnings_of(stages.every)
        results.append(VariantResult(variant.name, variant.changes, None, *found))
        tables.append(audit["decisions"].select(pl.lit(variant.name).alias("variant"), pl.all()))

    table = pl.concat(tables)
    manifest = SweepManifest(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        study=plan.study.model_dump(mode="json"),
        versions=versions(),
        inputs={name: sha for each in pipelines for name, sha in each.source.files.items()},
        variants=tuple(results),
        files={},
    )
    html = render_sweep(manifest, table)
    refused = (
        f"Variant {place}, {result.name}, cannot be learned. The report says why."
        for place, result in enumerate(results, 1)
        if result.refusal
    )
    if plan.folder:
        files = {SWEEP: parquet(table, Sweep), REPORT: html.encode()}
        manifest.files.update({name: work.put(content) for name, content in files.items()})
        described = f"{manifest.model_dump_json(indent=2)}\n".encode()
        write_audit(plan.folder, {**files, MANIFEST: described}, "sweep")
    return SweepResult(table, manifest.variants, html, (*manifest.warnings, *refused))


def _pipelines(runner: Runner, variants: Sequence[Variant]) -> list[Pipeline]:
    """A pipeline for each variant. All read the same columns and deal people by the same groups,
    so that they share the table and the holdout."""
    sharing, studies = SharingRunner(runner.work, runner), [variant.study for variant in variants]
    columns = {name: key for study in studies for name, key in study.mentioned_columns.items()}
    dealt_by = transformation_of(studies[0])
    return [
        Pipeline(sharing, study, columns=columns, dealt_by=dealt_by, in_sweep=True)
        for study in studies
    ]
