"""Find finished runs, and read their files only if they are what was written."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex

from betterworld.core.errors import DamageError, InputError
from betterworld.schemas.manifest import Manifest, refuse_newer
from betterworld.tasks.store.bucket import Bucket
from betterworld.tasks.store.places import Place, place_at

CURRENT = "current.json"
MANIFEST = "manifest.json"
_RUN_ID = re.compile(r"\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{4}")
_CURE = "`betterworld verify` lists all damage; `rollback` or `promote` chooses another run."


@dataclass(frozen=True)
class StoredRun:
    place: Place
    key: str
    """What stands before the name of each of its files: `runs/<id>/`, or nothing."""
    manifest: Manifest

    @property
    def id(self) -> str:
        return self.manifest.run

    @property
    def location(self) -> str:
        return self.place.name(self.key)

    def read(self, name: str) -> bytes:
        where = self.place.name(self.key + name)
        try:
            content = self.place.read(self.key + name)
        except FileNotFoundError:
            raise DamageError(f"{where} is missing. {_CURE}") from None
        if hashlib.sha256(content).hexdigest() != self.manifest.files.get(name):
            raise DamageError(f"{where} is damaged: it does not match the manifest. {_CURE}")
        return content


def open_run(store_or_run: str | Path) -> StoredRun:
    """The run in this folder, or the current run of this store."""
    place = place_at(store_or_run)
    if place.exists(MANIFEST):
        return _run_at(place, "")
    if current := current_id(place):
        return run_in(place, current)
    if runs := run_ids(place):
        raise InputError(
            f"No run in {place.name()} has been published. `betterworld runs` says why; promote "
            f"one, or name it directly, as in {place.name(f'runs/{runs[-1]}')}."
        )
    raise InputError(
        f"{place.name()} is neither a store nor a run. Give the --out of `betterworld run`."
    )


def open_store(location: str | Path) -> Place:
    """A store that already holds something."""
    place = place_at(location)
    if not (place.exists(CURRENT) or run_ids(place) or place.children("cache/stages")):
        raise InputError(f"{place.name()} is not a store. Give the --out of `betterworld run`.")
    return place


def store_to_write(location: str | Path) -> Place:
    """A store, perhaps yet to be made, to which this release may add a run."""
    store = place_at(location)
    if store.exists(MANIFEST):
        raise InputError(f"{store.name()} is one run, not a store. Give --out the store's folder.")
    # Damage is for the gate to weigh; here only a newer format stops the run.
    with suppress(DamageError):
        for run in filter(None, [current_id(store), *run_ids(store)[-1:]]):
            run_in(store, run)
    return store


def run_in(store: Place, run: str) -> StoredRun:
    return _run_at(store, f"runs/{run}/")


def run_ids(store: Place) -> list[str]:
    """Every finished run, oldest first."""
    # A folder appears whole, but an upload is finished only once its manifest is there.
    uploaded = isinstance(store, Bucket)
    return [r for r in begun_ids(store) if not uploaded or store.exists(f"runs/{r}/{MANIFEST}")]


def begun_ids(store: Place) -> list[str]:
    return [name for name in store.children("runs") if _RUN_ID.fullmatch(name)]


def new_id(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y%m%dT%H%M%S.%f}"[:-3] + f"Z-{token_hex(2)}"


def current_id(store: Place) -> str | None:
    return id_in(store, read_pointer(store))


def read_pointer(store: Place) -> bytes | None:
    try:
        return store.read(CURRENT)
    except FileNotFoundError:
        return None


def id_in(store: Place, pointer: bytes | None) -> str | None:
    """The run that this content of current.json names."""
    if pointer is None:
        return None
    refuse_newer(pointer, store.name(CURRENT))
    try:
        if _RUN_ID.fullmatch(run := json.loads(pointer)["run"]):
            return str(run)
    except (ValueError, KeyError, TypeError):
        pass
    raise DamageError(
        f"{store.name(CURRENT)} is damaged: it names no run. `betterworld promote` rewrites it."
    )


def digest_of(place: Place, key: str) -> str | None:
    """The SHA-256 of a file of any size, or None if it is missing."""
    digest = hashlib.sha256()
    try:
        with place.open(key) as file:
            while block := file.read(1 << 20):
                digest.update(block)
    except FileNotFoundError:
        return None
    return digest.hexdigest()


def _run_at(place: Place, key: str) -> StoredRun:
    name = place.name(key + MANIFEST)
    try:
        return StoredRun(place, key, Manifest.unsealed(place.read(key + MANIFEST), name))
    except FileNotFoundError:
        raise DamageError(f"{name} is missing.") from None
