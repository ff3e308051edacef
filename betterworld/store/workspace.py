"""The workspace: where one run keeps its files while it works."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import polars as pl

from betterworld.schemas.handles import Stage
from betterworld.threads import Mapper, in_threads


@dataclass(frozen=True)
class Workspace:
    """A private local folder of files that are named by their content."""

    folder: Path
    map: Mapper = in_threads
    """For work on parts. It may run on other machines, so the function must not use `folder`."""
    progress: Callable[[str], None] = field(default=lambda _: None)

    def path(self, digest: str) -> Path:
        return self.folder / digest

    def put(self, content: bytes) -> str:
        """Store a file whole or not at all, and return its digest."""
        digest = hashlib.sha256(content).hexdigest()
        draft = self.folder / f"draft-{uuid4().hex}"
        draft.write_bytes(content)
        draft.replace(self.path(digest))
        return digest

    def put_parts(self, name: str, parts: Iterable[bytes]) -> dict[str, str]:
        """Store a table's parts as one file or, if there are several, as a folder."""
        digests = [self.put(part) for part in parts]
        if len(digests) == 1:
            return {name: digests[0]}
        return {f"{name}/part-{place:06}.parquet": digest for place, digest in enumerate(digests)}

    def read(self, stage: Stage, name: str) -> bytes:
        return self.path(stage.files[name]).read_bytes()

    def table(self, stage: Stage, name: str) -> pl.DataFrame:
        """One of a stage's small tables, whole."""
        return pl.read_parquet(self.read(stage, name))

    def part_paths(self, files: Mapping[str, str], name: str) -> list[Path]:
        return [self.path(files[key]) for key in sorted(files) if key.split("/")[0] == name]
