"""Finished stages, shared between runs: a record for each key, and files named by their content.

A run takes what it needs into its workspace and hashes it there. So damage is only a miss, and
nothing that another process does to the cache can reach a run in progress.
"""

import hashlib
from collections.abc import Collection
from contextlib import suppress

from betterworld.schemas.handles import Stage
from betterworld.store.damage import restore
from betterworld.store.folder import Folder
from betterworld.store.runs import digest_of
from betterworld.store.storage import Storage
from betterworld.store.workspace import Workspace

RECORDS = "cache/stages"
OBJECTS = "cache/objects"


class Cache:
    def __init__(self, store: Storage, work: Workspace) -> None:
        self.store, self.work = store, work
        self._damaged: set[str] = set()
        self._shared: set[str] = set()
        self._fresh: dict[str, Stage] = {}

    def fetch(self, key: str, kind: type[Stage]) -> Stage | None:
        """The stage under this key, if all its files are now whole in the workspace."""
        stage = _record(self.store, key, kind)
        return stage if stage and all(map(self._take, stage.files.values())) else None

    def add(self, key: str, stage: Stage) -> None:
        """Note a stage that this run has computed. Nothing is shared until `save`."""
        self._fresh[key] = stage

    def save(self) -> list[str]:
        """Share the fresh stages. Returns the files of older runs that could be mended by them."""
        with self.store.locked():
            for key, stage in list(self._fresh.items()):
                for digest in stage.files.values():
                    self._share(digest)
                content = stage.model_dump_json().encode()
                self.store.write(f"{RECORDS}/{key}", _checksum(content) + b"\n" + content)
                del self._fresh[key]
            return restore(self.store, {d: self.work.path(d) for d in self._damaged & self._shared})

    def _take(self, digest: str) -> bool:
        """Put the cache's copy of a file in the workspace, in the place of any that is there."""
        if digest in self._shared:
            return True
        draft = self.work.folder / "fetched"
        try:
            self.store.fetch(f"{OBJECTS}/{digest}", draft)
            if digest_of(Folder(self.work.folder), draft.name) != digest:
                self._damaged.add(digest)
                return False
            draft.replace(self.work.path(digest))
        except FileNotFoundError:
            return False
        finally:
            draft.unlink(missing_ok=True)
        self._shared.add(digest)
        return True

    def _share(self, digest: str) -> None:
        # A stage that came out the same under a new key links to the old file, and takes no room.
        if digest in self._shared or (isinstance(self.store, Folder) and self._take(digest)):
            return
        self.store.put(self.work.path(digest), f"{OBJECTS}/{digest}")
        self._shared.add(digest)


def trim_cache(store: Storage, needed: Collection[str]) -> None:
    """Keep only the stages whose files all have one of these digests."""
    for key in filter(_is_digest, store.children(RECORDS)):
        stage = _record(store, key)
        if not (stage and stage.files and all(d in needed for d in stage.files.values())):
            store.remove(f"{RECORDS}/{key}")
    for digest in filter(_is_digest, store.children(OBJECTS)):
        if digest not in needed:
            store.remove(f"{OBJECTS}/{digest}")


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
