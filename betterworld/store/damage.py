"""Check every byte of a store or a run against the hashes in its manifests."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from betterworld.core.errors import DamageError, InputError
from betterworld.schemas.manifest import FORMAT_VERSION, Manifest
from betterworld.store.history import HISTORY, event_names, read_event
from betterworld.store.runs import (
    CURRENT,
    MANIFEST,
    current_id,
    digest_of,
    open_store,
    run_ids,
    run_in,
)
from betterworld.store.storage import Storage, storage_at


def verify(store_or_run: str | Path) -> tuple[int, list[str]]:
    """How many runs were checked, and a line for each fault. The cache checks itself when used."""
    storage = storage_at(store_or_run)
    if storage.exists(MANIFEST) or storage.exists("model/model.json"):
        return 1, damage_in_run(storage, "")
    store, faults = open_store(store_or_run), []
    try:
        current = current_id(store)
    except DamageError as error:
        current = None
        faults.append(str(error))
    runs = run_ids(store)
    if current and current not in runs:
        faults.append(f"{store.name(CURRENT)} names the run {current}, which is missing.")
    for run in runs:
        found = damage_in_run(store, f"runs/{run}/")
        # A run that was pruned meanwhile is gone, not damaged.
        faults += found if found and run in run_ids(store) else []
    events = {name: read_event(store, name) for name in event_names(store)}
    if any(event and event.previous for event in events.values()) and not store.exists(CURRENT):
        faults.append(f"{store.name(CURRENT)} is missing.")
    unreadable = (name for name, event in events.items() if not event)
    faults += [f"{store.name(f'{HISTORY}/{name}')} is damaged." for name in unreadable]
    return len(runs), faults


def damage_in_run(storage: Storage, key: str) -> list[str]:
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
