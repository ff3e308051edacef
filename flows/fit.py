"""Train and audit a model in this process: the stages of a run, with no server, store or gate."""

import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from betterworld.core.errors import BetterworldWarning, InputError
from betterworld.core.findings import Finding
from betterworld.flows.frame_input import StudySource, plain_study
from betterworld.flows.pipeline import Pipeline, train_and_audit
from betterworld.flows.result import Accounted
from betterworld.flows.runner import RememberingRunner
from betterworld.flows.runtime.workspaces import workspace_on
from betterworld.flows.versions import versions
from betterworld.schemas.certificate import Certificate, certificate_of
from betterworld.schemas.handles import FitStage
from betterworld.schemas.study.loading import load_study
from betterworld.scoring import Scorer
from betterworld.store.guards import require_safe_out
from betterworld.store.model_files import read_model
from betterworld.store.scratch import draft_in
from betterworld.tasks.describe import describe, report


@dataclass(frozen=True)
class FitResult(Accounted):
    """A model and its audit. A failed audit is a result too, and not an error."""

    model: Scorer
    verdict: str
    """The better-world audit's: `"pass"`, `"fail"` or `"inconclusive"`."""
    certificate: Certificate | None
    tables: dict[str, pl.DataFrame]
    """The audit's, by name, such as `"summary"`."""
    findings: tuple[Finding, ...]
    html: str
    """The report."""

    def save(self, folder: str | Path) -> None:
        """Write the model to a new or empty folder, which `load` and `betterworld score` open."""
        place = Path(folder).expanduser().resolve()
        files = {Path(name).name: content for name, content in self.model._files.items()}
        if all((place / n).is_file() and (place / n).read_bytes() == files[n] for n in files):
            return
        if "://" in str(folder) or place.is_file() or any(place.glob("*")):
            raise InputError(f"{folder} is not a new or empty local folder. Save the model in one.")
        require_safe_out(place, "run")
        place.parent.mkdir(parents=True, exist_ok=True)
        with draft_in(place.parent) as draft:
            draft.mkdir()
            for name, content in files.items():
                (draft / name).write_bytes(content)
            draft.replace(place)


def fit(study: StudySource, *, dask: str | int | None = None) -> FitResult:
    """Learn and audit the model that `run` would, but store and publish nothing.

    `study` is a study file, or its keys, in which `data.path` may be a polars or pandas frame. A
    later call in this process reuses each stage whose inputs have not changed.
    """
    warn = partial(warnings.warn, category=BetterworldWarning, stacklevel=2)
    cluster = None if dask is None else str(dask)
    with plain_study(study) as keys, workspace_on(cluster, None, warn) as work:
        pipeline = Pipeline(RememberingRunner(work), load_study(keys))
        stages = train_and_audit(pipeline)
        described = describe(stages, pipeline.study, pipeline.transformation, versions())
        reported = report(work, described, stages.findings)
        model = Scorer(read_model(partial(work.read, stages[FitStage])))
    for warning in described.warnings:
        warn(warning)
    tables = reported.tables
    found = described.verdict, certificate_of(tables), tables, reported.findings, reported.html
    return FitResult(model, *found, account=reported.account)
