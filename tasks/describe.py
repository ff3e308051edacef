"""Turn finished pipeline stages into a manifest, tables and an HTML report. It needs no store."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Generic, TypeVar

import polars as pl

from betterworld.core.findings import Finding
from betterworld.findings import messages, worded
from betterworld.report.account import Account
from betterworld.report.renderers.page import page_html
from betterworld.report.results import account_of
from betterworld.schemas.findings import FINDINGS, Findings, findings_table
from betterworld.schemas.handles import AuditStage, CheckStage
from betterworld.schemas.manifest import AuditManifest, Description, MonitorManifest, StageFacts
from betterworld.schemas.study import Study
from betterworld.schemas.table import parquet
from betterworld.store.audit_folder import MANIFEST, REPORT, write_audit
from betterworld.store.workspace import Workspace
from betterworld.tasks.binding import TransformationSpec
from betterworld.tasks.finished import FinishedStages

M = TypeVar("M", bound=Description)


@dataclass(frozen=True)
class Report(Generic[M]):
    """A manifest, its audit tables by name, and the report made from them, as data and as HTML."""

    manifest: M
    tables: dict[str, pl.DataFrame] = field(repr=False)
    html: str = field(repr=False)
    findings: tuple[Finding, ...]
    account: Account = field(repr=False)


def describe(
    stages: FinishedStages,
    study: Study,
    transformation: TransformationSpec,
    versions: dict[str, str],
) -> Description:
    """Make the part of a manifest that every command shares: what went in, and what came out."""
    checked = stages.get(CheckStage)
    calibration = study.calibration.model_dump() | {"alpha": stages[AuditStage].facts.alpha}
    return Description(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        verdict=stages[AuditStage].facts.verdict,
        study=study.model_dump(mode="json") | {"calibration": calibration},
        versions=versions,
        inputs=stages.inputs,
        custom_code=transformation.code,
        check=checked.for_manifest() if checked else {},
        warnings=messages(stages.findings),
        stages={
            name: StageFacts(facts=record.facts)
            for name, record in stages.records.items()
            if name != CheckStage.name
        },
        files=stages.files,
    )


def report(work: Workspace, manifest: M, findings: Iterable[Finding]) -> Report[M]:
    """Save the warnings table and render the HTML report, adding both files to the manifest."""
    findings = worded(findings)
    files = manifest.files | {FINDINGS: work.put(parquet(findings_table(findings), Findings))}
    manifest = manifest.model_copy(update={"files": files})
    tables = {
        PurePath(name).stem: pl.read_parquet(work.path(digest).read_bytes())
        for name, digest in manifest.files.items()
        if name.startswith("audit/")
    }
    account = account_of(manifest, tables)
    html = page_html(account)
    files = manifest.files | {REPORT: work.put(html.encode())}
    return Report(manifest.model_copy(update={"files": files}), tables, html, findings, account)


def write_results(
    work: Workspace, manifest: AuditManifest | MonitorManifest, out: str | Path
) -> None:
    """Write the manifest of `audit` or `monitor`, and the files that it names, to a folder."""
    files = {name: work.path(digest).read_bytes() for name, digest in manifest.files.items()}
    files[MANIFEST] = f"{manifest.model_dump_json(indent=2)}\n".encode()
    write_audit(out, files, manifest.command.removeprefix("betterworld "), manifest.inputs)
