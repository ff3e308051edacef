"""Check every byte of a store or a run against the hashes in its manifests."""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from betterworld.core.errors import DamageError, InputError
from betterworld.schemas.manifest import FORMAT_VERSION, Manifest
from betterworld.store.history import HISTORY, damaged_events, history, last_current
from betterworld.store.milestone import MILESTONES, remembered_ids
from betterworld.store.runs import (
    CURRENT,
    MANIFEST,
    digest_of,
    has_run_manifest,
    id_in,
    open_store,
    read_pointer,
    run_ids,
    run_in,
)
from betterworld.store.storage import Storage, storage_at


def verify(store_or_run: str | Path) -> tuple[int, list[str]]:
    """Check a store's or run's hashes, but not the cache. Returns the run count and the faults."""
    storage = storage_at(store_or_run)
    if has_run_manifest(storage) or storage.exists("model/model.json"):
        return 1, damage_in_run(storage, "")
    store = open_store(store_or_run)
    faults, runs = damage_in_record(store), run_ids(store)
    for run in runs:
        found = damage_in_run(store, f"runs/{run}/")
        # A run that was pruned meanwhile is gone, not damaged.
        faults += found if found and run in run_ids(store) else []
    for run in remembered_ids(store):
        faults += damage_in_run(store, f"{MILESTONES}/{run}/")
    return len(runs), faults


def require_whole_record(store: Storage) -> None:
    """Raise DamageError, with the repair, if a store's current.json or history is damaged."""
    if faults := damage_in_record(store):
        raise DamageError("\n".join([*faults[:5], f"Nothing was changed. {repair(store)}"]))


def repair(store: Storage) -> str:
    """The advice, for an error message, on how to mend a store's current.json and history."""
    run = last_current(store, read_pointer(store))
    command = ["betterworld", "promote", store.name(), run if run in run_ids(store) else "RUN"]
    return (
        "Restore the file from a copy, or see in `betterworld runs` which run should be current "
        f"and promote it: {shlex.join(map(str, command))}"
    )


def damage_in_record(store: Storage) -> list[str]:
    """A line for each fault in current.json and the history."""
    faults = [f"{store.name(f'{HISTORY}/{name}')} is damaged." for name in damaged_events(store)]
    try:
        current = id_in(store, read_pointer(store))
    except DamageError:
        return [f"{store.name(CURRENT)} is damaged: it names no run.", *faults]
    if current is None:
        # The second look is for a first run that was published meanwhile.
        lost = _had_current_run(store) and not store.exists(CURRENT)
        return [f"{store.name(CURRENT)} is missing.", *faults] if lost else faults
    if current not in run_ids(store):
        faults.append(f"{store.name(CURRENT)} names the run {current}, which is missing.")
    # The gate needs the changes since the last promotion or, with none, since the first run.
    if not faults and not any(e.action == "promote" or not e.previous for e in history(store)):
        faults.append(f"{store.name(HISTORY)} lacks a change that led to the current run.")
    return faults


def _had_current_run(store: Storage) -> bool:
    if last_current(store, None):
        return True
    with suppress(DamageError):
        return any(run_in(store, run).manifest.gate.compared_with for run in run_ids(store)[-1:])
    return False


def damage_in_run(storage: Storage, key: str) -> list[str]:
    """A line for each missing, changed or stray file of the run that begins with this key."""
    try:
        manifest = _manifest(storage.read(key + MANIFEST), storage.name(key + MANIFEST))
    except FileNotFoundError:
        return [f"{storage.name(key + MANIFEST)} is missing."]
    except DamageError as error:
        return [str(error)]
    faults = []
    for name, expected in manifest.files.items():
        if (found := digest_of(storage, key + name)) != expected:
            fault = "damaged: it does not match the manifest" if found else "missing"
            faults.append(f"{storage.name(key + name)} is {fault}.")
    # A stray file in one of our folders could be taken for a part of its table.
    folders = {name.split("/")[0] for name in manifest.files if "/" in name}
    present = (
        f"{folder}/{name}" for folder in sorted(folders) for name in storage.keys(key + folder)
    )
    strays = (name for name in present if name not in manifest.files and "/." not in name)
    return faults + [f"{storage.name(key + name)} is not in the manifest." for name in strays]


def restore(store: Storage, whole: Mapping[str, Path]) -> list[str]:
    """Mend runs from whole copies of files, by digest, and name what was mended. Hard links mean
    that damage to one file of the cache is damage to every run that shares it."""
    mended = []
    for run in run_ids(store) if whole else ():
        with suppress(DamageError):
            for name, digest in run_in(store, run).manifest.files.items():
                if digest in whole and digest_of(store, key := f"runs/{run}/{name}") != digest:
                    store.put(whole[digest], key)
                    mended.append(key)
    return mended


def _manifest(content: bytes, name: str) -> Manifest:
    try:
        return Manifest.unsealed(content, name)
    except InputError as newer:
        # If the checksum holds once the version is put back, then that digit is the damage.
        version = b'"format_version": %d' % FORMAT_VERSION
        try:
            Manifest.unsealed(re.sub(rb'"format_version": \d\b', version, content, count=1), name)
        except (DamageError, InputError):
            raise newer from None
        raise DamageError(
            f"{name} is damaged: its format_version was changed from {FORMAT_VERSION}."
        ) from None
