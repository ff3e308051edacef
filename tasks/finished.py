"""The stages of a run that has been trained and audited, as the gate and publishing see them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from betterworld.schemas.handles import AuditStage, CheckStage, IngestStage, Stage
from betterworld.store.file_modes import restrict
from betterworld.store.workspace import Workspace
from betterworld.tables.sources import Source

_ROW_TABLES = ("outcomes.parquet", "partition.parquet", "samples.parquet")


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


def keep_rows_private(work: Workspace, stages: Iterable[Stage], source: Source) -> None:
    """Make the files that hold people's rows no more open than the input's files."""
    files = files_of(stages).items()
    paths = (work.path(digest) for name, digest in files if name.split("/")[0] in _ROW_TABLES)
    restrict((path for path in paths if isinstance(path, Path)), source.files)
