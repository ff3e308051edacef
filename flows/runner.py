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

REMEMBERED_BYTES = 1 << 30
_remembered: dict[tuple[object, str], tuple[Any, list[bytes]]] = {}
"""Each stage's handle and the content of its files, from the least recently used."""


@dataclass
class Runner:
    """The plain runner: it calls each stage here and now, with no cache and no retries."""

    work: Workspace

    def run(
        self, stage: Callable[[Workspace, Inputs], Handle], given: Inputs
    ) -> tuple[Handle, bool]:
        """Run a pipeline stage. Returns its result, and whether that came from a cache."""
        return stage(self.work, given), False

    def read(self, path: str, ingested: Callable[[Source], IngestStage]) -> IngestStage:
        """Hash the files of the table at `path`, and pass them to the ingest stage."""
        return ingested(fingerprint(path, self.work.readers))

    def key(self, given: Frozen) -> str:
        """A stage's cache key: its inputs as JSON, less the temporary workspace's name."""
        return given.model_dump_json().replace(self.work.folder.name, "")


class RememberingRunner(Runner):
    """Runs pipeline stages directly, caching their results for the whole process.

    It is in memory, so that no rows are left on disk however the process ends.
    """

    def run(
        self, stage: Callable[[Workspace, Inputs], Handle], given: Inputs
    ) -> tuple[Handle, bool]:
        if found := _remembered.pop(key := (stage, self.key(given)), None):
            _remembered[key] = found
            for content in found[1]:
                self.work.put(content)
            return found[0], True
        handle = stage(self.work, given)
        paths = [self.work.folder / digest for digest in handle.files.values()]
        if sum(path.stat().st_size for path in paths) <= REMEMBERED_BYTES:
            _remembered[key] = handle, [path.read_bytes() for path in paths]
        room = REMEMBERED_BYTES
        for older, (_, contents) in reversed(_remembered.copy().items()):
            if (room := room - sum(map(len, contents))) < 0:
                _remembered.pop(older, None)
        return handle, False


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
