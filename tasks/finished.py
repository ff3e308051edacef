"""The stages of a run that has been trained and audited, as the gate and publishing see them."""

from collections.abc import Iterable
from dataclasses import dataclass

from betterworld.schemas.handles import AuditStage, CheckStage, IngestStage, Stage


@dataclass(frozen=True)
class FinishedStages:
    """The stages that the gate and the manifest read by name, and `every` one that was run."""

    ingest: IngestStage
    check: CheckStage
    audit: AuditStage
    every: tuple[Stage, ...]


def files_of(stages: Iterable[Stage]) -> dict[str, str]:
    """The SHA-256 of each file of these stages, by its path within the run."""
    return {name: digest for stage in stages for name, digest in stage.files.items()}


def warnings_of(stages: Iterable[Stage]) -> tuple[str, ...]:
    """The stages' warnings in order, once each."""
    return tuple(dict.fromkeys(warning for stage in stages for warning in stage.warnings))
