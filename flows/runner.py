"""Runners, which decide how a stage is run. Prefect's is in `runtime/caching.py`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from betterworld.schemas.facts import Frozen
from betterworld.schemas.handles import IngestStage, Stage
from betterworld.store.workspace import Workspace
from betterworld.tables.sources import Source, fingerprint

Inputs = TypeVar("Inputs", bound=Frozen)
Handle = TypeVar("Handle", bound=Stage)


@dataclass
class Runner:
    """The plain runner: it calls each stage here and now, with no cache and no retries."""

    work: Workspace

    def run(
        self, stage: Callable[[Workspace, Inputs], Handle], given: Inputs
    ) -> tuple[Handle, bool]:
        """Run a stage. Returns its handle, and whether that came from a cache."""
        return stage(self.work, given), False

    def read(self, path: str, ingested: Callable[[Source], IngestStage]) -> IngestStage:
        """Hash the files of the table at `path`, and pass them to the ingest stage."""
        return ingested(fingerprint(path, self.work.readers))


@dataclass
class SharingRunner(Runner):
    """Wraps another runner, so that a stage with the same inputs is run only once."""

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
