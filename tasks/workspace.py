"""Where one run keeps its files while it works, and the handles that its stages pass on."""

import hashlib
import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar
from uuid import uuid4

import polars as pl
from pydantic import BaseModel, ConfigDict

from betterworld.schemas.table import Table, validated

T = TypeVar("T")
R = TypeVar("R")

THREADS = min(os.cpu_count() or 1, 8)


class Stage(BaseModel):
    """What a stage returns, and what the cache records of it. It holds no data."""

    model_config = ConfigDict(frozen=True)

    files: dict[str, str] = {}
    """The SHA-256 of each file, by its path within the run."""
    facts: dict[str, Any] = {}
    """JSON for the manifest: counts and settings, never people's rows."""
    warnings: tuple[str, ...] = ()


class Mapper(Protocol):
    """Applies a function to each item, somewhere, and yields the results in order."""

    def __call__(self, function: Callable[[T], R], items: Iterable[T], /) -> Iterator[R]: ...


def in_threads(function: Callable[[T], R], items: Iterable[T], /) -> Iterator[R]:
    """Keep only a few items in hand, so that memory follows the part and not the table."""
    with ThreadPoolExecutor(THREADS) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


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


def parquet(frame: pl.DataFrame, table: type[Table]) -> bytes:
    """Validate a frame in full, and only then turn it into a Parquet file."""
    buffer = io.BytesIO()
    validated(frame, table).rechunk().write_parquet(buffer, compression="lz4", statistics=False)
    return buffer.getvalue()
