"""Turn finished stages into a stored run, and make it current if the gate allows."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path, PurePath

import polars as pl

from betterworld.core.errors import BetterworldError
from betterworld.report.page import render_report
from betterworld.schemas.manifest import (
    AuditManifest,
    Description,
    Manifest,
    MonitorManifest,
    StageRecord,
)
from betterworld.schemas.study import Study
from betterworld.store.audit_folder import write_audit
from betterworld.store.folder import Folder
from betterworld.store.history import make_current
from betterworld.store.runs import MANIFEST, new_id, read_pointer
from betterworld.store.storage import Storage
from betterworld.store.workspace import Workspace
from betterworld.tables.sources import Source
from betterworld.tasks.finished import FinishedStages, files_of, keep_rows_private, warnings_of
from betterworld.tasks.gate.stage import gate

STAGES = ("ingest", "partition", "learn", "generate", "fit", "audit")
REPORT = "report.html"
_MOST_RACES = 20


def publish(
    work: Workspace,
    store: Storage,
    study: Study,
    source: Source,
    stages: FinishedStages,
    records: Mapping[str, StageRecord],
    versions: dict[str, str],
) -> Manifest:
    """Store a run, and publish it only over the very run that its gate compared it with."""
    # The cache may have swapped in its own copies of equal files, with their older modes.
    keep_rows_private(work, stages.every, source)
    for _ in range(_MOST_RACES):
        with store.locked():
            pointer = read_pointer(store)
            decision, drift = gate(work, stages, study, store, pointer)
            now, every = datetime.now(UTC), [*stages.every, drift]
            manifest = Manifest(
                run=new_id(now),
                created=now.isoformat(timespec="seconds"),
                verdict=stages.audit.facts.verdict,
                gate=decision,
                study=study.model_dump(mode="json"),
                versions=versions,
                inputs=source.files,
                check=stages.check.for_manifest(),
                warnings=warnings_of(every),
                stages={name: records[name] for name in STAGES},
                files=files_of(every),
            )
            page = render_report(manifest, audit_tables(work, manifest))
            manifest.files[REPORT] = work.put(page.encode())
            key = f"runs/{manifest.run}"
            _put_run(work, store, manifest, key)
            if not decision.passed or make_current(store, manifest.run, pointer, "publish"):
                return manifest
            # Only in a bucket, which has no lock: another run got there first, so judge again.
            store.remove_tree(key)
    raise BetterworldError("Other runs kept changing the current one. Run again; all is cached.")


def write_results(
    work: Workspace, manifest: AuditManifest | MonitorManifest, out: str | Path | None
) -> tuple[dict[str, pl.DataFrame], str]:
    """The tables and the report of an audit that is not a run. They also go to `out`, if given."""
    tables = audit_tables(work, manifest)
    html = render_report(manifest, tables)
    manifest.files[REPORT] = work.put(html.encode())
    if out is not None:
        files = {name: work.path(digest).read_bytes() for name, digest in manifest.files.items()}
        files[MANIFEST] = f"{manifest.model_dump_json(indent=2)}\n".encode()
        write_audit(out, files, manifest.command.removeprefix("betterworld "))
    return tables, html


def audit_tables(work: Workspace, manifest: Description) -> dict[str, pl.DataFrame]:
    """The audit's tables by name, such as "summary"."""
    return {
        PurePath(name).stem: pl.read_parquet(work.path(digest).read_bytes())
        for name, digest in manifest.files.items()
        if name.startswith("audit/")
    }


def _put_run(work: Workspace, store: Storage, manifest: Manifest, key: str) -> None:
    """Store a run's files, so that nobody finds its manifest without all the others."""
    if isinstance(store, Folder):
        files = {**manifest.files, MANIFEST: work.put(manifest.sealed())}
        store.put_tree({name: work.folder / digest for name, digest in files.items()}, key)
    else:
        work.copy_to(store, {f"{key}/{name}": digest for name, digest in manifest.files.items()})
        store.write(f"{key}/{MANIFEST}", manifest.sealed())
