"""Run the pipeline on a frame in memory, which a study's keys hold in place of `data.path`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from betterworld.flows.runner import Runner
from betterworld.schemas.handles import IngestStage
from betterworld.schemas.study import Study
from betterworld.schemas.study.loading import load_study
from betterworld.store.workspace import Workspace
from betterworld.tables.frames import index_named, storable
from betterworld.tables.sources import Source

FRAME = "the frame"
"""What messages and manifests call it."""


def study_and_runner(
    source: str | Path | Mapping[str, Any], work: Workspace
) -> tuple[Study, Runner]:
    """Load a study, with the plain runner that can read its table."""
    keys = source if isinstance(source, Mapping) else {}
    data = keys.get("data")
    if not (isinstance(data, Mapping) and _is_frame(data.get("path"))):
        return load_study(source), Runner(work)
    study = load_study({**keys, "data": {**data, "path": FRAME}})
    in_memory = study.data.model_copy(update={"path": FRAME})
    return study.model_copy(update={"data": in_memory}), FrameRunner(work, data["path"])


@dataclass
class FrameRunner(Runner):
    """The plain runner, which passes a frame to the reader through the private workspace."""

    frame: Any

    def read(self, path: str, ingested: Callable[[Source], IngestStage]) -> IngestStage:
        file = self.work.folder / FRAME
        storable(self.frame).write_parquet(file, compression="lz4")
        with index_named(self.frame):
            return super().read(str(file), ingested)


def _is_frame(value: Any) -> bool:
    # Asking a lazy frame for its columns would make it warn.
    return hasattr(type(value), "columns")
