"""The stages that have run so far, with their files and their findings."""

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
    """The handles of finished stages, in order. Look one up by its class: `stages[FitStage]`."""

    work: Workspace
    source: Source = field(init=False)
    """The files of the table that was ingested."""
    handles: dict[str, Stage] = field(default_factory=dict)
    records: dict[str, StageRecord] = field(default_factory=dict)
    """What a run's manifest says of each stage."""

    def __getitem__(self, kind: type[Handle]) -> Handle:
        return cast("Handle", self.handles[kind.name])

    def get(self, kind: type[Handle]) -> Handle | None:
        """The handle of this class, or None if no such stage has run."""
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
        """The SHA-256 of each file that was read. A frame's is named without its private folder."""
        private = f"{self.work.folder}{os.sep}"
        return {name.removeprefix(private): sha for name, sha in self.source.files.items()}

    @property
    def files(self) -> dict[str, str]:
        """The SHA-256 of each file that a run keeps, by its path within the run."""
        return files_of(self.handles.values())

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The stages' findings in order, once each."""
        return worded(finding for stage in self.handles.values() for finding in stage.findings)

    def keep_private(self, files: Mapping[str, str]) -> None:
        """Make these files, but for the model's, no more open than the input's files."""
        paths = (self.work.path(sha) for name, sha in files.items() if table_of(name) != "model")
        restrict((path for path in paths if isinstance(path, Path)), self.source.files)


def files_of(stages: Iterable[Stage]) -> dict[str, str]:
    """The SHA-256 of each file that a run keeps of these stages, by its path within the run."""
    return {name: digest for stage in stages for name, digest in stage.kept_files.items()}
