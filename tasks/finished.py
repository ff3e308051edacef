"""A record of the pipeline stages that have run so far, with their files and warnings."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar, cast

from betterworld.core.findings import Finding
from betterworld.findings import worded
from betterworld.schemas.handles import Stage, table_of
from betterworld.schemas.manifest import StageRecord
from betterworld.store.file_modes import restrict
from betterworld.store.workspace import Workspace
from betterworld.tables.sources import Source

Handle = TypeVar("Handle", bound=Stage)


@dataclass
class FinishedStages:
    """The results of finished pipeline stages, in order. Look up by class: `stages[FitStage]`."""

    work: Workspace
    source: Source = field(init=False)
    """The files of the table that was ingested."""
    handles: dict[str, Stage] = field(default_factory=dict)
    records: dict[str, StageRecord] = field(default_factory=dict)
    """What a run's manifest says of each stage."""

    def __getitem__(self, kind: type[Handle]) -> Handle:
        return cast("Handle", self.handles[kind.name])

    def get(self, kind: type[Handle]) -> Handle | None:
        """The result of the stage of this class, or None if no such stage has run."""
        return self[kind] if kind.name in self.handles else None

    def add(self, handle: Stage, cached: bool = False, seconds: float = 0.0) -> None:
        """Record a finished stage, and restrict who may read its files."""
        self.handles[handle.name] = handle
        facts = handle.facts.model_dump(mode="json")
        self.records[handle.name] = StageRecord(
            facts=facts, cached=cached, seconds=round(seconds, 3)
        )
        self.keep_private(handle.files)

    @property
    def inputs(self) -> dict[str, str]:
        """The SHA-256 of each input file, by path. A data frame's path omits its temp folder."""
        private = f"{self.work.folder}{os.sep}"
        return {name.removeprefix(private): sha for name, sha in self.source.files.items()}

    @property
    def files(self) -> dict[str, str]:
        """The SHA-256 of each file that a run keeps, by its path within the run."""
        return files_of(self.handles.values())

    @property
    def findings(self) -> tuple[Finding, ...]:
        """All the stages' warnings and notes, in order and without repeats."""
        return worded(finding for stage in self.handles.values() for finding in stage.findings)

    def keep_private(self, files: Mapping[str, str]) -> None:
        """Restrict these files' permissions to those of the input's, except the model's files."""
        paths = (self.work.path(sha) for name, sha in files.items() if table_of(name) != "model")
        restrict((path for path in paths if isinstance(path, Path)), self.source.files)


def files_of(stages: Iterable[Stage]) -> dict[str, str]:
    """The SHA-256 of each file that a run keeps of these stages, by its path within the run."""
    return {name: digest for stage in stages for name, digest in stage.kept_files.items()}
