"""Find finished runs, and read their files only if they are what was written."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from secrets import token_hex

from pydantic import BaseModel, Field, ValidationError

from betterworld.core.errors import DamageError, InputError
from betterworld.schemas.manifest import Manifest, refuse_newer
from betterworld.store.bucket import AccessDeniedError, Bucket
from betterworld.store.files import path_at, sha256_of
from betterworld.store.storage import Storage, storage_at

CURRENT = "current.json"
MANIFEST = "manifest.json"
_RUN_ID = re.compile(r"\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{4}")
_CURE = "`betterworld verify` lists all damage; `rollback` or `promote` chooses another run."


@dataclass(frozen=True)
class StoredRun:
    """A finished run, whose files are checked against its manifest as they are read."""

    storage: Storage
    key: str
    """What stands before the name of each of its files: `runs/<id>/`, or nothing."""
    manifest: Manifest

    @property
    def id(self) -> str:
        return self.manifest.run

    @property
    def location(self) -> str:
        return self.storage.name(self.key)

    def read(self, name: str) -> bytes:
        """Read one of the run's files; raise DamageError unless its hash matches the manifest."""
        return self.reader(name)()

    def reader(self, name: str) -> Callable[[], bytes]:
        """A small function, fit to send to a worker, that reads one file and checks its hash."""
        where = self.storage.name(self.key + name)
        return partial(_read_checked, where, self.manifest.files.get(name))


class Results(BaseModel):
    """The manifest of a folder of results, such as `audit` and `sweep` write. It is not a run's."""

    command: str = Field(pattern="^betterworld ")
    files: dict[str, str]


def results_in(storage: Storage) -> Results | None:
    """The manifest of the results in this folder, if it holds any."""
    try:
        return Results.model_validate_json(storage.read(MANIFEST))
    except (OSError, AccessDeniedError, ValidationError):
        return None


def has_run_manifest(storage: Storage) -> bool:
    """Whether a folder is one run's. Earlier releases let results' manifests into a store too."""
    return storage.exists(MANIFEST) and not results_in(storage)


def open_run(store_or_run: str | Path) -> StoredRun:
    """The run in this folder, or the current run of this store."""
    storage = storage_at(store_or_run)
    # To a reader who may not list the bucket, S3 answers "denied" for a key that is not there.
    with suppress(AccessDeniedError):
        if has_run_manifest(storage):
            return run_at(storage, "")
    if current := current_id(storage):
        return run_in(storage, current)
    if runs := run_ids(storage):
        raise InputError(
            f"No run in {storage.name()} is current. `betterworld runs` says why; promote one, "
            f"or name it directly, as in {storage.name(f'runs/{runs[-1]}')}."
        )
    raise InputError(
        f"{storage.name()} is neither a store nor a run. Give the --out of `betterworld run`."
    )


def open_store(location: str | Path) -> Storage:
    """Open an existing store of training runs; raise InputError if the location is not one."""
    storage = storage_at(location)
    if not (storage.exists(CURRENT) or run_ids(storage) or storage.children("cache/stages")):
        raise InputError(f"{storage.name()} is not a store. Give the --out of `betterworld run`.")
    return storage


def run_in(store: Storage, run: str) -> StoredRun:
    """One of a store's runs, by its id."""
    return run_at(store, f"runs/{run}/")


def run_ids(store: Storage) -> list[str]:
    """The ids of a store's finished runs, oldest first."""
    # A folder appears whole, but an upload is finished only once its manifest is there.
    uploaded = isinstance(store, Bucket)
    return [r for r in begun_ids(store) if not uploaded or store.exists(f"runs/{r}/{MANIFEST}")]


def begun_ids(store: Storage, folder: str = "runs") -> list[str]:
    """The id of every run that has a folder, finished or not."""
    return [name for name in store.children(folder) if _RUN_ID.fullmatch(name)]


def new_id(moment: datetime) -> str:
    """An id for a run made at this moment. Ids sort by time."""
    return f"{moment.astimezone(UTC):%Y%m%dT%H%M%S.%f}"[:-3] + f"Z-{token_hex(2)}"


def current_id(store: Storage) -> str | None:
    """The id of the current run, or None if there is no current.json."""
    return id_in(store, read_pointer(store))


def read_pointer(store: Storage) -> bytes | None:
    """The content of current.json, or None if there is no such file."""
    try:
        return store.read(CURRENT)
    except FileNotFoundError:
        return None


def id_in(store: Storage, pointer: bytes | None) -> str | None:
    """Parse the bytes of current.json into a run id. None gives None, and damage raises."""
    if pointer is None:
        return None
    refuse_newer(pointer, store.name(CURRENT))
    try:
        if _RUN_ID.fullmatch(run := json.loads(pointer)["run"]):
            return str(run)
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise DamageError(
        f"{store.name(CURRENT)} is damaged: it names no run. `betterworld promote` rewrites it."
    )


def digest_of(storage: Storage, key: str) -> str | None:
    """The SHA-256 of a file of any size, or None if it is missing."""
    with suppress(FileNotFoundError):
        return sha256_of(path_at(storage.name(key)))
    return None


def run_at(storage: Storage, key: str) -> StoredRun:
    """Open the run stored under a key prefix, such as `runs/<id>/`, by reading its manifest."""
    name = storage.name(key + MANIFEST)
    try:
        return StoredRun(storage, key, Manifest.unsealed(storage.read(key + MANIFEST), name))
    except FileNotFoundError:
        raise DamageError(f"{name} is missing.") from None


def _read_checked(where: str, digest: str | None) -> bytes:
    try:
        content = storage_at(where).read("")
    except FileNotFoundError:
        raise DamageError(f"{where} is missing. {_CURE}") from None
    if hashlib.sha256(content).hexdigest() != digest:
        raise DamageError(f"{where} is damaged: it does not match the manifest. {_CURE}")
    return content
