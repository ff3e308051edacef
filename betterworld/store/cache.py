"""The cache of pipeline stages' results: a record for each key, and files named by their hash.

A run takes what it needs into its workspace and hashes it there. So damage is only a miss, and
nothing that another process does to the cache can reach a run in progress.
"""

import hashlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from uuid import uuid4

from betterworld.schemas.handles import Stage
from betterworld.store.damage import restore
from betterworld.store.files import AnyPath, S3Path, copy_file, path_at, sha256_of
from betterworld.store.folder import Folder
from betterworld.store.storage import Storage
from betterworld.store.workspace import Workspace
from betterworld.threads import in_threads

RECORDS = "cache/stages"
OBJECTS = "cache/objects"


class Cache:
    """Fetches and saves the results of pipeline stages in a store's cache, for one run."""

    def __init__(self, store: Storage, work: Workspace) -> None:
        self.store, self.work = store, work.near_files()
        self.sources: Collection[str] = ()
        """The input's files. What is cached is no more open than they are."""
        self._damaged: set[str] = set()
        self._shared: set[str] = set()
        self._fresh: dict[str, Stage] = {}

    def fetch(self, key: str, kind: type[Stage]) -> Stage | None:
        """Load a cached pipeline stage, with its files, into the workspace. None on a miss."""
        stage = _record(self.store, key, kind)
        return stage if stage and not self._take(stage.files.values()) else None

    def add(self, key: str, stage: Stage) -> None:
        """Queue a newly computed pipeline stage for the cache. Nothing is written until `save`."""
        self._fresh[key] = stage

    def save(self) -> list[str]:
        """Write the queued stages to the cache. Returns older runs' files that it repaired."""
        with self.store.locked():
            for key, stage in list(self._fresh.items()):
                self._share(stage.files.values())
                content = stage.model_dump_json().encode()
                self.store.write(
                    f"{RECORDS}/{key}", _checksum(content) + b"\n" + content, self.sources
                )
                del self._fresh[key]
            whole = {digest: self.work.folder / digest for digest in self._damaged & self._shared}
            for digest, path in whole.items() if self.work.prefix else ():
                copy_file(self.work.path(digest), path)
            return restore(self.store, whole)

    def salvage(self) -> None:
        """After a failure, cache the finished stages on threads, as the cluster may have failed."""
        self.work = replace(self.work, map=in_threads)
        self.save()

    def _take(self, digests: Iterable[str]) -> list[str]:
        """Copy cached files into the workspace. Returns the hashes of those missing or damaged."""
        wanted = sorted(set(digests) - self._shared)
        taking = partial(_taken, path_at(self.store.name(OBJECTS)), self.work.root)
        for digest, found in zip(wanted, self.work.map(taking, wanted), strict=True):
            if found:
                (self._shared if found == digest else self._damaged).add(digest)
        return [digest for digest in wanted if digest not in self._shared]

    def _share(self, digests: Collection[str]) -> None:
        if isinstance(self.store, Folder):
            # A stage that came out the same under a new key links to the old file, to save room.
            self._take(digest for digest in digests if self.store.exists(f"{OBJECTS}/{digest}"))
        new = sorted(set(digests) - self._shared)
        self.work.copy_to(self.store, {f"{OBJECTS}/{digest}": digest for digest in new})
        self._shared.update(new)


def trim_cache(store: Storage, needed: Collection[str]) -> None:
    """Delete each cached pipeline stage unless all the files it gives a run have `needed` hashes.

    A stage that gives a run no file goes too, since nothing shows whose rows it holds.
    """
    kept = set(needed)
    for key in filter(_is_digest, store.children(RECORDS)):
        stage = _record(store, key)
        if stage and stage.kept_files and all(d in needed for d in stage.kept_files.values()):
            kept.update(stage.files.values())
        else:
            store.remove(f"{RECORDS}/{key}")
    for digest in filter(_is_digest, store.children(OBJECTS)):
        if digest not in kept:
            store.remove(f"{OBJECTS}/{digest}")


def _taken(objects: AnyPath, root: AnyPath, digest: str) -> str | None:
    """Copy a cached file to `root` if it is intact. Returns its actual hash, or None if missing."""
    with suppress(FileNotFoundError):
        if isinstance(root, S3Path):
            if (found := sha256_of(objects / digest)) == digest:
                copy_file(objects / digest, root / digest)
            return found
        draft = root / f"draft-{uuid4().hex}"
        try:
            copy_file(objects / digest, draft)
            if (found := sha256_of(draft)) == digest:
                draft.replace(root / digest)
            return found
        finally:
            draft.unlink(missing_ok=True)
    return None


def _record(store: Storage, key: str, kind: type[Stage] = Stage) -> Stage | None:
    with suppress(FileNotFoundError, ValueError):
        checksum, _, content = store.read(f"{RECORDS}/{key}").partition(b"\n")
        if checksum == _checksum(content):
            return kind.model_validate_json(content)
    return None


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _is_digest(name: str) -> bool:
    return len(name) == 64 and name.isalnum()
