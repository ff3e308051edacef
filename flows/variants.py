"""Run a study's variants through the pipeline, sharing every stage that they have in common."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from betterworld.core.errors import NotLearnableError
from betterworld.core.findings import Finding
from betterworld.findings import messages, worded
from betterworld.flows.frame_input import require_table
from betterworld.flows.pipeline import Pipeline, train
from betterworld.flows.result import Accounted
from betterworld.flows.runner import Runner, SharingRunner
from betterworld.flows.versions import versions
from betterworld.report.account import Account
from betterworld.report.check import refusal
from betterworld.report.renderers.page import page_html
from betterworld.report.results.sweep import sweep_account
from betterworld.schemas.certificate import certificate_of
from betterworld.schemas.handles import AuditStage
from betterworld.schemas.study import Study
from betterworld.schemas.study.contradictions import require_ignored_unread
from betterworld.schemas.study.loading import load_study
from betterworld.schemas.study.variants import Variant, Vary, checked_vary, variants_of
from betterworld.schemas.sweep import Sweep, SweepManifest, VariantResult
from betterworld.schemas.table import parquet
from betterworld.store.audit_folder import MANIFEST, REPORT, SWEEP, folder_to_write, write_audit
from betterworld.store.workspace import Workspace
from betterworld.tasks.binding import transformation_of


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
            require_ignored_unread(variant.study)
        for path in dict.fromkeys(variant.study.data.path for variant in variants):
            require_table(path)
            folder = None if out is None else folder_to_write(out, path, "sweep").absolute()
        return cls(study, values, variants, folder)


@dataclass(frozen=True)
class SweepResult(Accounted):
    """What a sweep found. A variant that cannot be learned is a result too, and not an error."""

    table: pl.DataFrame = field(repr=False)
    """`variant`, then the columns of the audit's `decisions`."""
    variants: tuple[VariantResult, ...]
    html: str = field(repr=False)
    """The report."""
    warnings: tuple[str, ...]
    """Each once. One that only some variants have says which."""
    findings: tuple[Finding, ...] = ()
    """The warnings as data, each with a code and a cure."""


def run_variants(
    runner: Runner, plan: SweepPlan, say: Callable[[str], None] = lambda _: None
) -> SweepResult:
    """Train and audit each learnable variant of a sweep; write the results if it has a folder."""
    work, variants, sharing = runner.work, plan.variants, SharingRunner(runner.work, runner)
    pipelines = [Pipeline(sharing, variant.study) for variant in variants]
    # All read the same columns and split by the same groups, so that they share the holdout.
    columns = {n: key for each in variants for n, key in each.study.mentioned_columns.items()}
    # Every variant is checked first, so that a slip in the last does not waste the others' fits.
    for pipeline in pipelines:
        pipeline.ingest(columns)
    checks = [pipeline.check().facts for pipeline in pipelines]
    if all(check.learnable == "no" for check in checks):
        raise NotLearnableError(f"No variant can be learned. The first:\n{refusal(checks[0])}")

    results, tables = [], []
    for place, (variant, pipeline) in enumerate(zip(variants, pipelines, strict=True)):
        say(f"Variant {place + 1} of {len(variants)}: {variant.name}")
        if checks[place].learnable == "no":
            results.append(VariantResult(variant.name, variant.changes, refusal(checks[place])))
            continue
        pipeline.partition(stratified_by=pipelines[0].transformation)
        train(pipeline)
        pipeline.scores()
        decisions = work.table(pipeline.audit(diagnostics=()), "audit/decisions.parquet")
        results.append(result_of(variant, pipeline))
        tables.append(decisions.select(pl.lit(variant.name).alias("variant"), pl.all()))

    table, manifest = pl.concat(tables), manifest_of(plan.study, pipelines, results)
    files = {SWEEP: parquet(table, Sweep)}
    return written(work, plan.folder, manifest, sweep_account(manifest, table), table, files)


def result_of(variant: Variant, pipeline: Pipeline) -> VariantResult:
    """Collect a trained variant's warnings and, if it was audited, its verdict and certificate."""
    verdict, certificate, findings = None, None, pipeline.stages.findings
    if audited := pipeline.stages.get(AuditStage):
        audit = {Path(n).stem: pipeline.runner.work.table(audited, n) for n in audited.files}
        verdict, certificate = audited.facts.verdict, certificate_of(audit)
    found = verdict, certificate, messages(findings), findings
    return VariantResult(variant.name, variant.changes, None, *found)


def manifest_of(
    study: Study, pipelines: list[Pipeline], results: list[VariantResult], **more: Any
) -> SweepManifest:
    """Build the manifest of a sweep or search, with its list of output files still empty."""
    return SweepManifest(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        study=study.model_dump(mode="json"),
        versions=versions(),
        inputs={name: sha for each in pipelines for name, sha in each.stages.inputs.items()},
        variants=tuple(results),
        files={},
        **more,
    )


def written(
    work: Workspace,
    folder: Path | None,
    manifest: SweepManifest,
    account: Account,
    table: pl.DataFrame,
    files: dict[str, bytes],
) -> SweepResult:
    """Render a sweep's report, write all its files to `folder` if given, and return the result."""
    html = page_html(account)
    refused = (
        Finding.of("variant_not_learnable", result.name, place=place)
        for place, result in enumerate(manifest.variants, 1)
        if result.refusal
    )
    if folder:
        files = {**files, REPORT: html.encode()}
        manifest.files.update({name: work.put(content) for name, content in files.items()})
        files[MANIFEST] = f"{manifest.model_dump_json(indent=2)}\n".encode()
        write_audit(folder, files, manifest.command.split()[1], manifest.inputs)
    findings = worded([*manifest.findings, *refused])
    return SweepResult(
        table, manifest.variants, html, messages(findings), findings, account=account
    )
