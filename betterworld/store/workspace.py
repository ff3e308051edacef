"""The workspace: where one run keeps its files while it works, and who works on them."""

import hashlib
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from math import ceil
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

import polars as pl

from betterworld.schemas.handles import Stage
from betterworld.store.files import AnyPath, S3Path, StoredFile, copy_file
from betterworld.store.folder import Folder
from betterworld.store.storage import Storage
from betterworld.threads import Mapper, in_threads

T = TypeVar("T")
R = TypeVar("R")

_FEWEST_SUBTOTALS = 16
_MOST_IN_A_SUBTOTAL = 8


@dataclass(frozen=True)
class Workspace:
    """A run's temporary files, named by their hashes, and the threads or workers that use them."""

    folder: Path
    """A private local folder."""
    map: Mapper = in_threads
    """For work on parts. It may run on other machines, so give it files only as from `file`."""
    progress: Callable[[str], None] = field(default=lambda _: None)
    prefix: S3Path | None = None
    """Where the files are, if not in `folder`."""
    shared: bool = True
    """Whether the functions that `map` runs can read and write the files themselves."""
    workers_see: Callable[[str], bool] = field(default=lambda _: False)
    """Whether `map` runs on a cluster whose workers all find this input file as it is here."""

    @property
    def root(self) -> AnyPath:
        return self.prefix or self.folder

    def near_files(self) -> "Workspace":
        """This workspace, with threads in the place of workers that cannot reach its files."""
        return self if self.shared else replace(self, map=in_threads, shared=True)

    def readers(self, files: Iterable[str]) -> Mapper | None:
        """The cluster's `map` if its workers can open these files (the first is tried), or None."""
        return self.map if self.workers_see(next(iter(files))) else None

    def path(self, digest: str) -> AnyPath:
        return self.root / digest

    def file(self, digest: str) -> StoredFile:
        return StoredFile(self.path(digest), self.shared)

    def put(self, content: bytes) -> str:
        """Store a file whole or not at all, and return its digest."""
        return put(self.root, content)

    def map_and_put(
        self, function: Callable[[T], tuple[bytes, R]], items: Iterable[T]
    ) -> Iterator[tuple[str, R]]:
        """Map a function that returns (bytes, summary), store the bytes, yield (hash, summary).

        Whoever makes a file stores it, so that only the summary has to travel.
        """
        if self.shared:
            return self.map(partial(_made_and_put, self.root, function), items)
        return ((self.put(content), summary) for content, summary in self.map(function, items))

    def total(
        self,
        function: Callable[[T], R],
        items: Sequence[T],
        add: Callable[[R, R], R] = operator.add,
    ) -> R:
        """The sum of a function over the items, of which there must be some.

        Each task of a long table adds up several items. They are grouped by their number alone,
        so that the rounding is the same on any threads and any cluster.
        """
        size = min(ceil(len(items) / _FEWEST_SUBTOTALS), _MOST_IN_A_SUBTOTAL)
        groups = (items[start : start + size] for start in range(0, len(items), size))
        return reduce(add, self.map(partial(_subtotal, function, add), groups))

    def copy(self, targets: Mapping[AnyPath, str]) -> None:
        """Copy workspace files, given as {target path: content hash}, in parallel."""
        pairs = ((self.path(digest), target) for target, digest in targets.items())
        list(self.near_files().map(_copy, pairs))

    def copy_to(self, store: Storage, files: Mapping[str, str]) -> None:
        """Copy workspace files, given as {store key: hash}, into a store, each atomically."""
        if isinstance(store, Folder):
            for key, digest in files.items():
                store.put(self.folder / digest, key)
        else:
            self.copy({S3Path(store.name(key)): digest for key, digest in files.items()})

    def read(self, stage: Stage, name: str) -> bytes:
        return self.path(stage.files[name]).read_bytes()

    def table(self, stage: Stage, name: str) -> pl.DataFrame:
        """Read into memory a small Parquet table that a pipeline stage wrote."""
        return pl.read_parquet(self.read(stage, name))

    def part_paths(self, files: Mapping[str, str], name: str) -> list[AnyPath]:
        return [self.path(files[key]) for key in sorted(files) if key.split("/")[0] == name]


def put(root: AnyPath, content: bytes) -> str:
    """Store bytes under `root`, named by their SHA-256, and return it. A retry does no harm."""
    digest = hashlib.sha256(content).hexdigest()
    if isinstance(root, S3Path):
        (root / digest).write_bytes(content)
    else:
        draft = root / f"draft-{uuid4().hex}"
        draft.write_bytes(content)
        draft.replace(root / digest)
    return digest


def part_files(name: str, digests: Iterable[str]) -> dict[str, str]:
    """Map paths in a run to a table's file hashes: `name` for one file, `name/part-N` for more."""
    files = {f"{name}/part-{place:06}.parquet": digest for place, digest in enumerate(digests)}
    return files if len(files) > 1 else {name: files.popitem()[1]}


def _made_and_put(
    root: AnyPath, function: Callable[[T], tuple[bytes, R]], item: T
) -> tuple[str, R]:
    content, summary = function(item)
    return put(root, content), summary


def _subtotal(function: Callable[[T], R], add: Callable[[R, R], R], items: Sequence[T]) -> R:
    return reduce(add, map(function, items))


def _copy(pair: tuple[AnyPath, AnyPath]) -> None:
    copy_file(*pair)
