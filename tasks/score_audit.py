"""Audit a score that came from elsewhere: the stages without `fit`, and without Prefect."""

import hashlib
import json
import platform
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from betterworld.core.errors import BetterworldWarning, InputError
from betterworld.schemas.manifest import FORMAT_VERSION
from betterworld.schemas.study import ModelSettings, Study
from betterworld.schemas.study.loading import load_study
from betterworld.tasks.audit_folder import COMMAND, MANIFEST, REPORT, replaceable, write_audit
from betterworld.tasks.in_process import run_stages
from betterworld.tasks.report import render_report
from betterworld.tasks.sources import Source, fingerprint
from betterworld.tasks.workspace import Stage, Workspace

_VERSIONED = ("betterworld", "numpy", "polars", "scipy")


@dataclass(frozen=True)
class AuditResult:
    """What an audit found. A failed audit is a result too, and not an error."""

    verdict: str
    """The better-world audit's: `"pass"`, `"fail"` or `"inconclusive"`."""
    tables: dict[str, pl.DataFrame] = field(repr=False)
    """By name, such as `"summary"`."""
    html: str = field(repr=False)
    """The report."""
    warnings: tuple[str, ...]


def audit(
    study: str | Path | Mapping[str, Any], score: str, out: str | Path | None = None
) -> AuditResult:
    """Audit the column `score` of a study's table against the world that the study declares.

    Nothing is trained, so every row is audited. `study` is a study file, or its keys as a mapping.
    If `out` is given, that folder gets `audit/`, `report.html` and `manifest.json`.
    """
    settings = _auditing(load_study(study), score)
    folder = None if out is None else _checked_folder(out, settings)
    source = fingerprint(settings.data.path)
    with TemporaryDirectory(prefix="betterworld-audit-") as private:
        work = Workspace(Path(private))
        stages = dict(run_stages(work, source, settings, without=["fit"]))
        files = {name: work.read(stages["audit"], name) for name in stages["audit"].files}

    tables = {PurePath(name).stem: pl.read_parquet(content) for name, content in files.items()}
    manifest = _manifest(settings, source, stages)
    html = render_report(manifest, tables)
    if folder:
        files[REPORT] = html.encode()
        manifest["files"] = {name: hashlib.sha256(c).hexdigest() for name, c in files.items()}
        write_audit(folder, {**files, MANIFEST: f"{json.dumps(manifest, indent=2)}\n".encode()})
    for warning in manifest["warnings"]:
        warnings.warn(warning, BetterworldWarning, stacklevel=2)
    return AuditResult(manifest["verdict"], tables, html, tuple(manifest["warnings"]))


def _auditing(study: Study, score: str) -> Study:
    data = study.data
    for role in ("outcome", "id", "weight"):
        if score == getattr(data, role):
            raise InputError(f'"{score}" is data.{role}. Audit the column that holds the score.')
    # The score that a run would start from is no more a fact about people than the audited one.
    others = [data.score] if data.score not in (None, score) else []
    data = data.model_copy(update={"score": score, "ignore": (*data.ignore, *others)})
    return study.model_copy(update={"data": data, "model": ModelSettings()})


def _checked_folder(out: str | Path, study: Study) -> Path:
    if "://" in str(out):
        raise InputError("An audit is written to a local folder. Give one, and copy it from there.")
    folder = Path(out).expanduser()
    if folder.resolve().is_relative_to(Path(study.data.path).resolve()):
        raise InputError(
            f"The audit would be inside data.path, and be read as data. Put it outside "
            f"{study.data.path}."
        )
    replaceable(folder)
    return folder


def _manifest(study: Study, source: Source, stages: Mapping[str, Stage]) -> dict[str, Any]:
    """A run's keys where they apply, so that one report serves both."""
    return {
        "format_version": FORMAT_VERSION,
        "command": COMMAND,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "verdict": stages["audit"].facts["verdict"],
        "study": study.model_dump(mode="json"),
        "versions": {"python": platform.python_version()} | {n: version(n) for n in _VERSIONED},
        "inputs": source.files,
        "check": stages["judge"].facts,
        "warnings": list(dict.fromkeys(w for stage in stages.values() for w in stage.warnings)),
        "stages": {name: {"facts": s.facts} for name, s in stages.items() if name != "judge"},
    }
